"""The solver's loops over nodes and edges. Each works on a block of problems at once, one in each column.

All values are in units of gamma, and slopes and curvatures are those of half the objective. Arrays are float32, one
row a node, images first. A tuple of floats holds one number for each column. The kernels release the GIL.
They run over flat lists of edges, and choose by arithmetic, because mispredicted branches would double their time.
"""

from typing import Any

from tagweave.arrays import Array
from tagweave.estimators.webgraph.lanes import above, add_to, any_above, lanes, larger, load, new_sum, rounded, store
from tagweave.jit import jit

PerColumn = tuple[float, ...]
_LOWEST = -3e38
_TINY = 1e-30


kernel = jit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=False)  # No kernel allocates.


@kernel
def penalty_gradient(
    sources: Array, targets: Array, weights: Array, alpha: float, starts: Array, shown_ends: Array, page_weights: Array,
    images: int, lambda2: PerColumn, scores: Array, anchor: Array, gradient: Array, value: Array,
) -> None:  # fmt: skip
    """Add the slack, edge and page-maximum terms to `value[0]`, and write their gradient in the scores."""
    stiffness = lanes(lambda2)
    zero, energy = stiffness * 0, new_sum(stiffness)
    for node in range(images):
        slack = load(scores, node, zero) - load(anchor, node, zero)
        store(gradient, node, stiffness * slack)
        energy += stiffness * slack * slack
    for node in range(images, len(scores)):
        store(gradient, node, zero)
    for edge in range(len(sources)):
        source, target = sources[edge], targets[edge]
        rise = load(scores, target, zero) - load(scores, source, zero)
        force = (alpha * rise + (1 - alpha) * larger(rise, 0)) * weights[edge]
        add_to(gradient, target, force)
        add_to(gradient, source, 0 - force)
        energy += force * rise
    for page in range(images, len(scores)):
        if starts[page] == shown_ends[page]:
            continue
        best, ties = zero + _LOWEST, zero
        for edge in range(starts[page], shown_ends[page]):
            score = load(scores, targets[edge], zero)
            ties = (1 - above(score, best)) * ties + 1 - above(best, score)
            best = larger(score, best)
        gap = best - load(scores, page, zero)
        force = gap * page_weights[page]
        add_to(gradient, page, 0 - force)
        energy += force * gap
        for edge in range(starts[page], shown_ends[page]):
            add_to(gradient, targets[edge], (1 - above(best, load(scores, targets[edge], zero))) * (force / ties))
    add_to(value, 0, energy)


@kernel
def penalty_in_plane(
    sources: Array, targets: Array, weights: Array, alpha: float, starts: Array, shown_ends: Array, page_weights: Array,
    images: int, lambda2: PerColumn, scores: Array, anchor: Array,
    first: Array, first_anchor: Array, second: Array, second_anchor: Array, sums: Array,
) -> None:  # fmt: skip
    """The same terms along two directions. Adds to `sums`: two slopes, then the curvatures 11, 12 and 22."""
    stiffness = lanes(lambda2)
    zero, empty = stiffness * 0, new_sum(stiffness)
    totals = empty, empty, empty, empty, empty

    def with_spring(so_far: Any, weight: Any, rise: Any, rise1: Any, rise2: Any) -> Any:
        slope1, slope2, curve11, curve12, curve22 = so_far
        one, two = weight * rise1, weight * rise2
        return (
            slope1 + one * rise,
            slope2 + two * rise,
            curve11 + one * rise1,
            curve12 + one * rise2,
            curve22 + two * rise2,
        )

    for node in range(images):
        slack = load(scores, node, zero) - load(anchor, node, zero)
        slack1 = load(first, node, zero) - load(first_anchor, node, zero)
        totals = with_spring(
            totals, stiffness, slack, slack1, load(second, node, zero) - load(second_anchor, node, zero)
        )
    for edge in range(len(sources)):
        source, target = sources[edge], targets[edge]
        rise = load(scores, target, zero) - load(scores, source, zero)
        rise1 = load(first, target, zero) - load(first, source, zero)
        # A level edge will tilt the way that the first direction takes it.
        weight = (alpha + (1 - alpha) * above(rise + _TINY * rise1, 0)) * weights[edge]
        totals = with_spring(totals, weight, rise, rise1, load(second, target, zero) - load(second, source, zero))
    for page in range(images, len(scores)):
        if starts[page] == shown_ends[page]:
            continue
        best, best1, best2 = zero + _LOWEST, zero, zero
        for edge in range(starts[page], shown_ends[page]):
            score = load(scores, targets[edge], zero)
            best1 += above(score, best) * (load(first, targets[edge], zero) - best1)
            best2 += above(score, best) * (load(second, targets[edge], zero) - best2)
            best = larger(score, best)
        gap, gap1 = best - load(scores, page, zero), best1 - load(first, page, zero)
        totals = with_spring(totals, page_weights[page], gap, gap1, best2 - load(second, page, zero))
    for term in range(5):
        add_to(sums, term, totals[term])


@kernel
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


@kernel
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


@kernel
def solve_core(
    sources: Array, targets: Array, weights: Array, degrees: Array, reduction: PerColumn, most_steps: int,
    leaks: Array, residual: Array, solution: Array, direction: Array, product: Array,
) -> None:  # fmt: skip
    """Conjugate gradients on `(Laplacian + leaks) solution = residual`, with a Jacobi preconditioner.

    The first step is a plain Jacobi step. The rest run until what that left has fallen, in squared norm, to
    `reduction` times itself.
    """
    wanted = lanes(reduction)
    zero = wanted * 0
    keep = size = goal = zero
    for node in range(len(leaks)):
        store(solution, node, zero)
        store(direction, node, zero)
    for step in range(most_steps):
        energy = remaining = new_sum(zero)
        for node in range(len(leaks)):
            leak = load(leaks, node, zero)
            own = load(residual, node, zero) / (leak + degrees[node]) + keep * load(direction, node, zero)
            store(direction, node, own)
            store(product, node, leak * own)
            energy += leak * own * own
        for edge in range(len(sources)):
            source, target = sources[edge], targets[edge]
            rise = load(direction, target, zero) - load(direction, source, zero)
            force = rise * weights[edge]
            add_to(product, target, force)
            add_to(product, source, 0 - force)
            energy += force * rise
        length = size / (rounded(energy) + _TINY) if step else zero + 1
        for node in range(len(leaks)):
            add_to(solution, node, length * load(direction, node, zero))
            left = load(residual, node, zero) - length * load(product, node, zero)
            store(residual, node, left)
            remaining += left * left / (load(leaks, node, zero) + degrees[node])
        size, before = rounded(remaining), size
        goal = goal if step else wanted * size + _TINY
        if not any_above(size, goal):
            break
        size *= above(size, goal * 1e-4)  # A column far ahead of the others rests, clear of rounding noise.
        keep = size * above(before, 0) / (before + _TINY)


@kernel
def advance(point: Array, first: Array, along_first: PerColumn, second: Array, along_second: PerColumn) -> None:
    """Move `point` along both directions, and leave the move in `second`."""
    length1, length2 = lanes(along_first), lanes(along_second)
    for node in range(len(point)):
        move = length1 * load(first, node, length1) + length2 * load(second, node, length1)
        store(second, node, move)
        add_to(point, node, move)
