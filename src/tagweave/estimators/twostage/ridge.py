"""The default first stage: ridge regression on all labels at once, linear or with a kernel, with held-out scores.

One factorisation serves every label, and gives held-out scores without a refit. That is why this is faster than a
linear classifier a label, even with the kernel.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, cho_factor, cho_solve, lapack, solve_triangular
from sklearn.cluster import KMeans

from tagweave.arrays import Array, Floats, Singles, row_blocks
from tagweave.estimators.kernel_map import KernelMap, rational_quadratic, scaled, squared_norms, unit_scale, whitening

_FOLDS = 5
_ROUNDING = 1e-6  # A smaller penalty than this share of a matrix's size is lost in float32.
_ROWS_FOR_SCALE = 20_000
_ROWS_PER_LANDMARK = 10


@dataclass(frozen=True)
class RidgeSetting:
    sharpness: float  # Of the kernel; 0 is a linear model.
    alpha: float  # The ridge penalty, against a kernel whose diagonal is about 1.
    standardise: bool = False


@dataclass(frozen=True)
class Ridge:
    map: KernelMap
    intercept: Singles

    def scores(self, X: Array) -> Array:
        """In double precision if `X` is, so that a row's score does not depend on its batch beyond rounding."""
        return np.asarray(self.map.transform(X, np.result_type(X.dtype, np.float32)) + self.intercept)


def fit_ridge(
    X: Array,
    y: Singles,
    setting: RidgeSetting,
    most_exact_rows: int,
    landmarks: int,
    random: np.random.RandomState,
) -> tuple[Ridge, Singles]:
    """Fit `y` (n, K) of 1, 0 or NaN. Also returns a score for every cell that did not see that cell's label."""
    centre, scale = unit_scale(X[:: -(-len(X) // _ROWS_FOR_SCALE)], setting.standardise)
    intercept, targets = centred(y)
    no_landmarks = np.empty((0, X.shape[1]), np.float32)
    if len(X) <= most_exact_rows and (setting.sharpness or len(X) < 2 * X.shape[1]):
        points = scaled(X, centre, scale)
        dual, held_out = solve_exact(kernel_triangle(inner_products(points), setting.sharpness), targets, setting.alpha)
        stored, weights = (points, dual) if setting.sharpness else (no_landmarks, points.T @ dual)
        return Ridge(KernelMap(centre, scale, stored, setting.sharpness, weights), intercept), held_out + intercept
    features, alpha = KernelMap(centre, scale, no_landmarks, 0.0, None), setting.alpha
    if setting.sharpness:
        points = _spread_landmarks(features, X, landmarks, random)
        features = KernelMap(centre, scale, points, setting.sharpness, whitening(points, setting.sharpness))
        # The share of the kernel's diagonal that the landmarks miss was acting as a penalty, and must go on doing so.
        alpha += max(1 - float(squared_norms(features.transform(X[:: 1 + len(X) // 500])).mean()), 0)
    weights, held_out = _solve_streaming(features, X, targets, alpha, random.permutation(len(X)) % _FOLDS)
    return Ridge(replace(features, projection=weights), intercept), held_out + intercept


def centred(y: Singles) -> tuple[Singles, Singles]:
    """Each label's frequency, and the labels less it."""
    frequency = (np.nansum(y, axis=0) / np.maximum((~np.isnan(y)).sum(axis=0), 1)).astype(np.float32)
    return frequency, y - frequency


def inner_products(points: Singles) -> Singles:
    """In Fortran order, and the lower triangle alone."""
    return np.asarray(blas.ssyrk(1.0, points.T, trans=1, lower=1))


def kernel_triangle(products: Singles, sharpness: float) -> Singles:
    """Turn `inner_products` into the kernel matrix, in place. Only its lower triangle is meaningful."""
    if sharpness:
        norms = products.diagonal().copy()
        for start in range(0, len(norms), 256):
            rows = slice(start, start + 256)
            rational_quadratic(products.T[rows, start:], norms[rows], norms[start:], sharpness)
    return products


def solve_exact(matrix: Singles, targets: Singles, alpha: float) -> tuple[Singles, Singles]:
    """Dual weights and leave-one-out scores, from `kernel_triangle`, which is overwritten."""
    dual, held_out = np.zeros_like(targets), np.zeros_like(targets)
    patterns = list(_patterns(targets))
    for known, labels in [pattern for pattern in patterns if 0 < pattern[0].mean() <= 0.5]:
        # Mostly unknown labels: a small problem of their own.
        part = _inverse_factor(np.asfortranarray(matrix[np.ix_(known, known)]), alpha)
        cells = np.ix_(np.flatnonzero(known), labels)
        dual[cells] = part.T @ (part @ targets[cells])
        held_out[:, labels] = blas.ssymm(1.0, matrix, dual[:, labels], lower=1)
        held_out[cells] = targets[cells] - dual[cells] / squared_norms(part.T)[:, None]
    patterns = [pattern for pattern in patterns if pattern[0].mean() > 0.5]
    if not patterns:
        return dual, held_out
    factor = _inverse_factor(matrix, alpha)
    filled = np.nan_to_num(targets)
    whole = blas.strmm(1.0, factor, blas.strmm(1.0, factor, filled, lower=1), lower=1, trans_a=1)
    diagonal = squared_norms(factor.T)
    if not all(known.all() for known, _ in patterns):
        factor, _ = lapack.slauum(factor, lower=1, overwrite_c=1)  # Now the lower triangle of the inverse itself.
    for known, labels in patterns:
        weights, precision, unknown = whole[:, labels], diagonal, np.flatnonzero(~known)
        if len(unknown):  # Take the unknown rows out of the shared solution, by the Schur complement.
            rows = factor[unknown] + factor.T[unknown]
            rows[np.arange(len(unknown)), unknown] /= 2
            block = cho_factor(rows[:, unknown], lower=True, check_finite=False)
            residual = cho_solve(block, weights[unknown], check_finite=False)
            weights = np.where(known[:, None], weights - rows.T @ residual, 0)
            taken = squared_norms(solve_triangular(block[0], rows, lower=True, check_finite=False).T)
            precision = np.where(known, diagonal - taken, 1)
        dual[:, labels], held_out[:, labels] = weights, filled[:, labels] - weights / precision[:, None]
        if len(unknown):
            held_out[np.ix_(unknown, labels)] = -residual
    return dual, held_out


def _inverse_factor(matrix: Singles, alpha: float) -> Singles:
    """The inverse of the Cholesky factor of `matrix + alpha I`, in place."""
    matrix[np.diag_indices(len(matrix))] += max(alpha, _ROUNDING * float(np.trace(matrix)))
    factor, failed = lapack.spotrf(matrix, lower=1, overwrite_a=1)
    if failed:
        raise np.linalg.LinAlgError(f"The kernel matrix is singular with alpha={alpha}. Try a larger one.")
    inverse: Singles = lapack.strtri(factor, lower=1, overwrite_c=1)[0]
    return inverse


def _patterns(targets: Singles) -> Iterator[tuple[NDArray[np.bool_], NDArray[np.intp]]]:
    """The known rows, and the labels that have exactly those."""
    known = ~np.isnan(targets.T)
    groups: dict[bytes, list[int]] = {}
    for label, rows in enumerate(known):
        groups.setdefault(np.packbits(rows).tobytes(), []).append(label)
    return ((known[labels[0]], np.array(labels)) for labels in groups.values())


def _spread_landmarks(scaling: KernelMap, X: Array, count: int, random: np.random.RandomState) -> Singles:
    """Centres after two rounds of k-means on a sample. They stand for the data much better than random rows do."""
    rows = random.permutation(len(X))[: _ROWS_PER_LANDMARK * count]
    points = scaling.transform(X[rows])
    return np.asarray(KMeans(min(count, len(points)), init=points[:count], max_iter=2).fit(points).cluster_centers_)


def _solve_streaming(
    features: KernelMap, X: Array, targets: Singles, alpha: float, folds: Array
) -> tuple[Singles, Singles]:
    """Weights that replace the map's projection, and out-of-fold scores. Memory does not grow with the rows."""
    width = len(features.landmarks) or X.shape[1]

    def moments(chosen: NDArray[np.bool_]) -> tuple[Singles, Floats]:
        grams, products = np.zeros((_FOLDS, width, width), np.float32), np.zeros((_FOLDS, width, targets.shape[1]))
        for fold in range(_FOLDS):
            rows = np.flatnonzero(chosen & (folds == fold))
            for block in row_blocks(len(rows), width):
                mapped = features.transform(X[rows[block]])
                blas.ssyrk(1.0, mapped.T, beta=1.0, c=grams[fold].T, overwrite_c=1)
                products[fold] += mapped.T @ np.nan_to_num(targets[rows[block]])
        return grams, products

    all_grams, products = moments(np.ones(len(X), bool))
    weights = np.zeros((_FOLDS + 1, width, targets.shape[1]), np.float32)
    for known, labels in _patterns(targets):
        if known.all():
            grams = all_grams
        else:
            grams = moments(known)[0] if known.mean() < 0.5 else all_grams - moments(~known)[0]
        total = grams.sum(axis=0, dtype=np.float64)
        total[np.diag_indices(width)] += max(alpha, _ROUNDING * float(np.einsum("fii->i", all_grams).max()))
        right = products[:, :, labels]
        for fold in range(_FOLDS + 1):
            gram, wanted = (total - grams[fold], right.sum(0) - right[fold]) if fold < _FOLDS else (total, right.sum(0))
            factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
            weights[fold][:, labels] = cho_solve(factor, wanted, check_finite=False)
    if features.projection is not None:
        weights = features.projection @ weights
    held_out = np.empty_like(targets)
    for fold in range(_FOLDS):
        rows, model = np.flatnonzero(folds == fold), replace(features, projection=weights[fold])
        for block in row_blocks(len(rows), X.shape[1]):
            held_out[rows[block]] = model.transform(X[rows[block]])
    return weights[-1], held_out
