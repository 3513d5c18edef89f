"""Packs columns that share one weighting of the graph into blocks, and gives the blocks to the cores."""

import numpy as np

from tagweave.arrays import Array
from tagweave.estimators.threads import in_parallel
from tagweave.estimators.webgraph.block import Block
from tagweave.estimators.webgraph.curvature import Curvature
from tagweave.estimators.webgraph.features import Features
from tagweave.estimators.webgraph.problem import Columns, Solution
from tagweave.estimators.webgraph.springs import Springs

WIDTH = 16  # One cache line of float32.
_SOLVED_SINGLY = 4  # So few columns cost less one by one than in a full block.
_LARGE_GRAPH = 10_000  # Below this, a block for one column is not worth compiling.
_WORKING_BYTES = 1_700_000_000  # For all blocks at once; or a third of `X`, if that is more.


class Batch:
    """`places` says where in a solution each column belongs. Without `features`, `w` is not learnt."""

    def __init__(
        self, features: Features | None, springs: Springs, rows: Array, columns: Columns, places: Array
    ) -> None:
        self.features, self.springs, self.rows, self.places = features, springs, rows, places
        self.columns = columns.divided_by(columns.gamma if springs.degrees.any() else columns.lambda2)

    def run(
        self, tolerance: float, most_steps: int, solution: Solution,
        start: Solution | None = None, anchor: Array | None = None, kept: Array | slice = slice(None),
    ) -> None:  # fmt: skip
        """Write the scores of the nodes `kept` to `solution`. `anchor` holds the images' `w.x` if `w` is not learnt."""
        features, count = self.features, len(self.columns)
        curvatures = self._curvatures(features) if features else []
        width, most_blocks = self._shape()

        def solve_block(members: Array) -> None:
            filled = np.resize(members, width)  # Spare lanes repeat columns.
            shared = [curvatures[column] for column in filled] if features else []
            block = Block(features, self.springs, self.rows, self.columns.take(filled), shared)
            at, places, used = block.at, _as_slice(self.places[members]), len(members)
            if anchor is not None:
                at.scores[: len(anchor)] = at.anchor[:] = anchor.take(self.places[filled], axis=1)
            if start is not None and features:
                np.take(start.scores, self.places[filled], axis=1, out=at.scores, mode="clip")
                at.coef[:] = np.vstack([start.coef, start.intercept])[:, self.places[filled]]
                features.times(at.coef[:-1], out=at.anchor)
            else:
                block.level()
            solution.steps[places] = block.descend(used, tolerance, most_steps)
            if self.columns.has_intercept.any():
                block.settle()
            del block  # Its scratch space is no longer needed, and the solution's is about to be.
            solution.scores[:, places] = at.scores[kept, :used]
            solution.coef[:, places], solution.intercept[places] = at.coef[:-1, :used], at.coef[-1, :used]

        in_parallel(solve_block, np.array_split(np.arange(count), -(-count // width)), most_blocks)

    def _shape(self) -> tuple[int, int]:
        """The blocks' width, narrow enough for two to fit in memory, and how many do fit."""
        springs = self.springs
        allowed = max(_WORKING_BYTES, 4 * springs.images * (self.features.dimensions if self.features else 0) // 3)
        columns = allowed // Block.bytes_per_column(springs)
        width = (
            1
            if len(self.columns) <= _SOLVED_SINGLY and springs.nodes >= _LARGE_GRAPH
            else min(max(columns // 2, 1), WIDTH)
        )
        return width, max(columns // width, 1)

    def _curvatures(self, features: Features) -> list[Curvature]:
        """One for each column; those whose penalties stand in the same ratios share it."""
        columns = self.columns
        keys = np.c_[np.log(np.c_[columns.lambda1, columns.lambda2] + 1e-300).round(1), columns.has_intercept]
        kinds = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
        alike = [columns.take(np.flatnonzero(kinds == kind)) for kind in range(kinds.max() + 1)]
        shared = [Curvature(features, self.springs, self.rows, alike[0])]  # The first also samples X, for all of them.
        shared += in_parallel(lambda others: Curvature(features, self.springs, self.rows, others), alike[1:])
        return [shared[kind] for kind in kinds]


def _as_slice(places: Array) -> Array | slice:
    """Sorted places as a slice where that is possible: NumPy copies to one several times faster."""
    return slice(places[0], places[-1] + 1) if places[-1] - places[0] == len(places) - 1 else places
