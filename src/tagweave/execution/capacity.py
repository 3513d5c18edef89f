"""How large a graph one solve may have on this machine."""

from contextlib import suppress
from pathlib import Path

import psutil

_SHARE_OF_MEMORY = 0.7
# Rounded up from the peaks that `benchmarks.scale` measures.
_BYTES_A_NODE, _BYTES_A_LABEL, _BYTES_A_DIMENSION = 1000, 120, 4


def largest_graph(labels: int, dimensions: int) -> int:
    """Images and pages together. It depends on the installed memory, not the free, so that fits are repeatable."""
    memory = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # No container, or "max" for no limit.
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return int(_SHARE_OF_MEMORY * memory / (_BYTES_A_NODE + _BYTES_A_LABEL * labels + _BYTES_A_DIMENSION * dimensions))
