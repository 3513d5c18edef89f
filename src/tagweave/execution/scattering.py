"""Arrays beyond memory, in .npy files."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from tagweave.arrays import Array

Put = Callable[[Array, Array], None]

_BYTES_A_BLOCK = 1 << 26


@contextmanager
def scattered(path: Path, shape: tuple[int, ...], dtype: type[np.generic], fill: float = 0) -> Iterator[Put]:
    """Yield a function that stores some rows at their ids, in any order, and each once at most.

    A block of the file takes its rows as they come, and is sorted at the end, so the disk sees no scattered writes.
    """
    row_bytes = math.prod(shape[1:]) * np.dtype(dtype).itemsize
    size = max(_BYTES_A_BLOCK // max(row_bytes, 1), 1)
    arrivals, ends = np.empty(shape[0], np.uint32), list(range(0, shape[0], size))
    with path.open("w+b") as file:
        npy.write_array_header_1_0(file, {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape})
        start = file.tell()

        def put(ids: Array, rows: Array) -> None:
            order = np.argsort(ids)
            blocks, firsts = np.unique(ids[order] // size, return_index=True)
            for block, some in zip(blocks, np.split(order, firsts[1:]), strict=False):
                file.seek(start + ends[block] * row_bytes)
                file.write(rows[some].astype(dtype, copy=False).tobytes())
                arrivals[ends[block] : ends[block] + len(some)] = ids[some]
                ends[block] += len(some)

        yield put
        for first, end in zip(range(0, shape[0], size), ends, strict=True):
            file.seek(start + first * row_bytes)
            block = np.full((min(size, shape[0] - first), *shape[1:]), fill, dtype)
            found = np.frombuffer(file.read((end - first) * row_bytes), dtype)
            block[arrivals[first:end] - first] = found.reshape(end - first, *shape[1:])
            file.seek(start + first * row_bytes)
            file.write(block.data)


class StoredRows:
    """The file is mapped anew for each read, so what was read does not stay in the process's memory."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __len__(self) -> int:
        return len(np.load(self._path, mmap_mode="r"))

    def __getitem__(self, rows: Any) -> Array:
        return np.array(np.load(self._path, mmap_mode="r")[rows])
