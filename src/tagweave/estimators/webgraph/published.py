"""The whole recipe of the paper, on the same solver: its features, its graph and its grid."""

from dataclasses import dataclass, fields, replace
from itertools import product

import numpy as np
import scipy.sparse as sp
from scipy.stats import rankdata
from sklearn.decomposition import PCA
from sklearn.utils.extmath import randomized_svd

from tagweave.arrays import Array, Matrix, dense, sample
from tagweave.estimators.folds import assign_folds
from tagweave.estimators.webgraph.fitting import GraphFit, fit_web_graph
from tagweave.estimators.webgraph.graph import WebGraph
from tagweave.estimators.webgraph.options import GraphOptions, GraphSetting
from tagweave.estimators.webgraph.rewiring import consolidate
from tagweave.estimators.webgraph.solver.design_matrix import DesignMatrix
from tagweave.estimators.webgraph.task import Task
from tagweave.estimators.webgraph.verdicts import checked_table

# The paper gives the grid's shape and not its values. These are in `GraphSetting`'s units, with the likeliest first.
_LAMBDA1 = 0.3, 3, 0.03, 30, 0.003
_LAMBDA2 = 0.03, 0.3, 0.003, 3, 30
_GAMMA = 3, 30, 0.3, 300, 0.03, 3000, 0.003
_GRID_TOLERANCE = 2e-3
_SETTINGS_AT_ONCE = 64
_ROWS_FOR_PCA = 20_000


@dataclass(frozen=True)
class _Reduced:
    """Some columns of `X` as `values = (columns - centre) @ directions`, with a mean squared length of 1."""

    values: Array
    centre: Array
    directions: Array

    @classmethod
    def of(cls, columns: Matrix, directions: Array) -> "_Reduced":
        features = DesignMatrix(columns, centred=True)
        values = np.zeros((features.count, directions.shape[1]), np.float32)
        if values.size:
            features.times(directions, out=values)
        scale = (DesignMatrix(values).spread or 1) ** -0.5
        return cls(values * np.float32(scale), features.centre, directions * scale)


def _principal_components(pixels: Matrix, count: int) -> _Reduced:
    rows = dense(DesignMatrix(pixels).rows(sample(pixels.shape[0], _ROWS_FOR_PCA)))
    if min(rows.shape) <= count:
        return _Reduced.of(pixels, np.eye(rows.shape[1]))
    return _Reduced.of(pixels, PCA(count, svd_solver="covariance_eigh").fit(rows).components_.T)


def _latent_semantics(terms: Matrix, positive: Array, count: int) -> _Reduced:
    """LSI fitted on the positive class."""
    rows = sp.csr_array(DesignMatrix(terms).rows(np.flatnonzero(positive)))
    if not rows.nnz:
        return _Reduced.of(terms, np.zeros((terms.shape[1], 0)))
    _, strengths, directions = randomized_svd(rows, min(count, *rows.shape), random_state=0)
    return _Reduced.of(terms, directions[strengths > 1e-4 * strengths[0]].T)


def fit_published(
    X: Matrix, y: Array, graph: Matrix | None, page_y: Array | None, groups: Array | None, options: GraphOptions,
    *, text_columns: int, pixel_components: int, text_components: int, consolidated: bool,
) -> GraphFit:  # fmt: skip
    """`PublishedWebGraphClassifier.fit` on plain arrays."""
    images, split = X.shape[0], X.shape[1] - text_columns
    y = checked_table(y, images, None, "y")
    pixels, terms = _principal_components(X[:, :split], pixel_components), X[:, split:]
    if page_y is not None:
        page_y = checked_table(page_y, 0 if graph is None else graph.shape[0] - images, y.shape[1], "page_y")
    restore = None
    if consolidated and graph is not None:
        judged = None if page_y is None else images + np.flatnonzero(~np.isnan(page_y).all(axis=1))
        graph, restore = consolidate(graph, images, judged)

    def fit_label(label: int) -> GraphFit:
        truth, pages = y[:, [label]], None if page_y is None else page_y[:, [label]]
        chosen = options
        if options.tunes:
            known = np.flatnonzero(~np.isnan(truth))
            held = known[assign_folds(truth[known], None if groups is None else np.asarray(groups)[known]) == 0]
            shown = truth.copy()
            shown[held] = np.nan
            text = _latent_semantics(terms, shown == 1, text_components)
            task = Task(np.c_[pixels.values, text.values], shown, WebGraph(graph, images), pages, None, None, options)
            chosen = _best_on_grid(task, held, truth[held, 0])
        text = _latent_semantics(terms, truth == 1, text_components)
        fit = fit_web_graph(np.c_[pixels.values, text.values], truth, graph, pages, options=chosen)
        on_pixels, on_text = np.split(fit.coef[0], [pixels.values.shape[1]])
        coef = np.r_[pixels.directions @ on_pixels, text.directions @ on_text][None]
        scores = fit.scores if restore is None else restore @ fit.scores
        return replace(fit, coef=coef, intercept=-coef @ np.r_[pixels.centre, text.centre], scores=scores)

    return _side_by_side([fit_label(label) for label in range(y.shape[1])])


def _best_on_grid(task: Task, held: Array, truth: Array) -> GraphOptions:
    options = task.options
    axes = [
        values[:1] if given is not None else values
        for values, given in ((_LAMBDA1, options.lambda1), (_LAMBDA2, options.lambda2), (_GAMMA, options.gamma))
    ]
    grid = [GraphSetting(lambda1, lambda2, gamma, 0, 0) for lambda1, lambda2, gamma in product(*axes)]
    problems = task.problems(np.zeros(len(grid), int), grid)
    parts = np.array_split(np.arange(len(grid)), -(-len(grid) // _SETTINGS_AT_ONCE))
    scores = np.hstack([task.solver.solve(problems.take(part), _GRID_TOLERANCE).scores[held] for part in parts])
    best = rankdata(scores, axis=0)[truth == 1].sum(axis=0).argmax()  # The AUC rises with the positives' ranks.
    return replace(options, lambda1=problems.lambda1[best], lambda2=problems.lambda2[best], gamma=problems.gamma[best])


def _side_by_side(fits: list[GraphFit]) -> GraphFit:
    """Fits of one label each, as one fit."""
    rows = np.unique(np.concatenate([fit.rows for fit in fits]))
    unknown = np.full((len(rows), len(fits)), np.nan, np.float32)
    joined = {
        "scores": np.hstack([fit.scores for fit in fits]),
        "alpha": fits[0].alpha,
        "gamma2_ratio": fits[0].gamma2_ratio,
        "rows": rows,
        "row_folds": np.full(len(rows), -1),
        "row_scores": unknown,
        "row_linear_scores": unknown,
    }
    by_label = (field.name for field in fields(GraphFit) if field.name not in joined)
    return GraphFit(**joined, **{name: np.concatenate([getattr(fit, name) for fit in fits]) for name in by_label})
