"""The passes over `X`, which may be of any float type, memory-mapped or sparse, and is never changed."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from tagweave.errors import InputError
from tagweave.learning.webgraph.arrays import Array, Matrix

_COPY_BYTES = 1 << 30  # Up to this size, one float32 copy is cheaper than converting in every pass.
_CONVERTED_CELLS = 1 << 18  # A converted slice stays in the processor's cache.
_SUMMED_ROWS = 1 << 16  # Longer float32 sums lose digits.
_ROWS_FOR_MOMENTS = 2048
_ROWS_PER_DIMENSION = 16
WIDEST_DENSE = 1600  # Beyond this many features, second moments keep only their diagonal.


def sample(count: int, size: int) -> Array:
    """At most `size` numbers below `count`, sorted, and the same on every call."""
    if count <= size:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, size, replace=False))


def dense(matrix: Matrix) -> Array:
    return np.asarray(matrix.toarray() if sp.issparse(matrix) else matrix)


def _finite(values: Array) -> Array:
    # A bad cell spoils every product with its row, so X needs no pass of its own.
    if not np.isfinite(values).all():
        raise InputError("X contains NaN, infinity or a value too large for float32.")
    return values


class Features:
    """`X - centre`. With an intercept any centre gives the same model, and the mean makes it quickest to solve."""

    def __init__(self, matrix: Matrix, centred: bool = False) -> None:
        self.count, self.dimensions = matrix.shape
        if sp.issparse(matrix):
            matrix = sp.csr_array(matrix, dtype=np.float32)
        elif 4 * matrix.size <= _COPY_BYTES:
            matrix = np.asarray(matrix, np.float32)
        self.matrix = matrix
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
        squares = rows.multiply(rows).mean(axis=0) - mean**2 if sp.issparse(rows) else rows.var(axis=0)
        return mean.astype(np.float32), np.maximum(squares, 0)

    @property
    def spread(self) -> float:
        """The mean squared distance of a row from the mean row, or 1 if they are all alike."""
        return float(self._moments[1].sum()) or 1.0

    @cached_property
    def second_moment(self) -> Array:
        """The mean of `x x'` over a sample of the centred rows; its diagonal where there are many features."""
        if self.dimensions > WIDEST_DENSE:
            return np.asarray(self._moments[1] + (self._moments[0] - self.centre) ** 2)
        rows = dense(self.rows(sample(self.count, max(_ROWS_FOR_MOMENTS, _ROWS_PER_DIMENSION * self.dimensions))))
        rows -= self.centre
        return np.asarray(rows.T @ rows / len(rows))

    def _slices(self) -> Iterator[tuple[slice, Matrix]]:
        if sp.issparse(self.matrix):
            yield slice(0, self.count), self.matrix
            return
        ready = self.matrix.dtype == np.float32
        step = _SUMMED_ROWS if ready else max(_CONVERTED_CELLS // (self.dimensions or 1), 64)
        for start in range(0, self.count, step):
            rows = slice(start, min(start + step, self.count))
            yield rows, np.asarray(self.matrix[rows], np.float32)

    def times(self, coef: Array, out: Array) -> None:
        """Write `(X - centre) @ coef` to the first rows of `out`."""
        coef = np.ascontiguousarray(coef, np.float32)
        shift = self.centre @ coef
        for rows, part in self._slices():
            if sp.issparse(part):
                out[rows] = part @ coef
            else:
                with np.errstate(invalid="ignore", over="ignore"):
                    np.matmul(part, coef, out=out[rows])
            _finite(out[rows, 0])
            if shift.any():
                out[rows] -= shift

    def transposed_times(self, values: Array) -> Array:
        """`(X - centre)' @ values`, from the first rows of `values`."""
        total = np.zeros((self.dimensions, values.shape[1]))
        for rows, part in self._slices():
            with np.errstate(invalid="ignore", over="ignore"):
                total += (values[rows].T @ part).T
            if self.centre.any():
                total -= np.outer(self.centre, np.ones(part.shape[0], np.float32) @ values[rows])
        return _finite(total)
