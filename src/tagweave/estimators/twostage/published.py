"""The method as published: PCA, one linear SVM a label, then a second that also reads the dependent labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.svm import LinearSVC

from tagweave.arrays import Array, Floats, Singles

_MOST_PASSES = 20_000
_SVM_TOLERANCE = 0.1  # LIBLINEAR's own default for this solver.


@dataclass(frozen=True)
class PublishedModel:
    reduction: PCA | None
    first: Floats  # (features + 1, K), the intercept last.
    second: Floats  # (features + K + 1, K): the weights of labels that are not dependent are 0.
    append: str  # "scores" or "decisions": the paper does not say which of the first stage's outputs it passes on.

    @classmethod
    def fit(
        cls,
        X: Array,
        y: Singles,
        dependent: NDArray[np.bool_],
        n_components: int | None,
        C: float,
        append: str,
        seed: int,
    ) -> Self:
        X = X.astype(np.float64, copy=False)
        reduction = None if n_components is None else PCA(min(n_components, *X.shape), random_state=seed).fit(X)
        features = X if reduction is None else reduction.transform(X)
        first = np.column_stack([_fit_svm(features, column, C, seed) for column in y.T])
        widened = _widened(features, first, append)
        second = np.insert(first, [-1] * y.shape[1], 0, axis=0)
        for label in np.flatnonzero(dependent.any(axis=1)):
            used = np.concatenate([np.ones(features.shape[1], bool), dependent[label]])
            second[np.append(used, True), label] = _fit_svm(widened[:, used], y[:, label], C, seed)
        return cls(reduction, first, second, append)

    def logits(self, X: Array) -> Floats:
        """The second SVM's scores. They are not calibrated."""
        features = X if self.reduction is None else self.reduction.transform(X.astype(np.float64, copy=False))
        return _affine(_widened(features, self.first, self.append), self.second)


def _widened(features: Floats, first: Floats, append: str) -> Floats:
    scores = _affine(features, first)
    return np.hstack([features, np.sign(scores) if append == "decisions" else scores])


def _affine(features: Array, weights: Floats) -> Floats:
    return np.asarray(features @ weights[:-1] + weights[-1])


def _fit_svm(features: Floats, truth: Singles, C: float, seed: int) -> Floats:
    known = ~np.isnan(truth)
    if len(np.unique(truth[known])) < 2:
        return np.append(np.zeros(features.shape[1]), 1.0 if (truth == 1).any() else -1.0)
    # LIBLINEAR penalises the intercept and LIBSVM does not. Centred features and a long constant make up for that.
    features = features[known]
    centre = features.mean(axis=0)
    features -= centre
    length = max(float(np.sqrt(np.mean(features**2) * features.shape[1])), 1.0)
    svm = LinearSVC(
        C=C, loss="hinge", tol=_SVM_TOLERANCE, intercept_scaling=length, max_iter=_MOST_PASSES, random_state=seed
    ).fit(features, truth[known])
    return np.append(svm.coef_[0], svm.intercept_[0] - svm.coef_[0] @ centre)
