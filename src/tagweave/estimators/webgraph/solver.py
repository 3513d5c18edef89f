"""Minimises the objective for many columns at once. Those without the graph take a short cut."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from tagweave.arrays import Array
from tagweave.estimators.webgraph.batch import Batch
from tagweave.estimators.webgraph.features import Features
from tagweave.estimators.webgraph.graph import WebGraph
from tagweave.estimators.webgraph.model import Options
from tagweave.estimators.webgraph.problem import Columns, Solution
from tagweave.estimators.webgraph.row_space import RowSpace
from tagweave.estimators.webgraph.springs import Springs


class Solver:
    """Solves columns whose verdicts lie on the sorted nodes `rows`."""

    def __init__(self, features: Features, web: WebGraph, rows: Array, options: Options) -> None:
        self.features, self.web, self.rows, self.options = features, web, rows, options
        self.image_rows = rows[rows < web.images]
        self._latest: Springs | None = None

    def solve(
        self, columns: Columns, tolerance: float, everywhere: bool = True, start: Solution | None = None
    ) -> Solution:
        """Learn `w`, the intercept and the scores: of all nodes, or only of `rows`."""
        unlinked = np.flatnonzero(~self._linked(columns))
        if len(unlinked) == len(columns):
            return self._solve_unlinked(columns, tolerance, everywhere)
        nodes, kept = (self.web.nodes, slice(None)) if everywhere else (len(self.rows), self.rows)
        solution = Solution.zeros(self.features.dimensions, nodes, len(columns))
        for batch in self._batches(self.features, columns):
            batch.run(tolerance, self.options.max_iter, solution, start=start, kept=kept)
        if len(unlinked):
            solution.put(unlinked, self._solve_unlinked(columns.take(unlinked), tolerance, everywhere))
        return solution

    def spread(self, columns: Columns, anchor: Array, tolerance: float) -> Array:
        """The scores of all nodes when the images' `w.x` is given as `anchor`."""
        solution = Solution.zeros(0, self.web.nodes, len(columns))
        if not self._linked(columns).all():
            solution.scores[: self.web.images] = anchor
            self._add_slack(columns, solution)
        for batch in self._batches(None, columns):
            batch.run(tolerance, self.options.max_iter, solution, anchor=anchor)
        return solution.scores

    def release(self, solution: Solution, columns: Columns, cells: Array) -> None:
        """Take the pull of the verdicts in `cells` (L, C) out of their own images' scores, and leave it elsewhere."""
        for column in np.flatnonzero(cells.any(axis=0)):
            chosen = cells[:, column]
            nodes, signs = self.rows[chosen], columns.signs[chosen, column]
            scores = solution.scores[nodes, column] + solution.intercept[column] + columns.offsets[chosen, column]
            holding = columns.lambda2[column]
            if self._linked(columns)[column]:
                holding += columns.gamma[column] * self._springs(columns.degree_power[column]).degrees[nodes]
            pull = columns.weights[chosen, column] * np.maximum(1 - signs * scores, 0)
            solution.scores[nodes, column] -= signs * pull / holding

    def _linked(self, columns: Columns) -> Array:
        return np.asarray((columns.gamma > 0) & (self.web.matrix.nnz > 0))

    def _springs(self, degree_power: float) -> Springs:
        if self._latest is None or self._latest.degree_power != degree_power:
            self._latest = None  # Free it first: it is several times the size of the graph.
            self._latest = Springs(self.web, degree_power, self.options)
        return self._latest

    def _batches(self, features: Features | None, columns: Columns) -> Iterator[Batch]:
        linked = self._linked(columns)
        for power in np.unique(columns.degree_power[linked]):
            which = np.flatnonzero(linked & (columns.degree_power == power))
            yield Batch(features, self._springs(power), self.rows, columns.take(which), which)

    @cached_property
    def _labelled(self) -> RowSpace:
        return RowSpace(self.features, self.image_rows)

    def _solve_unlinked(self, columns: Columns, tolerance: float, everywhere: bool) -> Solution:
        """Without the graph, only the labelled images bear on `w`."""
        count, features = len(self.image_rows), self._labelled.features
        small = Solution.zeros(features.dimensions, count, len(columns))
        if count:
            apart = Springs(WebGraph(None, count), 0, self.options)
            batch = Batch(features, apart, np.arange(count), columns.on_rows(slice(count)), np.arange(len(columns)))
            batch.run(tolerance / 10, self.options.max_iter, small)  # These steps cost little.
        solution = small._replace(coef=self._labelled.coef(small.coef))
        if not everywhere and count == len(self.rows):
            return solution
        solution = solution._replace(scores=np.empty((self.web.nodes, len(columns)), np.float32))
        self.features.times(solution.coef, out=solution.scores)
        self._add_slack(columns, solution)
        return solution if everywhere else solution._replace(scores=solution.scores[self.rows])

    def _add_slack(self, columns: Columns, solution: Solution) -> None:
        """From the images' `w.x`, without the graph. A page is then free: it gets its images' mean, or its verdict."""
        count, scores = len(self.image_rows), solution.scores
        scores[self.web.images :] = self.web.page_means(scores[: self.web.images])
        shortfall = np.maximum(1 - columns.signs * (scores[self.rows] + solution.intercept + columns.offsets), 0)
        yielding = (columns.weights > 0).astype(float)
        yielding[:count] = columns.weights[:count] / (columns.weights[:count] + columns.lambda2)
        scores[self.rows] += columns.signs * shortfall * yielding
