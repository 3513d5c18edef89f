"""The solver's loops over nodes and edges. Each works on a block of problems at once, one in each column.

All values are in units of gamma, and slopes and curvatures are those of half the objective. Arrays are float32, one
row a node, images first. A tuple of floats holds one number for each column. The kernels release the GIL.
They run over flat lists of edges, and choose by arithmetic, because mispredicted branches would double their time.
"""

from typing import Any

from tagweave.arrays import Array
from tagweave.estimators.webgraph.solver.simd import (
    above,
    add_to,
    any_above,
    as_vector,
    larger,
    load,
    new_sum,
    rounded,
    store,
)
from tagweave.jit import jit

PerColumn = tuple[float, ...]
_LOWEST = -3e38
_TINY = 1e-30

kernel = jit(nogil=True, error_model="numpy")


@kernel
def penalty_gradient(
    sources: Array, targets: Array, weights: Array, alpha: float, starts: Array, shown_ends: Array, page_weights: Array,
    images: int, lambda2: PerColumn, scores: Array, linear: Array, gradient: Array, value: Array,
) -> None:  # fmt: skip
    """Add the slack, edge and page-maximum terms to `value[0]`, and write their gradient in the scores."""
    ridge = as_vector(lambda2)
    zero, energy = ridge * 0, new_sum(ridge)
    for node in range(images):
        slack = load(scores, node, zero) - load(linear, node, zero)
        store(gradient, node, ridge * slack)
        energy += ridge * slack * slack
    for node in range(images, len(scores)):
        store(gradient, node, zero)
    for edge in range(len(sources)):
        source, target = sources[edge], targets[edge]
        rise = load(scores, target, zero) - load(scores, source, zero)
        slope = (alpha * rise + (1 - alpha) * larger(rise, 0)) * weights[edge]
        add_to(gradient, target, slope)
        add_to(gradient, source, 0 - slope)
        energy += slope * rise
    for page in range(images, len(scores)):
        if starts[page] == shown_ends[page]:
            continue
        best, ties = zero + _LOWEST, zero
        for edge in range(starts[page], shown_ends[page]):
            score = load(scores, targets[edge], zero)
            ties = (1 - above(score, best)) * ties + 1 - above(best, score)
            best = larger(score, best)
        gap = best - load(scores, page, zero)
        slope = gap * page_weights[page]
        add_to(gradient, page, 0 - slope)
        energy += slope * gap
        for edge in range(starts[page], shown_ends[page]):
            add_to(gradient, targets[edge], (1 - above(best, load(scores, targets[edge], zero))) * (slope / ties))
    add_to(value, 0, energy)


@kernel
def penalty_in_plane(
    sources: Array, targets: Array, weights: Array, alpha: float, starts: Array, shown_ends: Array, page_weights: Array,
    images: int, lambda2: PerColumn, scores: Array, linear: Array,
    first: Array, first_linear: Array, second: Array, second_linear: Array, sums: Array,
) -> None:  # fmt: skip
    """The same terms along two directions. Adds to `sums`: two slopes, then the curvatures 11, 12 and 22."""
    ridge = as_vector(lambda2)
    zero, empty = ridge * 0, new_sum(ridge)
    totals = empty, empty, empty, empty, empty

    def with_square(so_far: Any, weight: Any, rise: Any, rise1: Any, rise2: Any) -> Any:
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
        slack = load(scores, node, zero) - load(linear, node, zero)
        slack1 = load(first, node, zero) - load(first_linear, node, zero)
        totals = with_square(totals, ridge, slack, slack1, load(second, node, zero) - load(second_linear, node, zero))
    for edge in range(len(sources)):
        source, target = sources[edge], targets[edge]
        rise = load(scores, target, zero) - load(scores, source, zero)
        rise1 = load(first, target, zero) - load(first, source, zero)
        # A level edge will tilt the way that the first direction takes it.
        weight = (alpha + (1 - alpha) * above(rise + _TINY * rise1, 0)) * weights[edge]
        totals = with_square(totals, weight, rise, rise1, load(second, target, zero) - load(second, source, zero))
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
        totals = with_square(totals, page_weights[page], gap, gap1, best2 - load(second, page, zero))
    for term in range(5):
        add_to(sums, term, totals[term])


@kernel
def condense(
    parents: Array, resistances: Array, slots: Array, images: int, lambda2: PerColumn, loss_diagonal: Array,
    rhs: Array, scale: PerColumn, loss_rhs: Array, diagonal: Array, core_rhs: Array,
) -> None:  # fmt: skip
    """Fold each node's equation into its parent's in the core, which eliminates the leaves exactly.

    Besides its edges, a node has `lambda2` (images only) plus `loss_diagonal[slot]` on the diagonal. Its right-hand
    side is `scale * rhs + loss_rhs[slot]`.
    """
    ridge, factor = as_vector(lambda2), as_vector(scale)
    for node in range(len(rhs)):
        own = load(loss_diagonal, slots[node], factor) + ridge * (1 if node < images else 0)
        share = 1 / (1 + own * resistances[node])
        right = factor * load(rhs, node, factor) + load(loss_rhs, slots[node], factor)
        add_to(diagonal, parents[node], share * own)
        add_to(core_rhs, parents[node], share * right)


@kernel
def expand(
    parents: Array, resistances: Array, slots: Array, images: int, lambda2: PerColumn, loss_diagonal: Array,
    rhs: Array, scale: PerColumn, loss_rhs: Array, core_moves: Array, moves: Array,
) -> None:  # fmt: skip
    """The reverse of `condense`: add to `moves` how far each node goes, given how far its parent goes."""
    ridge, factor = as_vector(lambda2), as_vector(scale)
    for node in range(len(rhs)):
        own = load(loss_diagonal, slots[node], factor) + ridge * (1 if node < images else 0)
        right = factor * load(rhs, node, factor) + load(loss_rhs, slots[node], factor)
        move = load(core_moves, parents[node], factor) + right * resistances[node]
        add_to(moves, node, move / (1 + own * resistances[node]))


@kernel
def solve_core(
    sources: Array, targets: Array, weights: Array, degrees: Array, reduction: PerColumn, most_steps: int,
    diagonal: Array, residual: Array, solution: Array, direction: Array, product: Array,
) -> None:  # fmt: skip
    """Conjugate gradients on `(Laplacian + diag(diagonal)) solution = residual`, with a Jacobi preconditioner.

    The first step is a plain Jacobi step. The rest run until what that left has fallen, in squared norm, to
    `reduction` times itself.
    """
    wanted = as_vector(reduction)
    zero = wanted * 0
    keep = size = goal = zero
    for node in range(len(diagonal)):
        store(solution, node, zero)
        store(direction, node, zero)
    for step in range(most_steps):
        energy = remaining = new_sum(zero)
        for node in range(len(diagonal)):
            entry = load(diagonal, node, zero)
            own = load(residual, node, zero) / (entry + degrees[node]) + keep * load(direction, node, zero)
            store(direction, node, own)
            store(product, node, entry * own)
            energy += entry * own * own
        for edge in range(len(sources)):
            source, target = sources[edge], targets[edge]
            rise = load(direction, target, zero) - load(direction, source, zero)
            slope = rise * weights[edge]
            add_to(product, target, slope)
            add_to(product, source, 0 - slope)
            energy += slope * rise
        length = size / (rounded(energy) + _TINY) if step else zero + 1
        for node in range(len(diagonal)):
            add_to(solution, node, length * load(direction, node, zero))
            left = load(residual, node, zero) - length * load(product, node, zero)
            store(residual, node, left)
            remaining += left * left / (load(diagonal, node, zero) + degrees[node])
        size, before = rounded(remaining), size
        goal = goal if step else wanted * size + _TINY
        if not any_above(size, goal):
            break
        size *= above(size, goal * 1e-4)  # A column far ahead of the others rests, clear of rounding noise.
        keep = size * above(before, 0) / (before + _TINY)


@kernel
def advance(point: Array, first: Array, along_first: PerColumn, second: Array, along_second: PerColumn) -> None:
    """Move `point` along both directions, and leave the move in `second`."""
    length1, length2 = as_vector(along_first), as_vector(along_second)
    for node in range(len(point)):
        move = length1 * load(first, node, length1) + length2 * load(second, node, length1)
        store(second, node, move)
        add_to(point, node, move)
