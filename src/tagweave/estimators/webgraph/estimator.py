"""The scikit-learn face of the web-graph model, with our defaults and as published."""

import warnings
from dataclasses import fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tagweave.arrays import Array, Matrix, dense, is_missing
from tagweave.errors import InputError
from tagweave.estimators.webgraph.fitting import GraphFit, fit_web_graph
from tagweave.estimators.webgraph.options import GraphOptions
from tagweave.estimators.webgraph.published import fit_published
from tagweave.estimators.webgraph.rewiring import nearest_neighbour_graph
from tagweave.estimators.webgraph.transfer import transfer
from tagweave.estimators.webgraph.tuning.boundary import boundary_shifts


class WebGraphClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Scores images and pages from the images' features, a few verdicts, and the links between them.

    An image scores `s = prior + w.x + b + z` and a page `s = z`. The fit minimises a squared hinge on the verdicts,
    plus penalties on `w`, on the images' slack `z`, on score differences along edges, and on the gap between a page
    and its best image (Mahajan and Slaney, "Image Classification Using The Web Graph", ACM Multimedia 2010).

    Parameters
    ----------
    lambda1, lambda2, gamma : float or None
        The weights of `|w|^2`, of the slack and of the edges, against a loss that is a mean. None is tuned by
        cross-validation with whole pages held out.
    degree_power : float or None
        Each edge is divided by `(out_i in_j) ** degree_power`, so that menus count less. None is tuned.
    alpha : float
        The weight of an edge that leads down in score, against 1 for one that leads up.
    gamma2_ratio : float
        The weight of the page-maximum term, as a share of `gamma`.
    fit_intercept : bool
        With all of the above given, `degree_power=0` and `fit_intercept=False` is the objective as published.
    cv : int
        The number of folds.
    tol : float
        Stop once a step gains less than this share of the objective.
    max_iter : int
        The most steps; each makes two passes over `X`.
    warm_start : bool
        Start from the last fit, and keep its tuning until a label's examples have changed in number by a quarter.

    Attributes
    ----------
    scores_ : (N,) or (N, K)
        The raw score of every node; above 0 is "yes". A tuned fit with a graph is shifted so that this holds on
        held-out examples.
    coef_, intercept_ : (d,) and float, or (K, d) and (K,)
    lambda1_, lambda2_, gamma_, degree_power_ : float or (K,)
        The values used.
    held_out_scores_, folds_ : (n,) or (n, K), and (n,)
        The labelled images' scores with their fold hidden, and the folds. NaN and -1 elsewhere, or without tuning.
    result_ : GraphFit
        The fit as plain arrays, before the boundary is moved. Set it, with `warm_start=True`, to start from it.

    Examples
    --------
    >>> import numpy as np, scipy.sparse as sp
    >>> shows = sp.coo_array(([2, 2, 2, 2], ([4, 4, 5, 5], [0, 1, 2, 3])), shape=(6, 6))  # two pages, two images each
    >>> model = WebGraphClassifier().fit(np.zeros((4, 1)), [1, np.nan, 0, np.nan], graph=shows)
    >>> (model.scores_ > 0).tolist()
    [True, True, False, False, True, False]
    """

    def __init__(
        self,
        *,
        lambda1: float | None = None,
        lambda2: float | None = None,
        gamma: float | None = None,
        degree_power: float | None = None,
        alpha: float = GraphOptions.alpha,
        gamma2_ratio: float = GraphOptions.gamma2_ratio,
        fit_intercept: bool = GraphOptions.fit_intercept,
        cv: int = GraphOptions.cv,
        tol: float = GraphOptions.tol,
        max_iter: int = GraphOptions.max_iter,
        warm_start: bool = False,
    ) -> None:
        self.lambda1, self.lambda2, self.gamma, self.degree_power = lambda1, lambda2, gamma, degree_power
        self.alpha, self.gamma2_ratio, self.fit_intercept = alpha, gamma2_ratio, fit_intercept
        self.cv, self.tol, self.max_iter, self.warm_start = cv, tol, max_iter, warm_start

    @staticmethod
    def published(**parameters: Any) -> "WebGraphClassifier":
        """The paper's own recipe: see `PublishedWebGraphClassifier` for its parameters."""
        return PublishedWebGraphClassifier(**parameters)

    def fit(
        self, X: Matrix, y: ArrayLike, graph: Matrix | None = None, page_y: ArrayLike | None = None,
        prior: Array | None = None, groups: Array | None = None,
    ) -> Self:  # fmt: skip
        """Learn from the images `X` (n, d), which may be sparse or memory-mapped.

        `y` is (n,) or (n, K) of 1, 0, or NaN for unknown; or (n,) class labels of any kind. `graph` is N x N, of
        directed edge weights; its first n nodes are the images and the rest are pages. `page_y` is like `y`, for the
        N - n pages. `prior`, shaped like the images' scores, is a fixed offset. Images with the same number in
        `groups` (n,), such as near-duplicates, share a fold.
        """
        X = self._checked(X, reset=True)
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        y, page_y = dense(y), None if page_y is None else dense(page_y)
        if y.shape[1:] == (1,) and not np.isin(y[~is_missing(y)], [0, 1]).all():  # Class labels, as a column.
            y, page_y = y.ravel(), None if page_y is None else page_y.ravel()
        self._learn_classes(y, page_y)
        table, self._images = self._table(y), X.shape[0]
        self._keep(self._fit(X, table, graph, self._table(page_y), prior, groups), table, prior)
        self._warn(table, self._table(page_y), prior)
        return self

    def decision_function(
        self, X: Matrix, graph: Matrix | None = None, prior: Array | None = None,
        y: ArrayLike | None = None, page_y: ArrayLike | None = None,
    ) -> Array:  # fmt: skip
        """Raw scores of new images: `w` is kept, and the slack is solved on `graph`, with any verdicts given.

        With a graph, the result has a row for each of its nodes, like `scores_`.
        """
        check_is_fitted(self, "result_")
        X = self._checked(X, reset=False)
        scores = transfer(self.result_, X, self._graph(X, graph), prior, self._table(y), self._table(page_y))
        return self._shaped(_shifted(scores, self._linear_shifts if y is None and page_y is None else self._shifts))

    def predict(self, X: Matrix, graph: Matrix | None = None, prior: Array | None = None) -> Array:
        """The class of each image, or with (n, K) labels a 1 or 0 for each."""
        X = X if hasattr(X, "shape") else np.asarray(X)
        scores = self.decision_function(X, graph, prior)[: X.shape[0]]
        if self._multilabel:
            return (scores > 0).astype(int)
        return np.asarray(self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)])

    @property
    def held_out_scores_(self) -> Array:
        return self._shaped(self._on_all_images(self.result_.row_scores, np.nan) + self._shifts)

    @property
    def folds_(self) -> Array:
        return self._on_all_images(self.result_.row_folds, -1)

    def _on_all_images(self, of_rows: Array, elsewhere: float) -> Array:
        result = np.full((len(self.result_.scores), *of_rows.shape[1:]), elsewhere, of_rows.dtype)
        result[self.result_.rows] = of_rows
        return result[: self._images]

    def _options(self) -> GraphOptions:
        return GraphOptions(**{field.name: getattr(self, field.name) for field in fields(GraphOptions)})

    def _fit(
        self, X: Matrix, y: Array, graph: Matrix | None, page_y: Array | None, prior: Array | None, groups: Array | None
    ) -> GraphFit:
        previous = getattr(self, "result_", None) if self.warm_start else None
        return fit_web_graph(X, y, graph, page_y, prior, groups, self._options(), previous)

    def _graph(self, X: Matrix, graph: Matrix | None) -> Matrix | None:
        return graph

    def _checked(self, X: Matrix, reset: bool) -> Matrix:
        # The solver finds NaN during its own passes, which saves one.
        floats = np.float32, np.float64, np.float16
        graph_only = getattr(X, "shape", ())[1:] == (0,) and (self.gamma or not reset)
        checks = {"accept_sparse": "csr", "dtype": floats, "ensure_all_finite": False}
        return validate_data(self, X, reset=reset, ensure_min_features=0 if graph_only else 1, **checks)

    def _learn_classes(self, y: Array, page_y: Array | None) -> None:
        self._multilabel = y.ndim != 1
        if self._multilabel:
            self.classes_ = np.arange(y.shape[-1] if y.ndim else 0)
            return
        known = np.concatenate([part[~is_missing(part)] for part in (y, page_y) if part is not None])
        if known.dtype.kind in "fiub" and ((known == 0) | (known == 1)).all():
            self.classes_ = np.array([0, 1], known.dtype)
            return
        check_classification_targets(known)
        self.classes_ = np.unique(known)
        if len(self.classes_) < 2:
            raise InputError(f"y has only 1 class, {self.classes_[0]}. For positive examples alone, use 1 and NaN.")

    def _table(self, y: ArrayLike | None) -> Any:
        """(rows, K) of 1, 0 or NaN."""
        if y is None:
            return None
        y = dense(y)
        if self._multilabel:
            return y
        classes = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        return np.where(is_missing(y)[:, None], np.float32(np.nan), y[:, None] == classes)

    def _shaped(self, values: Array) -> Array:
        return values if self._multilabel or len(self.classes_) > 2 else values[..., 0][()]

    def _keep(self, result: GraphFit, y: Array, prior: Array | None) -> None:
        self.result_, images = result, result.rows[result.rows < len(y)]
        # Only smoothing moves the boundary, and only a model with an intercept may move it back.
        known = np.where((result.gamma > 0) & self._options().fit_intercept, y[images], np.nan)
        offsets = 0 if prior is None else np.asarray(prior).reshape(y.shape)[images]
        self._shifts = boundary_shifts(result.row_scores[: len(images)], known)
        self._linear_shifts = boundary_shifts(result.row_linear_scores[: len(images)] + offsets, known)
        self.scores_, self.coef_ = self._shaped(_shifted(result.scores, self._shifts)), self._shaped(result.coef.T).T
        self.intercept_ = self._shaped(result.intercept + self._linear_shifts)
        for name in "lambda1", "lambda2", "gamma", "degree_power":
            setattr(self, f"{name}_", self._shaped(getattr(result, name)))
        self.n_iter_ = int(result.steps.max())

    def _warn(self, y: Array, page_y: Array | None, prior: Array | None) -> None:
        rows = self.result_.rows
        lacking = ~(y[rows[rows < len(y)]] == 1).any(axis=0)
        if page_y is not None:
            lacking &= ~(page_y == 1).any(axis=0)
        if prior is not None:
            lacking &= np.ptp(prior, axis=0) == 0
        if lacking.any():
            columns = ", ".join(map(str, np.flatnonzero(lacking)))
            warnings.warn(f"No positive example in column {columns} of y, so its scores rank nothing.", stacklevel=3)
        if self.n_iter_ >= self._options().max_iter:
            warnings.warn(f"The solver stopped after {self.n_iter_} steps; raise max_iter.", ConvergenceWarning, 3)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.classifier_tags.multi_label = tags.target_tags.multi_output = True
        return tags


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

    def _options(self) -> GraphOptions:
        return GraphOptions(
            lambda1=self.lambda1, lambda2=self.lambda2, gamma=self.gamma, degree_power=0, fit_intercept=False
        )

    def _fit(
        self, X: Matrix, y: Array, graph: Matrix | None, page_y: Array | None, prior: Array | None, groups: Array | None
    ) -> GraphFit:
        if prior is not None:
            raise InputError("The published method has no prior; use WebGraphClassifier for one.")
        if not 0 <= self.text_columns <= X.shape[1]:
            raise InputError(f"text_columns must be from 0 to the {X.shape[1]} columns of X, not {self.text_columns}.")
        return fit_published(
            X, y, self._graph(X, graph), page_y, groups, self._options(),
            text_columns=self.text_columns, pixel_components=self.pixel_components,
            text_components=self.text_components, consolidated=self.consolidate,
        )  # fmt: skip

    def _graph(self, X: Matrix, graph: Matrix | None) -> Matrix | None:
        if self.n_neighbors is None:
            return graph
        return nearest_neighbour_graph(X[:, : X.shape[1] - self.text_columns], self.n_neighbors)


def _shifted(scores: Array, shifts: Array) -> Array:
    """A score of exactly 0 is a page that nothing decides, and stays."""
    return np.add(scores, shifts, out=np.zeros_like(scores), where=scores != 0) if shifts.any() else scores
