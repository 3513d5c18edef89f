"""A kernel that suits most embeddings, and features that let a linear model use it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from tagweave.arrays import Array, Floats, Singles, row_blocks

DEFAULT_SHARPNESS = 4.0
_SMALLEST_EIGENVALUE = 1e-6  # Of the largest. Below it, float32 holds only noise.


def unit_scale(sample: Array, standardise: bool = False) -> tuple[Floats, Floats]:
    """`centre` and `scale` such that two rows of `(X - centre) * scale` are at a mean squared distance of 1."""
    centre, spread = sample.mean(axis=0, dtype=np.float64), sample.std(axis=0, dtype=np.float64)
    varies = spread > 1e-12 * np.abs(centre)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=varies) if standardise else varies.astype(np.float64)
    return centre, scale / (np.sqrt(2 * np.sum((spread * scale) ** 2)) or 1)


def rational_quadratic(products: Singles, left_norms: Singles, right_norms: Singles, sharpness: float) -> Singles:
    """Turn inner products into `1 / (1 + sharpness * squared distance)`, in place. The norms are squared.

    This is a mixture of Gaussian kernels of every width, so it needs far less tuning than one of them.
    """
    left, right = np.float32(sharpness) * left_norms + 1, np.float32(sharpness) * right_norms
    for start in range(0, len(products), 32):  # All five passes run in the processor's cache.
        block = products[start : start + 32]
        block *= np.float32(-2 * sharpness)
        block += left[start : start + 32, None]
        block += right
        np.reciprocal(np.maximum(block, 1, out=block), out=block)
    return products


def squared_norms(points: Singles) -> Singles:
    result: Singles = np.einsum("ij,ij->i", points, points)
    return result


def kernel(left: Singles, right: Singles, sharpness: float) -> Singles:
    return rational_quadratic(left @ right.T, squared_norms(left), squared_norms(right), sharpness)


@dataclass(frozen=True)
class KernelMap:
    """`kernel((X - centre) * scale, landmarks) @ projection`. Either of the last two steps may be absent."""

    centre: Floats
    scale: Floats
    landmarks: Singles
    sharpness: float
    projection: Singles | None

    def transform(self, X: Array, dtype: DTypeLike = np.float32) -> Array:
        """(n, columns of `projection`). `X` is read a block at a time, so it may be memory-mapped."""
        width = (len(self.landmarks) or X.shape[1]) if self.projection is None else self.projection.shape[1]
        result = np.empty((X.shape[0], width), dtype)
        landmarks = self.landmarks.astype(dtype, copy=False)
        for rows in row_blocks(X.shape[0], max(X.shape[1], len(self.landmarks))):
            points = scaled(X[rows], self.centre, self.scale).astype(dtype, copy=False)
            features = kernel(points, landmarks, self.sharpness) if len(landmarks) else points
            result[rows] = features if self.projection is None else features @ self.projection
        return result


def scaled(X: Array, centre: Floats, scale: Floats) -> Singles:
    precision = np.result_type(X.dtype, np.float32)  # Doubles are centred first: they may differ only in late digits.
    points = np.subtract(X, centre, dtype=precision)
    points *= scale.astype(precision)
    return np.asarray(points, dtype=np.float32)


def kernel_features(landmarks: Array) -> KernelMap:
    """Nystrom features: rows of length at most 1 whose inner products approximate the kernel.

    They are exact where one of the two rows is a landmark. So with the labelled rows as `landmarks` (m, d), a ridge
    or hinge model on the features is the kernel machine itself. Costs about m**3, and m * (m + d) for each row mapped.
    """
    centre, scale = unit_scale(landmarks)
    points = scaled(landmarks, centre, scale)
    return KernelMap(centre, scale, points, DEFAULT_SHARPNESS, whitening(points, DEFAULT_SHARPNESS))


def whitening(points: Singles, sharpness: float) -> Singles:
    """(m, m) `W` with `W @ W.T` the inverse of the landmarks' kernel matrix. Duplicates among them do no harm."""
    from scipy.linalg import cholesky, lapack

    matrix = kernel(points, points, sharpness).astype(np.float64)
    matrix.flat[:: len(matrix) + 1] += _SMALLEST_EIGENVALUE * matrix.sum(axis=1).max()
    inverse, _ = lapack.dtrtri(cholesky(matrix.T, overwrite_a=True, check_finite=False), overwrite_c=True)
    return np.ascontiguousarray(inverse, dtype=np.float32)
