"""The options of a fit, and its result as plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from tagweave.arrays import Array
from tagweave.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Options:
    """See `WebGraphClassifier`, whose parameters these are. One left at None is tuned."""

    lambda1: float | None = None
    lambda2: float | None = None
    gamma: float | None = None
    degree_power: float | None = None
    alpha: float = 0.55
    gamma2_ratio: float = 0.25
    fit_intercept: bool = True
    cv: int = 5
    tol: float = 1e-4
    max_iter: int = 100

    def __post_init__(self) -> None:
        for name in "lambda1", "lambda2", "tol", "max_iter", "alpha":
            if (value := getattr(self, name)) is not None and not 0 < value < np.inf:
                raise InputError(f"{name} must be a finite number above 0, not {value}.")
        for name in "gamma", "degree_power", "gamma2_ratio":
            if (value := getattr(self, name)) is not None and not 0 <= value < np.inf:
                raise InputError(f"{name} must be a finite number, 0 or more, not {value}.")
        if self.alpha > 1:
            raise InputError(f"alpha must be at most 1, not {self.alpha}.")
        if self.cv < 2:
            raise InputError(f"cv must be at least 2, not {self.cv}.")

    @property
    def tunes(self) -> bool:
        return None in (self.lambda1, self.lambda2, self.gamma) or (self.degree_power is None and self.gamma != 0)


@dataclass(frozen=True, kw_only=True)
class GraphModel:
    """What carries over to other images and other graphs. Arrays have one entry, or row, for each label."""

    coef: Array  # (K, d)
    intercept: Array
    lambda1: Array
    lambda2: Array
    gamma: Array
    degree_power: Array
    prior_blend: Array  # The share of the prior that is replaced by its mean over an image's neighbourhood.
    verdict_weight: Array  # One over the number of verdicts, since the loss is a mean.
    gamma_unit: Array  # `WebGraph.gamma_unit` where gamma was tuned and so scales with the graph; otherwise 0.
    alpha: Array
    gamma2_ratio: Array

    def to_arrays(self) -> dict[str, Array]:
        return {field.name: np.ascontiguousarray(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(**{field.name: arrays[field.name] for field in fields(cls)})


@dataclass(frozen=True, kw_only=True)
class GraphFit(GraphModel):
    """A model with the scores of the graph that it was fitted on, and what a warm start needs."""

    scores: Array  # (N, K) float32
    steps: Array  # The solver's steps for each label.
    rows: Array  # (L,) the nodes with a verdict, and those that stood in as weak negatives.
    row_folds: Array  # (L,), -1 if nothing was tuned.
    row_scores: Array  # (L, K) with the row's fold hidden, NaN if nothing was tuned.
    row_linear_scores: Array  # (L, K): `w.x + b` alone, with the row's fold hidden; NaN for a page.
    settings: Array  # (K, 5): the tuned `Setting` of each label, in its own units.
    tuned_on: Array  # (K, 2): each label's numbers of positives and negatives when it was tuned.

    def _on_all_nodes(self, values: Array, elsewhere: float) -> Array:
        result = np.full((len(self.scores), *values.shape[1:]), elsewhere, values.dtype)
        result[self.rows] = values
        return result

    @property
    def held_out(self) -> Array:
        """(N, K): the scores of `rows` with their fold hidden, and NaN elsewhere."""
        return self._on_all_nodes(self.row_scores, np.nan)

    @property
    def folds(self) -> Array:
        """(N,): the folds of `rows`, and -1 elsewhere."""
        return self._on_all_nodes(self.row_folds, -1)
