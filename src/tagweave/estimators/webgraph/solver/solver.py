"""Solves problems on one `X` and one graph. Those that do without the graph take a short cut."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from tagweave.arrays import Array
from tagweave.estimators.webgraph.graph import WebGraph
from tagweave.estimators.webgraph.options import GraphOptions
from tagweave.estimators.webgraph.solver.blocks import solve_in_blocks
from tagweave.estimators.webgraph.solver.design_matrix import DesignMatrix
from tagweave.estimators.webgraph.solver.laplacian import Laplacian
from tagweave.estimators.webgraph.solver.problems import Problems, Solution
from tagweave.estimators.webgraph.solver.row_space import RowSpace


class Solver:
    """For problems whose labelled nodes are `rows`."""

    def __init__(self, features: DesignMatrix, graph: WebGraph, rows: Array, options: GraphOptions) -> None:
        self.features, self.graph, self.rows, self.options = features, graph, rows, options
        self.image_rows = rows[rows < graph.images]
        self._latest: Laplacian | None = None

    def solve(
        self, problems: Problems, tolerance: float, everywhere: bool = True, start: Solution | None = None
    ) -> Solution:
        """Learn `w`, the intercept and the scores: of all nodes, or only of `rows`."""
        unlinked = np.flatnonzero(~self._linked(problems))
        if len(unlinked) == len(problems):
            return self._solve_unlinked(problems, tolerance, everywhere)
        nodes, kept = (self.graph.nodes, slice(None)) if everywhere else (len(self.rows), self.rows)
        solution, limits = (
            Solution.zeros(self.features.dimensions, nodes, len(problems)),
            (tolerance, self.options.max_iter),
        )
        for laplacian, places in self._by_laplacian(problems):
            solve_in_blocks(self.features, laplacian, problems, places, solution, *limits, start=start, kept=kept)
        if len(unlinked):
            solution.put(unlinked, self._solve_unlinked(problems.take(unlinked), tolerance, everywhere))
        return solution

    def solve_slack(self, problems: Problems, linear: Array, tolerance: float) -> Array:
        """The scores of all nodes when the images' `w.x` is given as `linear`."""
        solution = Solution.zeros(0, self.graph.nodes, len(problems))
        if not self._linked(problems).all():
            solution.scores[: self.graph.images] = linear
            self._add_slack(problems, solution)
        for laplacian, places in self._by_laplacian(problems):
            solve_in_blocks(
                None, laplacian, problems, places, solution, tolerance, self.options.max_iter, linear=linear
            )
        return solution.scores

    def remove_own_effect(self, solution: Solution, problems: Problems, cells: Array) -> None:
        """Take the effect of the verdicts in `cells` (L, C) out of their own images' scores, and leave it elsewhere."""
        for column in np.flatnonzero(cells.any(axis=0)):
            chosen = cells[:, column]
            nodes, signs = self.rows[chosen], problems.signs[chosen, column]
            scores = solution.scores[nodes, column] + solution.intercept[column] + problems.offsets[chosen, column]
            curvature = problems.lambda2[column]
            if self._linked(problems)[column]:
                curvature += problems.gamma[column] * self._laplacian(problems.degree_power[column]).degrees[nodes]
            slope = problems.weights[chosen, column] * np.maximum(1 - signs * scores, 0)
            solution.scores[nodes, column] -= signs * slope / curvature

    def _linked(self, problems: Problems) -> Array:
        return np.asarray((problems.gamma > 0) & (self.graph.matrix.nnz > 0))

    def _laplacian(self, degree_power: float) -> Laplacian:
        if self._latest is None or self._latest.degree_power != degree_power:
            self._latest = None  # Free it first: it is several times the size of the graph.
            self._latest = Laplacian(self.graph, degree_power, self.options)
        return self._latest

    def _by_laplacian(self, problems: Problems) -> Iterator[tuple[Laplacian, Array]]:
        linked = self._linked(problems)
        for power in np.unique(problems.degree_power[linked]):
            yield self._laplacian(power), np.flatnonzero(linked & (problems.degree_power == power))

    @cached_property
    def _labelled(self) -> RowSpace:
        return RowSpace(self.features, self.image_rows)

    def _solve_unlinked(self, problems: Problems, tolerance: float, everywhere: bool) -> Solution:
        """Without the graph, only the labelled images bear on `w`."""
        count, features = len(self.image_rows), self._labelled.features
        small = Solution.zeros(features.dimensions, count, len(problems))
        if count:
            no_edges, places = Laplacian(WebGraph(None, count), 0, self.options), np.arange(len(problems))
            limits = tolerance / 10, self.options.max_iter  # These steps cost little.
            solve_in_blocks(features, no_edges, problems.on_first_rows(count), places, small, *limits)
        solution = small._replace(coef=self._labelled.coef(small.coef))
        if not everywhere and count == len(self.rows):
            return solution
        solution = solution._replace(scores=np.empty((self.graph.nodes, len(problems)), np.float32))
        self.features.times(solution.coef, out=solution.scores)
        self._add_slack(problems, solution)
        return solution if everywhere else solution._replace(scores=solution.scores[self.rows])

    def _add_slack(self, problems: Problems, solution: Solution) -> None:
        """From the images' `w.x`, without the graph. A page is then free: it gets its images' mean, or its verdict."""
        count, scores = len(self.image_rows), solution.scores
        scores[self.graph.images :] = self.graph.page_means(scores[: self.graph.images])
        shortfall = np.maximum(1 - problems.signs * (scores[self.rows] + solution.intercept + problems.offsets), 0)
        share = (problems.weights > 0).astype(float)
        share[:count] = problems.weights[:count] / (problems.weights[:count] + problems.lambda2)
        scores[self.rows] += problems.signs * shortfall * share
