"""Fit the model, and carry it to another graph. Needs no scikit-learn."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tagweave import progress
from tagweave.arrays import Array, Matrix
from tagweave.errors import InputError
from tagweave.estimators.threads import own_threads
from tagweave.estimators.webgraph.features import Features
from tagweave.estimators.webgraph.graph import WebGraph
from tagweave.estimators.webgraph.model import GraphFit, GraphModel, Options
from tagweave.estimators.webgraph.prior import Prior
from tagweave.estimators.webgraph.problem import Columns, Solution
from tagweave.estimators.webgraph.task import Setting, Task
from tagweave.estimators.webgraph.tuning import default_setting, tune
from tagweave.estimators.webgraph.verdicts import Verdicts, checked_table

_GROWTH_BEFORE_TUNING_AGAIN = 0.25


class _Tuning(NamedTuple):
    """The settings, and the cross-validation behind them, as `GraphFit` keeps them."""

    settings: list[Setting]
    counts: Array
    folds: Array
    scores: Array
    linear: Array


@own_threads()
def fit_web_graph(
    X: Matrix, y: Array, graph: Matrix | None = None, page_y: Array | None = None, prior: Array | None = None,
    groups: Array | None = None, options: Options | None = None, previous: GraphFit | None = None,
) -> GraphFit:  # fmt: skip
    """`WebGraphClassifier.fit` on plain arrays, with `y` (n, K) of 1, 0 or NaN.

    `previous`, a fit to the same images and labels, is the starting point. Its settings are kept until some label's
    positives or negatives have changed in number by a quarter. A fit of another shape is ignored.
    """
    task = Task(X, y, WebGraph(graph, X.shape[0]), page_y, prior, groups, options or Options())
    verdicts, shape = task.verdicts, (task.web.nodes, task.labels, X.shape[1])
    if previous is not None and (len(previous.scores), *previous.coef.shape) != shape:
        previous = None
    with progress.task("Learning", unit="problems") as task.advance:
        carried = task.options.tunes and previous is not None and _still_tuned(previous, verdicts)
        tuning = _carry_over(task, previous) if carried and previous else _tune_afresh(task)
        labels = np.arange(task.labels)
        columns, blends = task.columns(labels, tuning.settings), task.blends(labels, tuning.settings)
        solution = _solve(task, columns, previous)
    level = np.float32(not carried) * solution.intercept.astype(np.float32)  # Fresh held-out scores lack it.
    return GraphFit(
        coef=solution.coef.T.copy(),
        intercept=solution.intercept - task.features.centre @ solution.coef,
        lambda1=columns.lambda1,
        lambda2=columns.lambda2,
        gamma=columns.gamma,
        degree_power=columns.degree_power,
        prior_blend=blends,
        verdict_weight=verdicts.unit,
        gamma_unit=task.gamma_units(columns.degree_power) if task.options.gamma is None else np.zeros(task.labels),
        alpha=np.array([task.options.alpha]),
        gamma2_ratio=np.array([task.options.gamma2_ratio]),
        scores=_final_scores(solution.scores, solution.intercept, task.prior, blends, verdicts.rows),
        steps=solution.steps,
        rows=verdicts.rows,
        row_folds=tuning.folds,
        row_scores=tuning.scores + level,
        row_linear_scores=tuning.linear + level,
        settings=np.array(tuning.settings),
        tuned_on=tuning.counts,
    )


def _tune_afresh(task: Task) -> _Tuning:
    verdicts, labels = task.verdicts, np.arange(task.labels)
    settings, taught = [default_setting(task)] * task.labels, np.flatnonzero(verdicts.signs.any(axis=0))
    if not (task.options.tunes and len(taught)):
        unknown = np.full(verdicts.signs.shape, np.nan, np.float32)
        return _Tuning(settings, verdicts.counts, np.full(len(unknown), -1), unknown, unknown)
    chosen, held_out = tune(task, taught)
    for label, setting in zip(taught, chosen, strict=True):
        settings[label] = setting
    scores = task.prior.at(verdicts.rows, labels, task.blends(labels, settings)).astype(np.float32)
    linear = np.zeros_like(scores)
    scores[:, taught], linear[:, taught] = held_out.scores, held_out.linear
    return _Tuning(settings, verdicts.counts, task.folds, scores, linear)


def _still_tuned(previous: GraphFit, verdicts: Verdicts) -> bool:
    changes = np.abs(verdicts.counts - previous.tuned_on)
    return bool((previous.row_folds >= 0).any() and (changes <= _GROWTH_BEFORE_TUNING_AGAIN * previous.tuned_on).all())


def _carry_over(task: Task, previous: GraphFit) -> _Tuning:
    """A new example's score from before it was labelled is a held-out score, so no fold need be solved again."""
    rows = task.verdicts.rows
    scores, linear = previous.scores[rows], np.full(task.verdicts.signs.shape, np.nan, np.float32)
    images = rows[rows < task.web.images]
    linear[: len(images)] = task.features.rows(images) @ previous.coef.T.astype(np.float32) + previous.intercept
    folds = rows % task.options.cv
    _, now, before = np.intersect1d(rows, previous.rows, return_indices=True)
    scores[now], linear[now] = previous.row_scores[before], previous.row_linear_scores[before]
    folds[now] = previous.row_folds[before]
    settings = [Setting(*row) for row in previous.settings.tolist()]
    return _Tuning(settings, previous.tuned_on, folds, scores, linear)


def _solve(task: Task, columns: Columns, previous: GraphFit | None) -> Solution:
    if not len(task.verdicts.rows):
        return Solution.zeros(task.features.dimensions, task.web.nodes, task.labels)
    start = None
    if previous is not None:
        intercept = previous.intercept + previous.coef @ task.features.centre
        scores = previous.scores - intercept.astype(np.float32)
        task.prior.add_to(scores, previous.prior_blend, sign=-1)
        start = Solution(previous.coef.T, intercept * columns.has_intercept, scores, previous.steps)
    solution = task.solver.solve(columns, task.options.tol, start=start)
    task.solver.release(solution, columns, task.verdicts.weak)
    task.advance(task.labels)
    return solution


def _final_scores(scores: Array, intercept: Array, prior: Prior, blends: Array, labelled: Array) -> Array:
    if intercept.any() or prior.values is not None:
        scores += intercept.astype(np.float32)
        prior.add_to(scores, blends)
        scores[prior.web.adrift(labelled)] = 0
    return scores


@own_threads()
def transfer(
    model: GraphModel, X: Matrix, graph: Matrix | None = None, prior: Array | None = None,
    y: Array | None = None, page_y: Array | None = None,
) -> Array:  # fmt: skip
    """(N, K) scores of other images and their pages: `w` is kept, and the slack is solved on their own graph."""
    if X.shape[1] != model.coef.shape[1]:
        raise InputError(f"X has {X.shape[1]} features, and the model was fitted on {model.coef.shape[1]}.")
    linear = np.empty((X.shape[0], len(model.coef)), np.float32)
    Features(X).times(model.coef.T, out=linear)
    linear += model.intercept.astype(np.float32)
    images, labels = linear.shape
    options = Options(alpha=model.alpha.item(), gamma2_ratio=model.gamma2_ratio.item())
    web = WebGraph(graph, images)
    offset = Prior(prior, web, labels)
    y = np.broadcast_to(np.float32(np.nan), linear.shape) if y is None else checked_table(y, images, labels, "y")
    verdicts = Verdicts.read(y, page_y, web.nodes - images, weak_negatives=False)
    level = linear.mean(axis=0, dtype=float) if images else np.zeros(labels)
    anchor = linear - level.astype(np.float32)
    if not len(verdicts.rows) and not (web.matrix.nnz and linear.any()):
        return _final_scores(np.r_[anchor, web.page_means(anchor)], level, offset, model.prior_blend, verdicts.rows)

    from tagweave.estimators.webgraph.solver import Solver

    every = np.arange(labels)
    columns = Columns(
        verdicts.signs.astype(float), verdicts.weights(every) * model.verdict_weight,
        offset.at(verdicts.rows, every, model.prior_blend) + level,
        model.lambda1, model.lambda2, model.gamma, model.degree_power, np.zeros(labels, bool),
    )  # fmt: skip
    if (scaled := model.gamma_unit > 0).any():
        units = np.array([web.gamma_unit(power) for power in model.degree_power.tolist()])
        columns = replace(
            columns, gamma=model.gamma * np.divide(units, model.gamma_unit, np.ones(labels), where=scaled)
        )
    scores = Solver(Features(anchor[:, :0]), web, verdicts.rows, options).spread(columns, anchor, options.tol)
    return _final_scores(scores, level, offset, model.prior_blend, verdicts.rows)
