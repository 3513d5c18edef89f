"""Chooses each label's setting by cross-validation.

A few examples cannot tell settings apart, so the labels search together, from a default that is good on most sites,
and move only on clear evidence. One search runs with the graph and one without. Each label then takes one of the two.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tagweave.learning.logistic import fit_platt, log_loss, sigmoid, softened
from tagweave.learning.webgraph.arrays import Array
from tagweave.learning.webgraph.features import dense, sample
from tagweave.learning.webgraph.task import Setting, Task

WITH_GRAPH = Setting(lambda1=0.3, lambda2=0.03, gamma=3.0, degree_power=0.5, blend=1.0)
WITHOUT_GRAPH = Setting(lambda1=1.0, lambda2=100.0, gamma=0.0, degree_power=0.5, blend=1.0)

_TOLERANCE = 2e-3  # Enough to rank settings.
_CELLS_AT_ONCE = 1 << 22
_MOST_MOVES = 4
_LEAST_GAIN = 1.5  # Nats of held-out likelihood that a move must gain.
_SEARCH_WORK = 4e8


class HeldOut(NamedTuple):
    """The labelled nodes' scores with their fold hidden, (L, C). Both lack the intercept, which each fold skews."""

    scores: Array
    linear: Array
    coef: Array  # (folds, d, C)


def hold_out(task: Task, labels: Array, settings: Sequence[Setting]) -> HeldOut:
    rows, folds = task.verdicts.rows, np.unique(task.folds)
    scores, linear = (np.full((len(rows), len(labels)), np.nan, np.float32) for _ in range(2))
    coef = np.zeros((task.options.cv, task.features.dimensions, len(labels)), np.float32)
    images = rows[rows < task.web.images]
    labelled = task.features.rows(images)
    step = max(_CELLS_AT_ONCE // (len(rows) * len(folds)), 3)
    for start in range(0, len(labels), step):
        part = np.arange(start, min(start + step, len(labels)))
        places = np.repeat(part, len(folds))
        columns = task.columns(
            labels[places], [settings[place] for place in places.tolist()], np.tile(folds, len(part))
        )
        solution = task.solver.solve(columns, _TOLERANCE, everywhere=False)
        own = np.arange(len(part)) * len(folds) + np.searchsorted(folds, task.folds)[:, None]
        scores[:, part] = np.take_along_axis(solution.scores + columns.offsets, own, axis=1)
        products = labelled @ solution.coef.astype(np.float32) - task.features.centre @ solution.coef
        linear[: len(images), part] = np.take_along_axis(products, own[: len(images)], axis=1)
        for place, fold in enumerate(folds):
            coef[fold][:, part] = solution.coef[:, place :: len(folds)]
    return HeldOut(scores, linear, coef)


def losses(task: Task, labels: Array, scores: Array) -> Array:
    """Each column's log loss, in nats, once its scores are scaled and shifted as well as they can be."""
    y = task.verdicts.y[:, labels]
    slopes, offsets = fit_platt(scores, y)
    result = np.zeros(len(labels))
    for column, known in enumerate(~np.isnan(y.T)):
        logits = slopes[column] * scores[known, column] + offsets[column]
        result[column] = log_loss(logits, softened(y[known, column])).sum()
    return result


def tune(task: Task, labels: Array) -> tuple[list[Setting], HeldOut]:
    """The setting of each of `labels`, and the held-out scores at it."""
    options = task.options
    starts = [WITH_GRAPH] * task.may_use_graph + [WITHOUT_GRAPH] * (options.gamma is None or not task.may_use_graph)
    found = [_search(task, _judges(task, labels, start), start) for start in starts]
    held = [hold_out(task, labels, [setting] * len(labels)) for setting in found]
    if len(found) == 1:
        return found * len(labels), held[0]
    linked, unlinked = held
    use = _graph_helps(task, labels, losses(task, labels, unlinked.scores) - losses(task, labels, linked.scores))
    chosen = HeldOut(*(np.where(use, on, off) for on, off in zip(linked, unlinked, strict=True)))
    return [found[0] if on else found[1] for on in use], chosen


def _judges(task: Task, labels: Array, start: Setting) -> Array:
    """The labels that the search listens to: those with most evidence, as many as the size of the task allows."""
    signs = task.verdicts.signs[:, labels]
    evidence = np.minimum((signs > 0).sum(axis=0), (signs < 0).sum(axis=0))
    rows = task.web.nodes if start.gamma else len(signs)
    work = (rows * (task.features.dimensions + 200) + 100 * len(signs) * 10) * task.options.cv
    order = np.argsort(-evidence, kind="stable")[: int(np.clip(_SEARCH_WORK / work, 3, 32))]
    return np.asarray(labels[order[evidence[order] >= 2]])


def _search(task: Task, judges: Array, start: Setting) -> Setting:
    if not len(judges):
        return start
    tried: dict[Setting, float] = {}
    best = start
    for _ in range(_MOST_MOVES):
        new = [setting for setting in dict.fromkeys([best, *_neighbours(task, best)]) if setting not in tried]
        if not new:
            break
        labels = np.tile(judges, len(new))
        scores = hold_out(task, labels, [setting for setting in new for _ in judges]).scores
        tried.update(zip(new, losses(task, labels, scores).reshape(len(new), -1).sum(axis=1), strict=True))
        leader = min(tried, key=tried.__getitem__)
        if tried[leader] > tried[best] - _LEAST_GAIN:
            break
        best = leader
    return best


def _neighbours(task: Task, setting: Setting) -> Iterator[Setting]:
    options = task.options
    for factor in 1 / 4, 4:
        if options.lambda1 is None and task.features.dimensions:
            yield setting._replace(lambda1=setting.lambda1 * factor)
        if setting.gamma and options.lambda2 is None:
            yield setting._replace(lambda2=setting.lambda2 * factor)
        if setting.gamma and options.gamma is None:
            yield setting._replace(gamma=setting.gamma * factor)
    for step in -1, 1:
        if setting.gamma and options.degree_power is None and 0 <= setting.degree_power + step / 4 <= 1:
            yield setting._replace(degree_power=setting.degree_power + step / 4)
        if task.may_use_graph and task.prior.present.any() and 0 <= setting.blend + step <= 2:
            yield setting._replace(blend=setting.blend + step)


def _graph_helps(task: Task, labels: Array, gains: Array) -> Array:
    """Weigh each label's own gain from the graph, in nats, against the share of the other labels that gain."""
    features = task.features
    columns = dense(features.matrix[:, sample(features.dimensions, 15)])
    correlation, chance = task.neighbourhood.agreement(columns[:, np.ptp(columns, axis=0) > 0])
    agrees = not len(correlation) or np.median(correlation) > min(chance, 0.3 - chance)
    expected = share = 0.8 if agrees else 0.2
    for _ in range(50):
        chances = sigmoid(gains + np.log(share / (1 - share)))
        share = (chances.sum() + expected) / (len(labels) + 1)
    on_pages = task.verdicts.signs[task.verdicts.rows >= task.web.images][:, labels].any(axis=0)
    return np.asarray((chances > 0.5) | on_pages)  # Without the graph, a page's verdict would reach no image.
