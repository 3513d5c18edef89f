"""Cross-validation: each labelled node's score with its fold hidden, and how two sets of such scores compare."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tagweave.arrays import Array
from tagweave.estimators.logistic import fit_platt, log_loss, softened
from tagweave.estimators.webgraph.options import GraphSetting
from tagweave.estimators.webgraph.task import Task

_TOLERANCE = 2e-3  # Enough to rank settings.
_CELLS_AT_ONCE = 1 << 22


class HeldOut(NamedTuple):
    """The last axis runs over labels. Scores lack the intercept, which hiding a fold skews against that fold."""

    scores: Array  # (L, C)
    linear: Array  # (L, C): `w.x` alone.


def hold_out(task: Task, labels: Array, settings: Sequence[GraphSetting], most_folds: int | None = None) -> HeldOut:
    """The rows of the folds beyond `most_folds` get NaN."""
    rows, folds = task.verdicts.rows, np.unique(task.folds)[:most_folds]
    left_out = ~np.isin(task.folds, folds)
    scores, linear = (np.full((len(rows), len(labels)), np.nan, np.float32) for _ in range(2))
    images = rows[rows < task.graph.images]
    labelled = task.features.rows(images)
    step = max(_CELLS_AT_ONCE // (max(len(rows), task.features.dimensions) * len(folds)), 6)
    for start in range(0, len(labels), step):
        part = np.arange(start, min(start + step, len(labels)))
        places = np.repeat(part, len(folds))
        problems = task.problems(labels[places], [settings[place] for place in places.tolist()])
        problems = problems.hiding(task.folds[:, None] == np.tile(folds, len(part)))
        solution = task.solver.solve(problems, _TOLERANCE, everywhere=False)
        own = np.arange(len(part)) * len(folds) + (np.searchsorted(folds, task.folds) * ~left_out)[:, None]
        scores[:, part] = np.take_along_axis(solution.scores + problems.offsets, own, axis=1)
        products = labelled @ solution.coef.astype(np.float32) - task.features.centre @ solution.coef
        linear[: len(images), part] = np.take_along_axis(products, own[: len(images)], axis=1)
    scores[left_out] = linear[left_out] = np.nan
    return HeldOut(scores, linear)


def losses(task: Task, labels: Array, scores: Array) -> Array:
    """(L, C): each verdict's log loss, in nats, once its column is scaled and shifted as well as it can be."""
    y = np.where(np.isnan(scores), np.nan, task.verdicts.y[:, labels])
    slopes, offsets = fit_platt(scores, y)
    result = np.zeros(y.shape)
    for column, known in enumerate(~np.isnan(y.T)):
        logits = slopes[column] * scores[known, column] + offsets[column]
        result[known, column] = log_loss(logits, softened(y[known, column]))
    return result


def log_odds_of_gain(savings: Array) -> Array:
    """The log odds, for each column, that the loss saved on its rows is no accident.

    A true log-likelihood ratio has a variance of twice its mean. A sum that is noisier counts that much less.
    """
    total, variance = savings.sum(axis=0), savings.var(axis=0) * len(savings)
    return np.asarray(total * np.minimum(2 * np.abs(total) / (variance + 1e-12), 1))
