"""Spreads work over the cores. Work is cut the same way on any number of them, so results do not depend on it."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from tagweave.execution.pool import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_local = threading.local()
_lock = threading.Lock()
_limits = ExitStack()
_holders = 0
_cores = 1


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  # It brings a BLAS of its own, which must be loaded to be found.

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def own_threads() -> Iterator[None]:
    """Take over as many threads as BLAS may use, and hold BLAS to one: its idle threads spin, and starve the kernels.

    That limit is the whole process's, so the last of several fits at once restores it.
    """
    global _holders, _cores
    with _lock:
        if not _holders:
            _cores = min([usable_cores(), *(library["num_threads"] for library in _blas().info())])
            _limits.enter_context(_blas().limit(limits=1))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limits.close()


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item], most_threads: int | None = None) -> list[Result]:
    """`work` for each item. Calls inside `work` share the cores that the items leave over."""
    with own_threads():
        cores = getattr(_local, "cores", _cores)
        threads = min(len(items), cores, most_threads or cores)
        if threads <= 1:
            return [work(item) for item in items]
        with ThreadPoolExecutor(threads, initializer=setattr, initargs=(_local, "cores", cores // threads)) as pool:
            return list(pool.map(work, items))
