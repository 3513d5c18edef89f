"""The passes over `X`, which may be of any float type, memory-mapped or sparse, and is never changed."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from tagweave.arrays import Array, Matrix, dense, sample
from tagweave.errors import InputError
from tagweave.estimators.threads import in_parallel

WIDEST_DENSE = 1600  # Beyond this many features, second moments keep only their diagonal.
_COPY_BYTES = 1 << 30  # Up to this size, one float32 copy of float16 is cheaper than converting in every pass.
_SPARSE_SHARE = 0.03
_SLICE_CELLS = 1 << 22
_CONVERTED_CELLS = 1 << 18  # A converted slice stays in the processor's cache.
_ROWS_FOR_MOMENTS = 2048
_ROWS_PER_DIMENSION = 12


def gram(rows: Array) -> Array:
    """`rows' rows`"""
    parts = np.array_split(rows, -(-len(rows) // 1024) or 1)
    return np.asarray(sum(in_parallel(lambda part: part.T @ part, parts)))


def _finite(values: Array) -> Array:
    # A bad cell spoils every product with its row, so X needs no pass of its own.
    if not np.isfinite(values).all():
        raise InputError("X contains NaN, infinity or a value too large for float32.")
    return values


def _quickest_form(matrix: Matrix) -> Matrix:
    if sp.issparse(matrix):
        return sp.csr_array(matrix, dtype=np.float32)
    matrix = np.asarray(matrix)
    if 4 * matrix.size <= (_COPY_BYTES if matrix.itemsize < 4 else _COPY_BYTES // 16):
        matrix = matrix.astype(np.float32, copy=False)
        some = matrix[sample(len(matrix), 128)]
        if np.count_nonzero(some) < _SPARSE_SHARE * some.size:
            return sp.csr_array(matrix)
    return matrix


class DesignMatrix:
    """`X - centre`. With an intercept any centre gives the same model, and the mean makes it quickest to solve."""

    def __init__(self, matrix: Matrix, centred: bool = False) -> None:
        self.count, self.dimensions = matrix.shape
        self.matrix = _quickest_form(matrix)
        self.centre: Array = self._moments[0] if centred else np.zeros(self.dimensions, np.float32)

    def rows(self, which: Array) -> Matrix:
        """Rows of `X` itself, not centred."""
        rows = self.matrix[which].astype(np.float32, copy=False)
        _finite(rows.data if sp.issparse(rows) else rows)
        return rows

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        rows = self.rows(sample(self.count, _ROWS_FOR_MOMENTS))
        mean = np.asarray(rows.mean(axis=0, dtype=float))
        variance = rows.multiply(rows).mean(axis=0) - mean**2 if sp.issparse(rows) else rows.var(axis=0, dtype=float)
        return mean.astype(np.float32), np.maximum(variance, 0)

    @property
    def spread(self) -> float:
        """The mean squared distance of a row from the mean row, or 0 if they are all alike."""
        return float(self._moments[1].sum())

    @cached_property
    def second_moment(self) -> Array:
        """The mean of `x x'` over a sample of the centred rows; its diagonal where there are many features."""
        if self.dimensions > WIDEST_DENSE:
            return np.asarray(self._moments[1] + (self._moments[0] - self.centre) ** 2)
        rows = dense(self.rows(sample(self.count, max(_ROWS_FOR_MOMENTS, _ROWS_PER_DIMENSION * self.dimensions))))
        rows -= self.centre
        return gram(rows) / len(rows)

    @cached_property
    def _slices(self) -> list[slice]:
        if sp.issparse(self.matrix):
            return [slice(0, self.count)]
        cells = _SLICE_CELLS if self.matrix.dtype == np.float32 else _CONVERTED_CELLS
        step = min(max(cells // (self.dimensions or 1), 64), 1 << 15)  # Longer float32 sums lose digits.
        return [slice(start, min(start + step, self.count)) for start in range(0, self.count, step)]

    def _part(self, rows: slice) -> Matrix:
        return self.matrix if sp.issparse(self.matrix) else self.matrix[rows].astype(np.float32, copy=False)

    def times(self, coef: Array, out: Array) -> None:
        """Write `(X - centre) @ coef` to the first rows of `out`."""
        coef = np.ascontiguousarray(coef, np.float32)
        shift = self.centre @ coef

        @np.errstate(invalid="ignore", over="ignore")
        def multiply(rows: slice) -> None:
            np.subtract(self._part(rows) @ coef, shift, out=out[rows])
            _finite(out[rows, 0])

        in_parallel(multiply, self._slices)

    def transposed_times(self, values: Array) -> Array:
        """`(X - centre)' @ values`, from the first rows of `values`."""

        @np.errstate(invalid="ignore", over="ignore")
        def multiply(slices: list[slice]) -> Array:
            total = np.zeros((values.shape[1], self.dimensions))
            for rows in slices:
                total += values[rows].T @ self._part(rows)
                total -= np.outer(np.ones(len(values[rows]), np.float32) @ values[rows], self.centre)
            return total

        step = -(-len(self._slices) // 32)
        shares = [self._slices[start : start + step] for start in range(0, len(self._slices), step)]
        return _finite(np.sum(in_parallel(multiply, shares), axis=0).T)
