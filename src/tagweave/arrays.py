"""Names for the kinds of array that this package passes around."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Sparse: TypeAlias = Any  # SciPy ships no types.
Matrix: TypeAlias = Any  # Dense, memory-mapped or sparse.
