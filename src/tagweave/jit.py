"""Numba's compiler, with a cache that can only save time. Its own fails on a cut file, or with nowhere to write."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling a damaged file can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # It reads the index first, which may be damaged and read-only.
            super().save_overload(sig, data)


def jit(**options: Any) -> Callable[[Function], Function]:
    """Like `numba.njit(cache=True, **options)`."""

    def compiled(function: Function) -> Function:
        dispatcher = numba.njit(**options)(function)
        with suppress(RuntimeError, OSError):  # No folder can be written to.
            dispatcher._cache = _ForgivingCache(function)
        return cast(Function, dispatcher)

    return compiled
