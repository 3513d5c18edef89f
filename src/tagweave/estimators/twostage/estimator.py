"""`TwoStageClassifier`: the scikit-learn face of both two-stage models."""

from functools import cache
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from tagweave.arrays import Array, Floats, Singles, dense, is_missing, row_blocks
from tagweave.errors import InputError
from tagweave.estimators.logistic import sigmoid
from tagweave.estimators.twostage.calibrated import CalibratedModel
from tagweave.estimators.twostage.dependence import dependent_labels, mutual_information
from tagweave.estimators.twostage.published import PublishedModel
from tagweave.estimators.twostage.ridge import fit_ridge
from tagweave.estimators.twostage.selection import choose_setting

_FEATURE_CHECKS: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32, np.float16]}


class TwoStageClassifier(MultiOutputMixin, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Multi-label classifier: one score a label, then a second stage that also reads the labels it depends on.

    The method is that of Dhurandher and Jain, "An Efficient Multi-Label Image Classification Method for Image
    Annotation", which `TwoStageClassifier.published()` follows to the letter. The defaults improve on it with a
    kernel where validation favours one, a second stage trained on held-out scores, calibrated probabilities, and a
    threshold for each label.

    Parameters
    ----------
    method : {"calibrated", "published"}
    t : float or None
        Labels are dependent when their mutual information exceeds `t` nats. None uses a significance test, and
        infinity turns the second stage off.
    threshold : "f1" or float
        The probability from which `predict` says yes. "f1" picks each label's for its best F1; the published
        method uses the SVM's own boundary instead.
    kernel : {"auto", "linear", "nonlinear"}
        The first stage. "auto" chooses by leave-one-out validation.
    alpha : float or None
        The first stage's ridge penalty. None chooses it by validation.
    max_exact_rows, n_landmarks : int
        Up to `max_exact_rows` the kernel is exact, and takes 4 n**2 bytes. Beyond, it is approximated with
        `n_landmarks` of the rows, in time that is linear in n.
    n_components : int or None
        Published method only: the dimensions that PCA keeps. None skips PCA.
    C : float
        Published method only: the SVMs' cost of an error.
    append : {"scores", "decisions"}
        Published method only: which of the first stage's outputs the second reads. The paper does not say.
    random_state : int, RandomState or None

    Attributes
    ----------
    thresholds_ : (K,) probabilities
    mutual_information_ : (K, K), in nats
    dependencies_ : (K, K) bool; row k marks the labels that are offered to label k's second stage
    first_stage_ : the kernel's sharpness (0 is linear), the penalty and the scaling that validation chose
    held_out_proba_ : (n, K) probabilities of the training rows, each with its own label hidden

    The last two exist for the calibrated method alone.

    Examples
    --------
    >>> from sklearn.datasets import make_multilabel_classification
    >>> X, Y = make_multilabel_classification(300, n_classes=4, random_state=0)
    >>> TwoStageClassifier().fit(X[:200], Y[:200]).predict_proba(X[200:]).shape
    (100, 4)
    """

    def __init__(
        self,
        *,
        method: str = "calibrated",
        t: float | None = None,
        threshold: str | float = "f1",
        kernel: str = "auto",
        alpha: float | None = None,
        max_exact_rows: int = 12_000,
        n_landmarks: int = 4096,
        n_components: int | None = 200,
        C: float = 1.0,
        append: str = "scores",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.method = method
        self.t = t
        self.threshold = threshold
        self.kernel = kernel
        self.alpha = alpha
        self.max_exact_rows = max_exact_rows
        self.n_landmarks = n_landmarks
        self.n_components = n_components
        self.C = C
        self.append = append
        self.random_state = random_state

    @classmethod
    def published(
        cls, t: float | None = 0.002, *, n_components: int | None = 200, C: float = 1.0, append: str = "scores"
    ) -> Self:
        """The paper's method. `t=None` is its first stage alone; with `n_components=None` too, binary relevance."""
        return cls(method="published", t=np.inf if t is None else t, n_components=n_components, C=C, append=append)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to `X` (n, d) and `y` (n, K) of 1, 0, or NaN for unknown. A `y` of shape (n,) holds classes."""
        self._check_parameters()
        if y is None:
            raise ValueError("TwoStageClassifier requires y to be passed, but the target y is None.")
        features = validate_data(self, X, **_FEATURE_CHECKS)
        labels = self._encode(y)
        check_consistent_length(features, labels)
        labelled = ~np.isnan(labels).all(axis=1)
        every_row = features = dense(features)
        if not labelled.all():
            features, labels = features[labelled], labels[labelled]
        self.mutual_information_ = mutual_information(labels)
        self.dependencies_ = dependent_labels(labels) if self.t is None else self.mutual_information_ > self.t
        np.fill_diagonal(self.dependencies_, False)
        random = check_random_state(self.random_state)
        self.model_: CalibratedModel | PublishedModel
        if self.method == "published":
            seed = random.randint(2**31 - 1)
            self.model_ = PublishedModel.fit(
                features, labels, self.dependencies_, self.n_components, self.C, self.append, seed
            )
            self.thresholds_ = np.full(labels.shape[1], 0.5)
        else:
            # On small matrices, NumPy's and SciPy's pools of threads only get in each other's way.
            with _thread_pools().limit(limits=1, user_api="blas"):
                self.first_stage_ = choose_setting(features, labels, self.kernel, self.alpha, random)
            first = fit_ridge(features, labels, self.first_stage_, self.max_exact_rows, self.n_landmarks, random)
            self.held_out_proba_ = np.empty((len(every_row), labels.shape[1]))
            self.model_, self.held_out_proba_[labelled] = CalibratedModel.fit(*first, labels, self.dependencies_)
            self.held_out_proba_[~labelled] = sigmoid(self.model_.logits(every_row[~labelled]))
            self.thresholds_ = self.model_.thresholds.copy()
        if self.threshold != "f1":
            self.thresholds_[:] = self.threshold
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """(n, K): the chance of each label. The published method's are squashed SVM scores, and not calibrated."""
        probabilities = sigmoid(self._logits(X))
        return probabilities if self._multilabel else probabilities / probabilities.sum(axis=1, keepdims=True)

    def decision_function(self, X: ArrayLike) -> Floats:
        """(n, K): log odds above each label's threshold, so that `predict` says yes where they are positive."""
        logits = self._logits(X)
        if self._multilabel:
            return np.asarray(logits - np.log(self.thresholds_ / (1 - self.thresholds_)))
        return logits[:, 1] - logits[:, 0] if logits.shape[1] == 2 else logits

    def predict(self, X: ArrayLike) -> Array:
        """(n, K) of 1 and 0; or, if `y` held classes, the likeliest class of each row."""
        logits = self._logits(X)
        if self._multilabel:
            return np.asarray(sigmoid(logits) >= self.thresholds_, dtype=self._label_type)
        return np.asarray(self.classes_[logits.argmax(axis=1)])

    def _check_parameters(self) -> None:
        def number(value: object, kind: type = Real) -> Any:
            return value if isinstance(value, kind) else np.nan  # NaN fails every comparison.

        rules = {
            "method": (self.method in ("calibrated", "published"), '"calibrated" or "published"'),
            "t": (self.t is None or number(self.t) >= 0, "None, or 0 or more"),
            "threshold": (self.threshold == "f1" or 0 < number(self.threshold) < 1, '"f1", or between 0 and 1'),
            "kernel": (self.kernel in ("auto", "linear", "nonlinear"), '"auto", "linear" or "nonlinear"'),
            "alpha": (self.alpha is None or 0 < number(self.alpha) < np.inf, "None, or a finite number above 0"),
            "max_exact_rows": (number(self.max_exact_rows, Integral) >= 0, "a whole number, 0 or more"),
            "n_landmarks": (number(self.n_landmarks, Integral) > 0, "a whole number above 0"),
            "n_components": (
                self.n_components is None or number(self.n_components, Integral) > 0,
                "None, or a whole number above 0",
            ),
            "C": (0 < number(self.C) < np.inf, "a finite number above 0"),
            "append": (self.append in ("scores", "decisions"), '"scores" or "decisions"'),
        }
        for name, (holds, wanted) in rules.items():
            if not holds:
                raise InputError(f"{name} must be {wanted}, not {getattr(self, name)!r}.")

    def _logits(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "model_")
        features = validate_data(self, X, reset=False, **_FEATURE_CHECKS)
        return np.vstack([self.model_.logits(dense(features[rows])) for rows in row_blocks(*features.shape)])

    def _encode(self, y: Any) -> Singles:
        """`y` as (n, K) of 1, 0 and NaN. Notes how to give predictions back in the same form."""
        given = dense(
            check_array(
                y, accept_sparse=True, dtype=None, ensure_2d=False, ensure_all_finite="allow-nan", input_name="y"
            )
        )
        if given.shape[1:] == (1,) and any(value == value and value not in (0, 1) for value in given[:, 0]):
            given = column_or_1d(given, warn=True)
        self._multilabel = given.ndim == 2
        unknown = is_missing(given)
        if unknown.all():
            raise ValueError("Input y contains NaN only: no label is known.")
        if not self._multilabel:
            check_classification_targets(given[~unknown])
            self.classes_ = np.unique(given[~unknown])
            return np.where(unknown[:, None], np.nan, given[:, None] == self.classes_).astype(np.float32)
        if (wrong := ~(unknown | (given == 0) | (given == 1))).any():
            row, column = np.argwhere(wrong)[0]
            raise ValueError(f"y must hold 1, 0, or NaN for unknown, but y[{row}, {column}] is {given[row, column]}.")
        self.classes_ = np.arange(given.shape[1])
        self._label_type = given.dtype if given.dtype.kind in "biuf" else np.dtype(int)
        return np.where(unknown, np.nan, given == 1).astype(np.float32)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_label = True
        return tags


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()
