"""Calls to fsspec: with the URL's login, tried again after a passing fault, and failing with a plain OSError."""

import errno
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from tagweave import logins

Result = TypeVar("Result")

PAUSES = (0.25, 0.75, 2.0)  # Seconds before each further try.

_failing_hosts: set[str] = set()  # Each gets one try until it answers, or a dead one would cost seconds an image.


def call(url: str, action: Callable[[Any, str], Result]) -> Result:
    """`action(file system, path in it)`, which must be safe to repeat."""
    from fsspec import url_to_fs

    full, host = logins.with_login(url), logins.split(url)[2].partition("/")[0]
    pauses = iter(() if host in _failing_hosts else PAUSES)
    while True:
        try:
            result = action(*url_to_fs(full))
        except Exception as error:  # Each backend has its own errors for a missing package or a dropped connection.
            failure = _plain(error, full)
            if not _may_pass(error):
                break
            if (pause := next(pauses, None)) is None:
                _failing_hosts.add(host)
                break
            time.sleep(pause)
        else:
            _failing_hosts.discard(host)
            return result
    raise failure  # Out here, so that no traceback shows the library's error, which holds the login.


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _status(error: BaseException) -> int | None:
    """fsspec raises FileNotFoundError for any failed HTTP size lookup, from the error that has the status."""
    statuses = (getattr(cause, "status", None) for cause in _causes(error))
    return next((status for status in statuses if isinstance(status, int) and status >= 400), None)


def _is_network_fault(error: BaseException) -> bool:
    # By name, since importing aiohttp for another backend's error would cost more than the call.
    names = {kind.__name__ for kind in type(error).__mro__}
    return bool(names & {"ConnectionError", "TimeoutError", "gaierror", "ClientConnectionError", "ClientPayloadError"})


def _may_pass(error: BaseException) -> bool:
    if status := _status(error):
        return status in (408, 425, 429) or status >= 500
    return any(map(_is_network_fault, _causes(error)))


def _plain(error: Exception, url: str) -> OSError:
    status = _status(error)
    if status in (401, 403):
        return PermissionError(errno.EACCES, f"HTTP {status}: it needs a valid login. {logins.ADVICE}")
    if status:
        return OSError(errno.ENOENT if status in (404, 410) else errno.EIO, f"HTTP {status}")
    cause = next(filter(_is_network_fault, _causes(error)), error)
    if isinstance(cause, FileNotFoundError | NotADirectoryError):
        return FileNotFoundError(errno.ENOENT, "No such file or folder")
    return OSError(errno.EIO, logins.scrubbed(str(cause), url) or type(cause).__name__)
