"""One learning task: the checked inputs, and the columns that they give at any setting."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tagweave.arrays import Array, Matrix
from tagweave.errors import InputError
from tagweave.estimators.webgraph.features import Features
from tagweave.estimators.webgraph.graph import WebGraph
from tagweave.estimators.webgraph.model import Options
from tagweave.estimators.webgraph.prior import Prior
from tagweave.estimators.webgraph.problem import Columns
from tagweave.estimators.webgraph.verdicts import Verdicts, checked_table
from tagweave.progress import Advance

if TYPE_CHECKING:
    from tagweave.estimators.webgraph.solver import Solver


class Setting(NamedTuple):
    """The parameters in units that carry from one data set to the next.

    The loss is a sum, the centred rows of `X` have a mean squared length of 1, and the edge weights sum to half the
    number of images.
    """

    lambda1: float
    lambda2: float
    gamma: float
    degree_power: float
    blend: float  # 0 keeps the prior, 1 is `Prior.usual_blend`, and 2 leaves only the mean around each image.


class Task:
    def __init__(
        self, X: Matrix, y: Array, web: WebGraph, page_y: Array | None,
        prior: Array | None, groups: Array | None, options: Options,
    ) -> None:  # fmt: skip
        images = X.shape[0]
        self.options, self.groups = options, None if groups is None else np.asarray(groups)
        self.features = Features(X, centred=options.fit_intercept)
        self.web = web
        if self.groups is not None and self.groups.shape not in ((images,), (self.web.nodes,)):
            raise InputError(f"groups must have one entry an image ({images}) or a node; it is {self.groups.shape}.")
        y = checked_table(y, images, None, "y")
        self.labels: int = y.shape[1]
        # Without an intercept, 0 already stands for "no", and the objective stays as published.
        self.verdicts = Verdicts.read(y, page_y, self.web.nodes - images, weak_negatives=options.fit_intercept)
        self.advance: Advance = lambda count: None  # Counts solved columns.
        self.prior = Prior(prior, self.web, self.labels)

    @cached_property
    def solver(self) -> "Solver":
        from tagweave.estimators.webgraph.solver import Solver  # Names alone need no solver, nor Numba's start-up.

        return Solver(self.features, self.web, self.verdicts.rows, self.options)

    @cached_property
    def folds(self) -> Array:
        from tagweave.estimators.folds import assign_folds, page_groups

        y = self.verdicts.y
        return assign_folds(y, page_groups(self.web.shown, self.verdicts.rows, y, self.groups), self.options.cv)

    @cached_property
    def may_use_graph(self) -> bool:
        web = self.web
        if self.options.gamma is not None:
            return web.matrix.nnz > 0 and self.options.gamma > 0
        one_folder = web.nodes == web.images + 1 and web.matrix.nnz == web.images == web.shown.nnz
        return web.matrix.nnz > 0 and (not one_folder or web.images in self.verdicts.rows)

    def blends(self, labels: Array, settings: Sequence[Setting]) -> Array:
        if not self.may_use_graph:
            return np.zeros(len(labels))
        level, usual = np.array([setting.blend for setting in settings]), self.prior.usual_blend[labels]
        return np.asarray(np.minimum(level, 1) * usual + np.maximum(level - 1, 0) * (1 - usual))

    def columns(self, labels: Array, settings: Sequence[Setting], hidden: Array | None = None) -> Columns:
        """One column for each label, at its setting, with the fold `hidden` left out. Given options override."""
        options, verdicts = self.options, self.verdicts
        unit = verdicts.unit[labels]
        lambda1, lambda2, gamma, power, _ = np.array(settings, float).T

        def given(value: float | None) -> Array:
            return np.full(len(labels), value, float)

        power = power if options.degree_power is None else given(options.degree_power)
        lambda1 = lambda1 * unit * (self.features.spread or 1) if options.lambda1 is None else given(options.lambda1)
        lambda2 = lambda2 * unit if options.lambda2 is None else given(options.lambda2)
        gamma = gamma * unit * self.gamma_units(power) if options.gamma is None else given(options.gamma)
        signs, weights = verdicts.signs[:, labels].astype(float), verdicts.weights(labels) * unit
        if hidden is not None:
            shown = self.folds[:, None] != hidden
            signs, weights = signs * shown, weights * shown
        offsets = self.prior.at(verdicts.rows, labels, self.blends(labels, settings))
        # With negatives alone, a free intercept would sink the whole prior and learn nothing else.
        has_intercept = options.fit_intercept & ((verdicts.counts[labels, 0] > 0) | ~self.prior.present[labels])
        return Columns(signs, weights, offsets, lambda1, lambda2, gamma, power, has_intercept)

    def gamma_units(self, powers: Array) -> Array:
        return np.array([self.web.gamma_unit(power) for power in powers.tolist()])
