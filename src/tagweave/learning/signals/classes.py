"""Labels as Gaussian classes of one covariance, which compete for each image (linear discriminant analysis)."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky

from tagweave.arrays import Array

_SHRINKAGE = 10  # Mean variances added to the covariance: there are few images for so many dimensions.


class Classes(NamedTuple):
    """The last class is the background."""

    weights: Array  # (d, K + 1)
    offset: Array

    @classmethod
    def none(cls, dimensions: int, labels: int) -> "Classes":
        return cls(np.zeros((dimensions, labels + 1), np.float32), np.zeros(labels + 1, np.float32))

    @classmethod
    def around(cls, centre: Array, means: Array, factor: Array, trust: float = 1) -> "Classes":
        """`means` (d, K + 1) are from the `centre`, and `factor` is from `shrunk_factor`."""
        weights = trust * cho_solve((factor, True), means.astype(factor.dtype), check_finite=False)
        return cls(
            weights.astype(np.float32), (-(means * weights).sum(axis=0) / 2 - centre @ weights).astype(np.float32)
        )

    def logits(self, vectors: Array) -> Array:
        return np.asarray(vectors.astype(np.float32, copy=False) @ self.weights + self.offset)


def shrunk_factor(covariance: Array) -> Array:
    """Cholesky's."""
    ridge = _SHRINKAGE * np.trace(covariance) / len(covariance) + np.finfo(np.float32).eps
    return np.asarray(cholesky(covariance + ridge * np.eye(len(covariance), dtype=covariance.dtype), lower=True))


def softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))
