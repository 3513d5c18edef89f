"""Fits the model on plain arrays: tune the settings, or keep those of the last fit, and then solve."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from tagweave.arrays import Array, Matrix
from tagweave.estimators.threads import own_threads
from tagweave.estimators.webgraph.graph import WebGraph
from tagweave.estimators.webgraph.options import GraphOptions, GraphSetting
from tagweave.estimators.webgraph.prior import Prior
from tagweave.estimators.webgraph.solver.problems import Problems, Solution
from tagweave.estimators.webgraph.task import Task
from tagweave.estimators.webgraph.tuning.search import tune
from tagweave.estimators.webgraph.verdicts import VerdictTable

_GROWTH_BEFORE_TUNING_AGAIN = 0.25


@dataclass(frozen=True, kw_only=True)
class GraphFit:
    """A fitted model. Arrays have one entry, or row, for each of the K labels, unless their shape is given."""

    coef: Array  # (K, d)
    intercept: Array
    lambda1: Array
    lambda2: Array
    gamma: Array
    degree_power: Array
    prior_blend: Array  # The share of the prior that is replaced by its mean over an image's neighbourhood.
    verdict_weight: Array  # One over the number of verdicts, since the loss is a mean.
    gamma_unit: Array  # From `WebGraph.gamma_units` where gamma was tuned and so scales with the graph; otherwise 0.
    alpha: Array  # (1,)
    gamma2_ratio: Array  # (1,)
    scores: Array  # (N, K) float32, on the graph that it was fitted on.
    steps: Array  # The solver's.
    rows: Array  # (L,) the nodes with a verdict, and those that stood in as weak negatives.
    row_folds: Array  # (L,), -1 if nothing was tuned.
    row_scores: Array  # (L, K) with the row's fold hidden, NaN if nothing was tuned.
    row_linear_scores: Array  # (L, K): `w.x + b` alone, with the row's fold hidden; NaN for a page.
    settings: Array  # (K, 5): the tuned `GraphSetting` of each label, in its own units.
    tuned_on: Array  # (K, 2): each label's numbers of positives and negatives when it was tuned.

    def to_arrays(self) -> dict[str, Array]:
        return {field.name: np.ascontiguousarray(getattr(self, field.name)) for field in fields(self)}


class _Tuning(NamedTuple):
    """The settings, and the cross-validation behind them, as `GraphFit` keeps them."""

    settings: list[GraphSetting]
    counts: Array
    folds: Array
    scores: Array
    linear: Array


@own_threads()
def fit_web_graph(
    X: Matrix, y: Array, graph: Matrix | None = None, page_y: Array | None = None, prior: Array | None = None,
    groups: Array | None = None, options: GraphOptions | None = None, previous: GraphFit | None = None,
) -> GraphFit:  # fmt: skip
    """`WebGraphClassifier.fit` on plain arrays, with `y` (n, K) of 1, 0 or NaN.

    `previous`, a fit to the same images and labels, is the starting point. Its settings are kept until some label's
    positives or negatives have changed in number by a quarter. A fit of another shape is ignored.
    """
    task = Task(X, y, WebGraph(graph, X.shape[0]), page_y, prior, groups, options or GraphOptions())
    verdicts, shape = task.verdicts, (task.graph.nodes, task.labels, X.shape[1])
    if previous is not None and (len(previous.scores), *previous.coef.shape) != shape:
        previous = None
    carried = task.options.tunes and previous is not None and _still_tuned(previous, verdicts)
    tuning = _carry_over(task, previous) if carried and previous else _tune_afresh(task)
    labels = np.arange(task.labels)
    problems, blends = task.problems(labels, tuning.settings), task.blends(labels, tuning.settings)
    solution = _solve(task, problems, previous)
    shift = np.float32(not carried) * solution.intercept.astype(np.float32)  # Fresh held-out scores lack it.
    return GraphFit(
        coef=solution.coef.T.copy(),
        intercept=solution.intercept - task.features.centre @ solution.coef,
        lambda1=problems.lambda1,
        lambda2=problems.lambda2,
        gamma=problems.gamma,
        degree_power=problems.degree_power,
        prior_blend=blends,
        verdict_weight=verdicts.unit,
        gamma_unit=task.graph.gamma_units(problems.degree_power)
        if task.options.gamma is None
        else np.zeros(task.labels),
        alpha=np.array([task.options.alpha]),
        gamma2_ratio=np.array([task.options.gamma2_ratio]),
        scores=finish_scores(solution.scores, solution.intercept, task.prior, blends, verdicts.rows),
        steps=solution.steps,
        rows=verdicts.rows,
        row_folds=tuning.folds,
        row_scores=tuning.scores + shift,
        row_linear_scores=tuning.linear + shift,
        settings=np.array(tuning.settings),
        tuned_on=tuning.counts,
    )


def _tune_afresh(task: Task) -> _Tuning:
    verdicts, labels = task.verdicts, np.arange(task.labels)
    settings, with_verdicts = [task.default_setting] * task.labels, np.flatnonzero(verdicts.signs.any(axis=0))
    if not (task.options.tunes and len(with_verdicts)):
        unknown = np.full(verdicts.signs.shape, np.nan, np.float32)
        return _Tuning(settings, verdicts.counts, np.full(len(unknown), -1), unknown, unknown)
    chosen, held_out = tune(task, with_verdicts)
    for label, setting in zip(with_verdicts, chosen, strict=True):
        settings[label] = setting
    scores = task.prior.at(verdicts.rows, labels, task.blends(labels, settings)).astype(np.float32)
    linear = np.zeros_like(scores)
    scores[:, with_verdicts], linear[:, with_verdicts] = held_out.scores, held_out.linear
    return _Tuning(settings, verdicts.counts, task.folds, scores, linear)


def _still_tuned(previous: GraphFit, verdicts: VerdictTable) -> bool:
    changes = np.abs(verdicts.counts - previous.tuned_on)
    return bool((previous.row_folds >= 0).any() and (changes <= _GROWTH_BEFORE_TUNING_AGAIN * previous.tuned_on).all())


def _carry_over(task: Task, previous: GraphFit) -> _Tuning:
    """A new example's score from before it was labelled is a held-out score, so no fold need be solved again."""
    rows = task.verdicts.rows
    scores, linear = previous.scores[rows], np.full(task.verdicts.signs.shape, np.nan, np.float32)
    images = rows[rows < task.graph.images]
    linear[: len(images)] = task.features.rows(images) @ previous.coef.T.astype(np.float32) + previous.intercept
    folds = rows % task.options.cv
    _, now, before = np.intersect1d(rows, previous.rows, return_indices=True)
    scores[now], linear[now] = previous.row_scores[before], previous.row_linear_scores[before]
    folds[now] = previous.row_folds[before]
    settings = [GraphSetting(*row) for row in previous.settings.tolist()]
    return _Tuning(settings, previous.tuned_on, folds, scores, linear)


def _solve(task: Task, problems: Problems, previous: GraphFit | None) -> Solution:
    if not len(task.verdicts.rows):
        return Solution.zeros(task.features.dimensions, task.graph.nodes, task.labels)
    start = None
    if previous is not None:
        intercept = previous.intercept + previous.coef @ task.features.centre
        scores = previous.scores - intercept.astype(np.float32)
        task.prior.add_to(scores, previous.prior_blend, sign=-1)
        start = Solution(previous.coef.T, intercept * problems.has_intercept, scores, previous.steps)
    solution = task.solver.solve(problems, task.options.tol, start=start)
    task.solver.remove_own_effect(solution, problems, task.verdicts.weak)
    return solution


def finish_scores(scores: Array, intercept: Array, prior: Prior, blends: Array, labelled: Array) -> Array:
    """The solver's `scores` with the intercept and the prior added, in place."""
    if intercept.any() or prior.values is not None:
        scores += intercept.astype(np.float32)
        prior.add_to(scores, blends)
        scores[prior.graph.isolated_pages(labelled)] = 0
    return scores
