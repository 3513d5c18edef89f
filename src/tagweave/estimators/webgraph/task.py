"""One learning task: the checked inputs, and the problems that they give at any setting."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tagweave.arrays import Array, Matrix
from tagweave.errors import InputError
from tagweave.estimators.folds import assign_folds, page_groups
from tagweave.estimators.webgraph.graph import WebGraph
from tagweave.estimators.webgraph.options import GraphOptions, GraphSetting
from tagweave.estimators.webgraph.prior import Prior
from tagweave.estimators.webgraph.solver.design_matrix import DesignMatrix
from tagweave.estimators.webgraph.solver.problems import Problems
from tagweave.estimators.webgraph.verdicts import VerdictTable, checked_table

if TYPE_CHECKING:
    from tagweave.estimators.webgraph.solver.solver import Solver


_THROUGH_PAGES = GraphSetting(lambda1=0.3, lambda2=0.03, gamma=3.0, degree_power=0.5, blend=1.0)
# Where images link to each other, a neighbour is one edge away instead of three, so a verdict must fade sooner.
_BETWEEN_IMAGES = _THROUGH_PAGES._replace(lambda2=0.5)
WITHOUT_GRAPH = GraphSetting(lambda1=1.0, lambda2=100.0, gamma=0.0, degree_power=0.5, blend=1.0)


class Task:
    def __init__(
        self, X: Matrix, y: Array, graph: WebGraph, page_y: Array | None,
        prior: Array | None, groups: Array | None, options: GraphOptions,
    ) -> None:  # fmt: skip
        self.graph, images = graph, graph.images
        self.options, self.groups = options, None if groups is None else np.asarray(groups)
        self.features = DesignMatrix(X, centred=options.fit_intercept)
        if self.groups is not None and self.groups.shape not in ((images,), (self.graph.nodes,)):
            raise InputError(f"groups must have one entry an image ({images}) or a node; it is {self.groups.shape}.")
        y = checked_table(y, images, None, "y")
        self.labels: int = y.shape[1]
        # Without an intercept, 0 already stands for "no", and the objective stays as published.
        self.verdicts = VerdictTable.read(y, page_y, self.graph.nodes - images, weak_negatives=options.fit_intercept)
        self.prior = Prior(prior, self.graph, self.labels)

    @cached_property
    def solver(self) -> "Solver":
        # The default model makes a task only if it has verdicts. Until then, it need not wait for Numba to load.
        from tagweave.estimators.webgraph.solver.solver import Solver

        return Solver(self.features, self.graph, self.verdicts.rows, self.options)

    @cached_property
    def folds(self) -> Array:
        y = self.verdicts.y
        return assign_folds(y, page_groups(self.graph.shown, self.verdicts.rows, y, self.groups), self.options.cv)

    @cached_property
    def may_use_graph(self) -> bool:
        graph = self.graph
        if self.options.gamma is not None:
            return graph.matrix.nnz > 0 and self.options.gamma > 0
        one_folder = graph.nodes == graph.images + 1 and graph.matrix.nnz == graph.images == graph.shown.nnz
        return graph.matrix.nnz > 0 and (not one_folder or graph.images in self.verdicts.rows)

    @property
    def default_setting(self) -> GraphSetting:
        if not self.may_use_graph:
            return WITHOUT_GRAPH
        between_images = self.graph.matrix.indptr[self.graph.images] > self.graph.matrix.nnz / 2
        return _BETWEEN_IMAGES if between_images else _THROUGH_PAGES

    def blends(self, labels: Array, settings: Sequence[GraphSetting]) -> Array:
        if not self.may_use_graph:
            return np.zeros(len(labels))
        level, usual = np.array([setting.blend for setting in settings]), self.prior.usual_blend[labels]
        return np.asarray(np.minimum(level, 1) * usual + np.maximum(level - 1, 0) * (1 - usual))

    def problems(self, labels: Array, settings: Sequence[GraphSetting]) -> Problems:
        """One for each of `labels`, at its setting. Given options override."""
        options, verdicts = self.options, self.verdicts
        unit = verdicts.unit[labels]
        lambda1, lambda2, gamma, power, _ = np.array(settings, float).reshape(-1, len(GraphSetting._fields)).T

        def given(value: float | None) -> Array:
            return np.full(len(labels), value, float)

        power = power if options.degree_power is None else given(options.degree_power)
        lambda1 = lambda1 * unit * (self.features.spread or 1) if options.lambda1 is None else given(options.lambda1)
        lambda2 = lambda2 * unit if options.lambda2 is None else given(options.lambda2)
        gamma = gamma * unit * self.graph.gamma_units(power) if options.gamma is None else given(options.gamma)
        signs, weights = verdicts.signs[:, labels].astype(float), verdicts.weights(labels) * unit
        offsets = self.prior.at(verdicts.rows, labels, self.blends(labels, settings))
        # With negatives alone, a free intercept would sink the whole prior and learn nothing else.
        has_intercept = options.fit_intercept & ((verdicts.counts[labels, 0] > 0) | ~self.prior.present[labels])
        return Problems(verdicts.rows, signs, weights, offsets, lambda1, lambda2, gamma, power, has_intercept)
