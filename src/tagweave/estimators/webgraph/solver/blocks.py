"""Packs problems that share one Laplacian into blocks, one problem a column, and gives the blocks to the cores."""

import numpy as np

from tagweave.arrays import Array
from tagweave.estimators.threads import in_parallel
from tagweave.estimators.webgraph.solver.curvature import Curvature
from tagweave.estimators.webgraph.solver.descent import Descent
from tagweave.estimators.webgraph.solver.design_matrix import DesignMatrix
from tagweave.estimators.webgraph.solver.laplacian import Laplacian
from tagweave.estimators.webgraph.solver.problems import Problems, Solution

WIDTH = 16  # One cache line of float32.
_SOLVED_SINGLY = 4  # So few problems cost less one by one than in a full block.
_LARGE_GRAPH = 10_000  # Below this, a block for one problem is not worth compiling.
_WORKING_BYTES = 1_700_000_000  # For all blocks at once; or a third of `X`, if that is more.


def solve_in_blocks(
    features: DesignMatrix | None, laplacian: Laplacian, problems: Problems, places: Array, solution: Solution,
    tolerance: float, most_steps: int,
    start: Solution | None = None, linear: Array | None = None, kept: Array | slice = slice(None),
) -> None:  # fmt: skip
    """Solve the problems at `places`, into the same columns of `solution`, which gets the scores of the nodes `kept`.

    Without `features`, `w` is not learnt, and `linear` holds the images' `w.x`.
    """
    chosen = problems.take(places)
    chosen = chosen.divided_by(chosen.gamma if laplacian.degrees.any() else chosen.lambda2)
    curvatures = _curvatures(features, laplacian, chosen) if features else []
    width, most_blocks = _block_shape(laplacian, len(chosen), features.dimensions if features else 0)

    def solve_block(members: Array) -> None:
        filled = np.resize(members, width)  # Spare columns repeat problems.
        shared = [curvatures[member] for member in filled] if features else []
        descent = Descent(features, laplacian, chosen.take(filled), shared)
        at, columns, used = descent.at, _as_slice(places[members]), len(members)
        if linear is not None:
            at.scores[: len(linear)] = at.linear[:] = linear.take(places[filled], axis=1)
        if start is not None and features:
            np.take(start.scores, places[filled], axis=1, out=at.scores, mode="clip")
            at.coef[:] = np.vstack([start.coef, start.intercept])[:, places[filled]]
            features.times(at.coef[:-1], out=at.linear)
        else:
            descent.start_intercept()
        solution.steps[columns] = descent.run(used, tolerance, most_steps)
        if chosen.has_intercept.any():
            descent.centre_slack()
        del descent  # Its scratch space is no longer needed, and the solution's is about to be.
        solution.scores[:, columns] = at.scores[kept, :used]
        solution.coef[:, columns], solution.intercept[columns] = at.coef[:-1, :used], at.coef[-1, :used]

    in_parallel(solve_block, np.array_split(np.arange(len(chosen)), -(-len(chosen) // width)), most_blocks)


def _block_shape(laplacian: Laplacian, problems: int, dimensions: int) -> tuple[int, int]:
    """The blocks' width, narrow enough for two to fit in memory, and how many do fit."""
    columns = max(_WORKING_BYTES, 4 * laplacian.images * dimensions // 3) // Descent.bytes_per_column(laplacian)
    singly = problems <= _SOLVED_SINGLY and laplacian.nodes >= _LARGE_GRAPH
    width = 1 if singly else min(max(columns // 2, 1), WIDTH)
    return width, max(columns // width, 1)


def _curvatures(features: DesignMatrix, laplacian: Laplacian, problems: Problems) -> list[Curvature]:
    """One for each problem; those whose penalties stand in the same ratios share it."""
    keys = np.c_[np.log(np.c_[problems.lambda1, problems.lambda2] + 1e-300).round(1), problems.has_intercept]
    kinds = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    alike = [problems.take(np.flatnonzero(kinds == kind)) for kind in range(kinds.max() + 1)]
    shared = [Curvature(features, laplacian, alike[0])]  # The first also samples X, for all of them.
    shared += in_parallel(lambda others: Curvature(features, laplacian, others), alike[1:])
    return [shared[kind] for kind in kinds]


def _as_slice(places: Array) -> Array | slice:
    """Sorted places as a slice where that is possible: NumPy copies to one several times faster."""
    return slice(places[0], places[-1] + 1) if places[-1] - places[0] == len(places) - 1 else places
