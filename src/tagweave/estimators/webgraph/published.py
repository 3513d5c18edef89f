"""The whole recipe of the paper, on the same solver: its features, its graph and its grid."""

from dataclasses import dataclass, fields, replace
from itertools import product

import numpy as np
import scipy.sparse as sp
from sklearn.decomposition import PCA
from sklearn.utils.extmath import randomized_svd

from tagweave.arrays import Array, Matrix, dense, sample
from tagweave.errors import InputError
from tagweave.estimators.folds import assign_folds
from tagweave.estimators.webgraph.estimator import WebGraphClassifier
from tagweave.estimators.webgraph.features import Features
from tagweave.estimators.webgraph.fitting import fit_web_graph, transfer
from tagweave.estimators.webgraph.graph import WebGraph
from tagweave.estimators.webgraph.model import GraphFit, Options
from tagweave.estimators.webgraph.rewiring import consolidate, nearest_neighbour_graph
from tagweave.estimators.webgraph.task import Setting, Task
from tagweave.estimators.webgraph.verdicts import checked_table
from tagweave.learning.metrics import auc

# The paper gives the grid's shape and not its values. These are in `Setting`'s units, with the likeliest first.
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
        features = Features(columns, centred=True)
        values = np.zeros((features.count, directions.shape[1]), np.float32)
        if values.size:
            features.times(directions, out=values)
        scale = (Features(values).spread or 1) ** -0.5
        return cls(values * np.float32(scale), features.centre, directions * scale)


def _principal_components(pixels: Matrix, count: int) -> _Reduced:
    rows = dense(Features(pixels).rows(sample(pixels.shape[0], _ROWS_FOR_PCA)))
    if min(rows.shape) <= count:
        return _Reduced.of(pixels, np.eye(rows.shape[1]))
    return _Reduced.of(pixels, PCA(count, svd_solver="covariance_eigh").fit(rows).components_.T)


def _latent_semantics(terms: Matrix, positive: Array, count: int) -> _Reduced:
    """LSI fitted on the positive class."""
    rows = sp.csr_array(Features(terms).rows(np.flatnonzero(positive)))
    if not rows.nnz:
        return _Reduced.of(terms, np.zeros((terms.shape[1], 0)))
    _, strengths, directions = randomized_svd(rows, min(count, *rows.shape), random_state=0)
    return _Reduced.of(terms, directions[strengths > 1e-4 * strengths[0]].T)


class PublishedWebGraphClassifier(WebGraphClassifier):
    """Mahajan and Slaney's method as they describe it. `WebGraphClassifier.published(...)` makes one.

    There is no intercept and no degree discount, and each label is fitted on its own.

    Parameters
    ----------
    lambda1, lambda2, gamma : float or None
        Those left at None come from a 5 x 5 x 7 grid, by the AUC on a fifth of the labelled images.
    text_columns : int
        How many of the last columns of `X` are weights of terms, such as TF-IDF. The others are pixel features.
    pixel_components, text_components : int
        The dimensions kept by PCA of the pixels, and by LSI of the positive examples' terms. LSI never sees the
        validation images. `coef_` is mapped back to the columns of `X`.
    consolidate : bool
        Remove pages with no image, one link in and one link out before solving.
    n_neighbors : int or None
        Use this many nearest neighbours of each image in place of `graph`.
    """

    def __init__(
        self,
        *,
        lambda1: float | None = None,
        lambda2: float | None = None,
        gamma: float | None = None,
        text_columns: int = 0,
        pixel_components: int = 500,
        text_components: int = 100,
        consolidate: bool = True,
        n_neighbors: int | None = None,
    ) -> None:
        self.lambda1, self.lambda2, self.gamma = lambda1, lambda2, gamma
        self.text_columns, self.pixel_components, self.text_components = text_columns, pixel_components, text_components
        self.consolidate, self.n_neighbors = consolidate, n_neighbors

    def _options(self) -> Options:
        return Options(
            lambda1=self.lambda1, lambda2=self.lambda2, gamma=self.gamma, degree_power=0, fit_intercept=False
        )

    def _fit(
        self, X: Matrix, y: Array, graph: Matrix | None, page_y: Array | None, prior: Array | None, groups: Array | None
    ) -> GraphFit:
        images, options = X.shape[0], self._options()
        if prior is not None:
            raise InputError("The published method has no prior; use WebGraphClassifier for one.")
        if not 0 <= self.text_columns <= X.shape[1]:
            raise InputError(f"text_columns must be from 0 to the {X.shape[1]} columns of X, not {self.text_columns}.")
        y, split = checked_table(y, images, None, "y"), X.shape[1] - self.text_columns
        pixels, terms = _principal_components(X[:, :split], self.pixel_components), X[:, split:]
        graph, restore = self._graph(X, graph), None
        if page_y is not None:
            page_y = checked_table(page_y, 0 if graph is None else graph.shape[0] - images, y.shape[1], "page_y")
        if self.consolidate and graph is not None:
            judged = None if page_y is None else images + np.flatnonzero(~np.isnan(page_y).all(axis=1))
            simpler = consolidate(graph, images, judged)
            graph, restore = simpler.graph, simpler.restore

        def fit_label(label: int) -> GraphFit:
            truth, pages = y[:, [label]], None if page_y is None else page_y[:, [label]]
            chosen = options
            if options.tunes:
                known = np.flatnonzero(~np.isnan(truth))
                held = known[assign_folds(truth[known], None if groups is None else np.asarray(groups)[known]) == 0]
                shown = truth.copy()
                shown[held] = np.nan
                text = _latent_semantics(terms, shown == 1, self.text_components)
                task = Task(
                    np.c_[pixels.values, text.values], shown, WebGraph(graph, images), pages, None, None, options
                )
                chosen = _best_on_grid(task, held, truth[held])
            text = _latent_semantics(terms, truth == 1, self.text_components)
            fit = fit_web_graph(np.c_[pixels.values, text.values], truth, graph, pages, options=chosen)
            on_pixels, on_text = np.split(fit.coef[0], [pixels.values.shape[1]])
            coef = np.r_[pixels.directions @ on_pixels, text.directions @ on_text][None]
            scores = fit.scores if restore is None else restore @ fit.scores
            return replace(fit, coef=coef, intercept=-coef @ np.r_[pixels.centre, text.centre], scores=scores)

        return _side_by_side([fit_label(label) for label in range(y.shape[1])])

    def _graph(self, X: Matrix, graph: Matrix | None) -> Matrix | None:
        if self.n_neighbors is None:
            return graph
        return nearest_neighbour_graph(X[:, : X.shape[1] - self.text_columns], self.n_neighbors)

    def _transfer(
        self, X: Matrix, graph: Matrix | None, prior: Array | None, y: Array | None, page_y: Array | None
    ) -> Array:
        return transfer(self.result_, X, self._graph(X, graph), prior, y, page_y)


def _best_on_grid(task: Task, held: Array, truth: Array) -> Options:
    options = task.options
    axes = [
        values[:1] if given is not None else values
        for values, given in ((_LAMBDA1, options.lambda1), (_LAMBDA2, options.lambda2), (_GAMMA, options.gamma))
    ]
    grid = [Setting(lambda1, lambda2, gamma, 0, 0) for lambda1, lambda2, gamma in product(*axes)]
    columns = task.columns(np.zeros(len(grid), int), grid)
    parts = np.array_split(np.arange(len(grid)), -(-len(grid) // _SETTINGS_AT_ONCE))
    scores = np.hstack([task.solver.solve(columns.take(part), _GRID_TOLERANCE).scores[held] for part in parts])
    best = int(np.nan_to_num(auc(np.tile(truth, len(grid)), scores)).argmax())
    return replace(options, lambda1=columns.lambda1[best], lambda2=columns.lambda2[best], gamma=columns.gamma[best])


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
