"""Chooses each label's setting by cross-validation.

A few examples cannot tell settings apart, so the labels search together, from a default that is good on most sites,
and move only on clear evidence. One search runs with the graph and one without. Each label then takes one of the two.
"""

from collections.abc import Iterator

import numpy as np

from tagweave.arrays import Array, dense, sample
from tagweave.estimators.logistic import sigmoid
from tagweave.estimators.webgraph.neighbourhood import neighbour_correlation
from tagweave.estimators.webgraph.options import GraphSetting
from tagweave.estimators.webgraph.task import WITHOUT_GRAPH, Task
from tagweave.estimators.webgraph.tuning.held_out import HeldOut, hold_out, log_odds_of_gain, losses

_MOST_MOVES = 4
_LOG_ODDS_TO_MOVE = 2.0
_MOST_SCORED_LABELS = 16
_ENOUGH_EXAMPLES = 150  # Of the rarer answer: they settle a comparison without other evidence.
_SEARCH_WORK = 400_000_000  # Roughly the cells that one step touches, for one setting.
_CHANCE_OF_HELP = 0.75  # That the graph helps, before any verdict, where linked images look alike.


def tune(task: Task, labels: Array) -> tuple[list[GraphSetting], HeldOut]:
    """The setting of each of `labels`, and the held-out scores at it."""
    if not task.may_use_graph or task.options.gamma is not None:
        setting = _search(task, labels, task.default_setting)
        return [setting] * len(labels), hold_out(task, labels, [setting] * len(labels))

    setting, without = (_search(task, labels, start) for start in (task.default_setting, WITHOUT_GRAPH))
    linked, unlinked = (hold_out(task, labels, [found] * len(labels)) for found in (setting, without))
    use = _graph_helps(task, labels, losses(task, labels, unlinked.scores) - losses(task, labels, linked.scores))
    chosen = HeldOut(*(np.where(use, on, off) for on, off in zip(linked, unlinked, strict=True)))
    return [setting if on else without for on in use], chosen


def _examples(task: Task, labels: Array) -> Array:
    """Each label's number of verdicts with its rarer answer."""
    signs = task.verdicts.signs[:, labels]
    return np.asarray(np.minimum((signs > 0).sum(axis=0), (signs < 0).sum(axis=0)))


def _search_budget(task: Task, labels: Array, start: GraphSetting) -> tuple[Array, int]:
    """The labels that the search is scored on, and in how many folds: as much evidence as the task's size allows."""
    examples, labelled = _examples(task, labels), len(task.verdicts.rows)
    order = np.argsort(-examples, kind="stable")[: min(np.count_nonzero(examples >= 2), _MOST_SCORED_LABELS)]
    rows = task.graph.nodes if start.gamma else labelled
    problems = _SEARCH_WORK // (rows * (task.features.dimensions + 200) + 1000 * labelled)
    # The labels with most examples come first. Once they have brought enough, work is a reason to stop.
    needed = np.searchsorted(np.cumsum(examples[order]), _ENOUGH_EXAMPLES) + 1
    scored = order[: max(problems // task.options.cv, min(needed, 3))]
    folds = np.ceil(task.options.cv * _ENOUGH_EXAMPLES / max(examples[scored].sum(), 1))
    return labels[scored], int(max(folds, problems // max(len(scored), 1)))


def _search(task: Task, labels: Array, start: GraphSetting) -> GraphSetting:
    scored, folds = _search_budget(task, labels, start)
    tried: dict[GraphSetting, Array] = {}  # The loss on each labelled node.
    best = start
    for _ in range(_MOST_MOVES if len(scored) else 0):
        new = [setting for setting in [best, *_nearby_settings(task, best)] if setting not in tried]
        if new in ([], [best]):
            break
        labels = np.tile(scored, len(new))
        scores = hold_out(task, labels, [setting for setting in new for _ in scored], folds).scores
        tried.update(zip(new, losses(task, labels, scores).T.reshape(len(new), len(scored), -1).sum(1), strict=True))
        better = [
            setting for setting, loss in tried.items() if log_odds_of_gain(tried[best] - loss) >= _LOG_ODDS_TO_MOVE
        ]
        if not better:
            break
        best = min(better, key=lambda setting: tried[setting].sum())
    return best


def _nearby_settings(task: Task, setting: GraphSetting) -> Iterator[GraphSetting]:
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
    support = log_odds_of_gain(savings)
    alike = _examples(task, labels).min() >= _ENOUGH_EXAMPLES or _linked_images_look_alike(task)
    expected = share = _CHANCE_OF_HELP if alike else 1 - _CHANCE_OF_HELP
    for _ in range(50 if len(support) > 1 else 1):
        chances = sigmoid(support + np.log(share / (1 - share)))
        share = (chances.sum() + 2 * expected) / (len(support) + 2)
    on_pages = signs[task.verdicts.rows >= task.graph.images].any(axis=0)
    return np.asarray((chances > 0.5) | on_pages)  # Without the graph, a page's verdict would reach no image.


def _linked_images_look_alike(task: Task) -> bool:
    """False only if there are images enough to show that they do not."""
    columns = dense(task.features.matrix[:, sample(task.features.dimensions, 31)])
    correlation, chance = neighbour_correlation(task.graph, columns[:, np.ptp(columns, axis=0) > 0])
    return not len(correlation) or bool(np.median(correlation) > min(chance / 2.5, 0.25 - chance / 2.5))
