"""Minimises the objective for many columns: packs them into blocks, and gives the blocks to the cores."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from tagweave.learning.webgraph.arrays import Array
from tagweave.learning.webgraph.block import Block
from tagweave.learning.webgraph.curvature import Curvature
from tagweave.learning.webgraph.features import Features
from tagweave.learning.webgraph.graph import Springs, Web, checked_graph
from tagweave.learning.webgraph.problem import Columns, Solution
from tagweave.learning.webgraph.row_space import RowSpace
from tagweave.learning.webgraph.threads import in_parallel

WIDTH = 16  # One cache line of float32.
_LARGE_GRAPH = 10_000  # Below this, a block for one column is not worth compiling.
_WORKING_BYTES = 2 << 30
_BYTES_PER_CELL = 28


class Solver:
    """Solves columns whose verdicts lie on the sorted nodes `rows`."""

    def __init__(self, features: Features, web: Web, rows: Array, most_steps: int) -> None:
        self.features, self.web, self.rows, self.most_steps = features, web, rows, most_steps
        self.image_rows = rows[rows < web.images]

    def solve(
        self, columns: Columns, tolerance: float, everywhere: bool = True, start: Solution | None = None
    ) -> Solution:
        """Learn `w`, the intercept and the scores: of all nodes, or only of `rows`."""
        solution = Solution.zeros(
            self.features.dimensions, self.web.nodes if everywhere else len(self.rows), len(columns)
        )
        linked = (columns.gamma > 0) & (self.web.matrix.nnz > 0)
        for power in np.unique(columns.degree_power[linked]):
            which = np.flatnonzero(linked & (columns.degree_power == power))
            batch = _Batch(self.features, self.web.springs(power), self.rows, columns.take(which), which)
            batch.run(tolerance, self.most_steps, solution, start=start, kept=slice(None) if everywhere else self.rows)
        if not linked.all():
            self._solve_unlinked(columns, np.flatnonzero(~linked), tolerance, everywhere, solution)
        return solution

    def spread(self, columns: Columns, anchor: Array, tolerance: float) -> Array:
        """The scores of all nodes when the images' `w.x` is given as `anchor`."""
        solution = Solution.zeros(0, self.web.nodes, len(columns))
        linked = (columns.gamma > 0) & (self.web.matrix.nnz > 0)
        for power in np.unique(columns.degree_power[linked]):
            which = np.flatnonzero(linked & (columns.degree_power == power))
            batch = _Batch(None, self.web.springs(power), self.rows, columns.take(which), which)
            batch.run(tolerance, self.most_steps, solution, anchor=anchor)
        if not linked.all():
            which = np.flatnonzero(~linked)
            solution.scores[:, which] = self._without_links(columns.take(which), anchor[:, which], 0)
        return solution.scores

    def release(self, solution: Solution, columns: Columns, cells: Array) -> None:
        """Take the pull of the verdicts in `cells` (L, C) out of their own images' scores, and leave it elsewhere."""
        for column in np.flatnonzero(cells.any(axis=0)):
            chosen = cells[:, column]
            nodes, signs = self.rows[chosen], columns.signs[chosen, column]
            scores = solution.scores[nodes, column] + solution.intercept[column] + columns.offsets[chosen, column]
            holding = columns.lambda2[column]
            if columns.gamma[column] and self.web.matrix.nnz:
                holding += columns.gamma[column] * self.web.springs(columns.degree_power[column]).degrees[nodes]
            pull = columns.weights[chosen, column] * np.maximum(1 - signs * scores, 0)
            solution.scores[nodes, column] -= signs * pull / holding

    @cached_property
    def _labelled(self) -> RowSpace:
        return RowSpace(self.features, self.image_rows)

    def _solve_unlinked(
        self, columns: Columns, which: Array, tolerance: float, everywhere: bool, solution: Solution
    ) -> None:
        """Without the graph, only the labelled images bear on `w`."""
        count, columns = len(self.image_rows), columns.take(which)
        small = Solution.zeros(self._labelled.features.dimensions, count, len(which))
        if count:
            springs = Web(checked_graph(None, count), count, 1.0, 0.0).springs(0)
            batch = _Batch(
                self._labelled.features, springs, np.arange(count), columns.on_rows(slice(count)), np.arange(len(which))
            )
            batch.run(tolerance / 10, self.most_steps, small)  # These steps cost little.
        small = replace(small, coef=self._labelled.coef(small.coef))
        solution.coef[:, which], solution.intercept[which], solution.steps[which] = (
            small.coef,
            small.intercept,
            small.steps,
        )
        if not everywhere and count == len(self.rows):
            solution.scores[:, which] = small.scores
            return
        anchor = np.empty((self.web.images, len(which)), np.float32)
        self.features.times(small.coef, out=anchor)
        scores = self._without_links(columns, anchor, small.intercept)
        solution.scores[:, which] = scores if everywhere else scores[self.rows]

    def _without_links(self, columns: Columns, anchor: Array, intercept: Array | float) -> Array:
        """Slack has a closed form. A page is then free: it gets the mean of its images, or else its verdict."""
        count = len(self.image_rows)
        scores = np.empty((self.web.nodes, len(columns)), np.float32)
        scores[: self.web.images] = anchor
        scores[self.web.images :] = self.web.page_means(anchor)
        shortfall = np.maximum(1 - columns.signs * (scores[self.rows] + intercept + columns.offsets), 0)
        yielding = (columns.weights > 0).astype(float)
        yielding[:count] = columns.weights[:count] / (columns.weights[:count] + columns.lambda2)
        scores[self.rows] += columns.signs * shortfall * yielding
        return scores


class _Batch:
    """Columns on one weighting of the graph. `places` says where each one's result goes."""

    def __init__(
        self, features: Features | None, springs: Springs, rows: Array, columns: Columns, places: Array
    ) -> None:
        self.features, self.springs, self.rows, self.places = features, springs, rows, places
        self.columns = columns.divided_by(columns.gamma if springs.degrees.any() else columns.lambda2)

    def _curvatures(self, features: Features) -> list[Curvature]:
        """One for each column; those whose penalties stand in the same ratios share it."""
        columns = self.columns
        keys = np.c_[np.log(np.c_[columns.lambda1, columns.lambda2] + 1e-300).round(1), columns.has_intercept]
        kinds = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
        alike = [columns.take(np.flatnonzero(kinds == kind)) for kind in range(kinds.max() + 1)]
        shared = [Curvature(features, self.springs, self.rows, alike[0])]  # The first also samples X, for all of them.
        shared += in_parallel(lambda others: Curvature(features, self.springs, self.rows, others), alike[1:])
        return [shared[kind] for kind in kinds]

    def run(
        self, tolerance: float, most_steps: int, solution: Solution,
        start: Solution | None = None, anchor: Array | None = None, kept: Array | slice = slice(None),
    ) -> None:  # fmt: skip
        features, count = self.features, len(self.columns)
        curvatures = self._curvatures(features) if features else []
        width = 1 if count == 1 and self.springs.nodes >= _LARGE_GRAPH else WIDTH

        def solve_block(members: Array) -> None:
            filled = np.resize(members, width)  # Spare lanes repeat columns.
            shared = [curvatures[column] for column in filled] if features else []
            block = Block(features, self.springs, self.rows, self.columns.take(filled), shared)
            at, places, used = block.at, self.places[members], len(members)
            if anchor is not None:
                at.scores[: len(anchor)] = at.anchor[:] = anchor[:, self.places[filled]]
            if start is not None and features:
                at.scores[:] = start.scores[:, self.places[filled]]
                at.coef[:] = np.vstack([start.coef, start.intercept])[:, self.places[filled]]
                features.times(at.coef[:-1], out=at.anchor)
            else:
                block.level()
            solution.steps[places] = block.descend(tolerance, most_steps)
            solution.scores[:, places] = at.scores[kept, :used]
            solution.coef[:, places], solution.intercept[places] = at.coef[:-1, :used], at.coef[-1, :used]

        fitting = _WORKING_BYTES // (_BYTES_PER_CELL * width * self.springs.nodes)
        in_parallel(solve_block, np.array_split(np.arange(count), -(-count // width)), max(fitting, 2))
