"""Chooses each label's setting by cross-validation.

A few examples cannot tell settings apart, so the labels search together, from a default that is good on most sites,
and move only on clear evidence. One search runs with the graph and one without. Each label then takes one of the two.
"""

from collections.abc import Iterator

import numpy as np

from tagweave.arrays import Array, dense, sample
from tagweave.estimators.logistic import sigmoid
from tagweave.estimators.webgraph.held_out import HeldOut, evidence, hold_out, losses
from tagweave.estimators.webgraph.neighbourhood import neighbour_correlation
from tagweave.estimators.webgraph.task import Setting, Task

_THROUGH_PAGES = Setting(lambda1=0.3, lambda2=0.03, gamma=3.0, degree_power=0.5, blend=1.0)
# Where images link to each other, a neighbour is one edge away instead of three, so a verdict must fade sooner.
_BETWEEN_IMAGES = _THROUGH_PAGES._replace(lambda2=0.5)
_WITHOUT_GRAPH = Setting(lambda1=1.0, lambda2=100.0, gamma=0.0, degree_power=0.5, blend=1.0)

_MOST_MOVES = 4
_EVIDENCE_TO_MOVE = 2.0  # Log odds.
_MOST_JUDGES = 16
_ENOUGH_EXAMPLES = 150  # Of the rarer answer: they settle a comparison without other evidence.
_SEARCH_WORK = 400_000_000  # Roughly the cells that one step touches, for one setting.
_TRUST = 0.75  # The chance that the graph helps, before any verdict, where linked images look alike.


def default_setting(task: Task) -> Setting:
    if not task.may_use_graph:
        return _WITHOUT_GRAPH
    between_images = task.web.matrix.indptr[task.web.images] > task.web.matrix.nnz / 2
    return _BETWEEN_IMAGES if between_images else _THROUGH_PAGES


def tune(task: Task, labels: Array) -> tuple[list[Setting], HeldOut]:
    """The setting of each of `labels`, and the held-out scores at it."""
    if not task.may_use_graph or task.options.gamma is not None:
        setting = _search(task, labels, default_setting(task))
        return [setting] * len(labels), hold_out(task, labels, [setting] * len(labels))

    setting, without = (_search(task, labels, start) for start in (default_setting(task), _WITHOUT_GRAPH))
    linked, unlinked = (hold_out(task, labels, [found] * len(labels)) for found in (setting, without))
    use = _graph_helps(task, labels, losses(task, labels, unlinked.scores) - losses(task, labels, linked.scores))
    chosen = HeldOut(*(np.where(use, on, off) for on, off in zip(linked, unlinked, strict=True)))
    return [setting if on else without for on in use], chosen


def _examples(task: Task, labels: Array) -> Array:
    """Each label's number of verdicts with its rarer answer."""
    signs = task.verdicts.signs[:, labels]
    return np.asarray(np.minimum((signs > 0).sum(axis=0), (signs < 0).sum(axis=0)))


def _jury(task: Task, labels: Array, start: Setting) -> tuple[Array, int]:
    """The labels that the search listens to, and in how many folds: as much evidence as the task's size allows."""
    examples, labelled = _examples(task, labels), len(task.verdicts.rows)
    order = np.argsort(-examples, kind="stable")[: min(np.count_nonzero(examples >= 2), _MOST_JUDGES)]
    rows = task.web.nodes if start.gamma else labelled
    columns = _SEARCH_WORK // (rows * (task.features.dimensions + 200) + 1000 * labelled)
    # The labels with most examples come first. Once they have brought enough, work is a reason to stop.
    needed = np.searchsorted(np.cumsum(examples[order]), _ENOUGH_EXAMPLES) + 1
    judges = order[: max(columns // task.options.cv, min(needed, 3))]
    folds = np.ceil(task.options.cv * _ENOUGH_EXAMPLES / max(examples[judges].sum(), 1))
    return labels[judges], int(max(folds, columns // max(len(judges), 1)))


def _search(task: Task, labels: Array, start: Setting) -> Setting:
    judges, folds = _jury(task, labels, start)
    tried: dict[Setting, Array] = {}  # The loss on each labelled node.
    best = start
    for _ in range(_MOST_MOVES if len(judges) else 0):
        new = [setting for setting in [best, *_neighbours(task, best)] if setting not in tried]
        if new in ([], [best]):
            break
        labels = np.tile(judges, len(new))
        scores = hold_out(task, labels, [setting for setting in new for _ in judges], folds).scores
        tried.update(zip(new, losses(task, labels, scores).T.reshape(len(new), len(judges), -1).sum(1), strict=True))
        better = [setting for setting, loss in tried.items() if evidence(tried[best] - loss) >= _EVIDENCE_TO_MOVE]
        if not better:
            break
        best = min(better, key=lambda setting: tried[setting].sum())
    return best


def _neighbours(task: Task, setting: Setting) -> Iterator[Setting]:
    options = task.options
    for factor in 1 / 4, 4:
        if options.lambda1 is None and task.features.spread:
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


def _graph_helps(task: Task, labels: Array, savings: Array) -> Array:
    """Weigh the loss that the graph saves each label, (L, K), against the share of all labels that it helps."""
    signs = task.verdicts.signs[:, labels]
    if signs.all() and ((signs > 0).sum(axis=1) == 1).all():
        savings = savings.sum(axis=1, keepdims=True)  # Classes that exclude each other are one question.
    support = evidence(savings)
    alike = _examples(task, labels).min() >= _ENOUGH_EXAMPLES or _linked_images_look_alike(task)
    expected = share = _TRUST if alike else 1 - _TRUST
    for _ in range(50 if len(support) > 1 else 1):
        chances = sigmoid(support + np.log(share / (1 - share)))
        share = (chances.sum() + 2 * expected) / (len(support) + 2)
    on_pages = signs[task.verdicts.rows >= task.web.images].any(axis=0)
    return np.asarray((chances > 0.5) | on_pages)  # Without the graph, a page's verdict would reach no image.


def _linked_images_look_alike(task: Task) -> bool:
    """False only if there are images enough to show that they do not."""
    columns = dense(task.features.matrix[:, sample(task.features.dimensions, 31)])
    correlation, chance = neighbour_correlation(task.web, columns[:, np.ptp(columns, axis=0) > 0])
    return not len(correlation) or bool(np.median(correlation) > min(chance / 2.5, 0.25 - chance / 2.5))
