"""The solver's loops over nodes and edges. Each works on a block of problems at once, one in each column.

All values are in units of gamma, and slopes and curvatures are those of half the objective. Arrays are float32, one
row a node, images first. A tuple of floats holds one number for each column. The kernels release the GIL.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from tagweave.learning.webgraph.arrays import Array
from tagweave.learning.webgraph.lanes import add_to, if_above, lanes, load, store

PerColumn = tuple[float, ...]
Function = TypeVar("Function", bound=Callable[..., Any])
_LOWEST = -3e38
_TINY = 1e-30


def _kernel(function: Function) -> Function:
    options = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}  # No kernel allocates.
    return cast(Function, numba.njit(function, cache=True, nogil=True, **options))


@_kernel
def penalty_gradient(
    starts: Array, targets: Array, weights: Array, shown_ends: Array, page_weights: Array, alpha: float,
    images: int, lambda2: PerColumn, scores: Array, anchor: Array, gradient: Array, value: Array,
) -> None:  # fmt: skip
    """Add the slack, edge and page-maximum terms to `value[0]`, and write their gradient in the scores."""
    stiffness = lanes(lambda2)
    zero = stiffness * 0
    for node in range(images):
        slack = load(scores, node, zero) - load(anchor, node, zero)
        store(gradient, node, stiffness * slack)
        add_to(value, 0, stiffness * slack * slack)
    for node in range(images, len(scores)):
        store(gradient, node, zero)
    for node in range(len(scores)):
        if starts[node] == starts[node + 1]:
            continue
        own = load(scores, node, zero)
        pull = energy = zero
        for edge in range(starts[node], starts[node + 1]):
            rise = load(scores, targets[edge], zero) - own
            force = if_above(rise, 0, rise, alpha * rise) * weights[edge]
            add_to(gradient, targets[edge], force)
            pull -= force
            energy += force * rise
        if shown_ends[node] > starts[node]:
            best, ties = zero + _LOWEST, zero
            for edge in range(starts[node], shown_ends[node]):
                score = load(scores, targets[edge], zero)
                ties = if_above(score, best, 1, if_above(best, score, ties, ties + 1))
                best = if_above(score, best, score, best)
            force = (best - own) * page_weights[node]
            pull -= force
            energy += force * (best - own)
            force /= ties
            for edge in range(starts[node], shown_ends[node]):
                add_to(gradient, targets[edge], if_above(best, load(scores, targets[edge], zero), 0, force))
        add_to(gradient, node, pull)
        add_to(value, 0, energy)


@_kernel
def penalty_in_plane(
    starts: Array, targets: Array, weights: Array, shown_ends: Array, page_weights: Array, alpha: float,
    images: int, lambda2: PerColumn, scores: Array, anchor: Array,
    first: Array, first_anchor: Array, second: Array, second_anchor: Array, sums: Array,
) -> None:  # fmt: skip
    """The same terms along two directions. Adds to `sums`: two slopes, then the curvatures 11, 12 and 22."""
    stiffness = lanes(lambda2)
    zero = stiffness * 0
    for node in range(len(scores)):
        own, own1, own2 = load(scores, node, zero), load(first, node, zero), load(second, node, zero)
        slope1 = slope2 = curve11 = curve12 = curve22 = zero
        if node < images:
            rise = own - load(anchor, node, zero)
            rise1, rise2 = own1 - load(first_anchor, node, zero), own2 - load(second_anchor, node, zero)
            force1, force2 = stiffness * rise1, stiffness * rise2
            slope1, slope2 = force1 * rise, force2 * rise
            curve11, curve12, curve22 = force1 * rise1, force1 * rise2, force2 * rise2
        best, best1, best2 = zero + _LOWEST, zero, zero
        for edge in range(starts[node], starts[node + 1]):
            target = targets[edge]
            rise = load(scores, target, zero) - own
            rise1, rise2 = load(first, target, zero) - own1, load(second, target, zero) - own2
            # A level edge will tilt the way that the first direction takes it.
            weight = if_above(rise + _TINY * rise1, 0, 1, alpha) * weights[edge]
            force1, force2 = weight * rise1, weight * rise2
            slope1, slope2 = slope1 + force1 * rise, slope2 + force2 * rise
            curve11, curve12, curve22 = curve11 + force1 * rise1, curve12 + force1 * rise2, curve22 + force2 * rise2
            if edge < shown_ends[node]:
                best1, best2 = if_above(rise, best, rise1, best1), if_above(rise, best, rise2, best2)
                best = if_above(rise, best, rise, best)
        if shown_ends[node] > starts[node]:
            force1, force2 = page_weights[node] * best1, page_weights[node] * best2
            slope1, slope2 = slope1 + force1 * best, slope2 + force2 * best
            curve11, curve12, curve22 = curve11 + force1 * best1, curve12 + force1 * best2, curve22 + force2 * best2
        add_to(sums, 0, slope1)
        add_to(sums, 1, slope2)
        add_to(sums, 2, curve11)
        add_to(sums, 3, curve12)
        add_to(sums, 4, curve22)


@_kernel
def condense(
    homes: Array, resistances: Array, slots: Array, images: int, lambda2: PerColumn, pins: Array,
    forces: Array, scale: PerColumn, pushes: Array, leaks: Array, core_forces: Array,
) -> None:  # fmt: skip
    """Fold each node's stiffness and force into its home in the core, which eliminates the leaves exactly.

    A node's stiffness is `lambda2` (images only) plus `pins[slot]`; its force is `scale * forces + pushes[slot]`.
    """
    stiffness, factor = lanes(lambda2), lanes(scale)
    for node in range(len(forces)):
        own = load(pins, slots[node], factor) + stiffness * (1 if node < images else 0)
        share = 1 / (1 + own * resistances[node])
        force = factor * load(forces, node, factor) + load(pushes, slots[node], factor)
        add_to(leaks, homes[node], share * own)
        add_to(core_forces, homes[node], share * force)


@_kernel
def expand(
    homes: Array, resistances: Array, slots: Array, images: int, lambda2: PerColumn, pins: Array,
    forces: Array, scale: PerColumn, pushes: Array, core_moves: Array, moves: Array,
) -> None:  # fmt: skip
    """The reverse of `condense`: add to `moves` how far each node goes, given how far its home goes."""
    stiffness, factor = lanes(lambda2), lanes(scale)
    for node in range(len(forces)):
        own = load(pins, slots[node], factor) + stiffness * (1 if node < images else 0)
        force = factor * load(forces, node, factor) + load(pushes, slots[node], factor)
        move = load(core_moves, homes[node], factor) + force * resistances[node]
        add_to(moves, node, move / (1 + own * resistances[node]))


@_kernel
def solve_core(
    starts: Array, targets: Array, weights: Array, degrees: Array, reduction: PerColumn, most_steps: int,
    leaks: Array, residual: Array, solution: Array, direction: Array, product: Array, sums: Array,
) -> int:  # fmt: skip
    """Conjugate gradients on `(Laplacian + leaks) solution = residual`, with a Jacobi preconditioner.

    The first step is a plain Jacobi step. The rest run until what that left has fallen, in squared norm, to
    `reduction` times itself. Returns the number of steps.
    """
    wanted = lanes(reduction)
    zero = wanted * 0
    keep = size = goal = zero
    for node in range(len(leaks)):
        store(solution, node, zero)
        store(direction, node, zero)
    for step in range(most_steps):
        for column in range(len(reduction)):
            sums[0, column] = sums[1, column] = sums[2, column] = 0
        for node in range(len(leaks)):
            leak = load(leaks, node, zero)
            own = load(residual, node, zero) / (leak + degrees[node]) + keep * load(direction, node, zero)
            store(direction, node, own)
            store(product, node, leak * own)
            add_to(sums, 0, leak * own * own)
        for node in range(len(leaks)):
            own = load(direction, node, zero)
            pull = energy = zero
            for edge in range(starts[node], starts[node + 1]):
                rise = load(direction, targets[edge], zero) - own
                force = rise * weights[edge]
                add_to(product, targets[edge], force)
                pull -= force
                energy += force * rise
            add_to(product, node, pull)
            add_to(sums, 0, energy)
        length = size / (load(sums, 0, zero) + _TINY) if step else zero + 1
        for node in range(len(leaks)):
            add_to(solution, node, length * load(direction, node, zero))
            left = load(residual, node, zero) - length * load(product, node, zero)
            store(residual, node, left)
            add_to(sums, 1, left * left / (load(leaks, node, zero) + degrees[node]))
        if step:
            keep = load(sums, 1, zero) / (size + _TINY)
        else:
            goal = wanted * load(sums, 1, zero) + _TINY
        size = load(sums, 1, zero)
        size = if_above(size, goal * 1e-4, size, 0)  # A column far ahead of the others rests, clear of rounding noise.
        keep = if_above(size, 0, keep, 0)
        add_to(sums, 2, if_above(size, goal, 1, 0))
        unfinished = 0.0
        for column in range(len(reduction)):
            unfinished += sums[2, column]
        if not unfinished:
            return step + 1
    return most_steps


@_kernel
def advance(point: Array, first: Array, along_first: PerColumn, second: Array, along_second: PerColumn) -> None:
    """Move `point` along both directions, and leave the move in `second`."""
    length1, length2 = lanes(along_first), lanes(along_second)
    for node in range(len(point)):
        move = length1 * load(first, node, length1) + length2 * load(second, node, length1)
        store(second, node, move)
        add_to(point, node, move)
