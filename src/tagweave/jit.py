"""Numba's compiler, with a cache that can only save time. Its own fails on a cut file, or with nowhere to write."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload

Function = TypeVar("Function", bound=Callable[..., Any])


def jit(**options: Any) -> Callable[[Function], Function]:
    """Like `numba.njit(cache=True, **options)`."""

    def decorate(function: Function) -> Function:
        compiled = uncached = numba.njit(**options)(function)
        with suppress(RuntimeError, OSError):  # No folder can be written to.
            compiled = numba.njit(cache=True, **options)(function)

        @wraps(function)
        def call(*args: Any, **keywords: Any) -> Any:
            nonlocal compiled
            try:
                return compiled(*args, **keywords)
            except (EOFError, UnpicklingError, OSError):  # From the cache, before the function has run.
                compiled = uncached
                with suppress(RuntimeError, OSError):  # Empties the function's cache, for the next process to fill.
                    numba.njit(cache=True, **options)(function).recompile()
                return compiled(*args, **keywords)

        # Called from compiled code, the function becomes part of its caller, and of its caller's cache file.
        overload(call, jit_options=options, strict=False)(lambda *args, **keywords: function)
        return cast(Function, call)

    return decorate
