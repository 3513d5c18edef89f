"""Names for the kinds of array that this package passes around, and ways to take a part of a large one."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Sparse: TypeAlias = Any  # SciPy ships no types.
Matrix: TypeAlias = Any  # Dense, memory-mapped or sparse.

_CELLS_IN_BLOCK = 1 << 23


def sample(count: int, size: int) -> Array:
    """At most `size` numbers below `count`, sorted, and the same on every call."""
    if count <= size:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, size, replace=False))


def row_blocks(rows: int, width: int) -> Iterator[slice]:
    """Slices that keep a block of `width` columns to a few tens of megabytes."""
    size = max(_CELLS_IN_BLOCK // max(width, 1), 1)
    return (slice(start, start + size) for start in range(0, rows, size))


def dense(matrix: Matrix) -> Array:
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix)


def is_missing(values: Array) -> Array:
    """Where `values`, of any type, hold NaN or None."""
    return np.asarray(
        (values != values) | np.equal(values, np.array(None)) if values.dtype == object else values != values
    )
