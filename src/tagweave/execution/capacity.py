"""The memory for one solve: how large a graph it holds, and giving it back."""

import ctypes
from contextlib import suppress
from pathlib import Path

import psutil

_SHARE_OF_MEMORY = 0.7
# Rounded up from the peaks that `benchmarks.scale` measures.
_BYTES_A_NODE, _BYTES_A_LABEL, _BYTES_A_DIMENSION = 1000, 120, 4
# Whatever the memory, so that most machines give the same tags, and a fit leaves room for other work.
_MOST_NODES_WHOLE, _MOST_NODES_A_PART = 1_000_000, 300_000


def nodes_a_solve(nodes: int, labels: int, dimensions: int) -> int:
    """Of a graph's images and pages. It depends on the installed memory, not the free, so that fits are repeatable."""
    memory = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # No container, or "max" for no limit.
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    room = int(_SHARE_OF_MEMORY * memory / (_BYTES_A_NODE + _BYTES_A_LABEL * labels + _BYTES_A_DIMENSION * dimensions))
    return nodes if nodes <= min(room, _MOST_NODES_WHOLE) else min(room, _MOST_NODES_A_PART)


def release_memory() -> None:
    """glibc keeps freed arrays of a part's size, over a GiB of them, where Polars's own allocator cannot use them."""
    with suppress(AttributeError, OSError, TypeError):  # Another C library.
        ctypes.CDLL(None).malloc_trim(0)
