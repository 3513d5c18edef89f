"""A pool of worker processes in which a crash or a hang costs one item.

Workers are plain subprocesses. Unlike those of `multiprocessing`, they neither fork nor import the caller's script,
so the pool works from an unguarded script, a notebook or a Ray actor.
"""

import ctypes
import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, Self, TypeVar

from tagweave import logins
from tagweave.errors import ItemError, TagweaveError

Item = TypeVar("Item")
Result = TypeVar("Result")

CRASHED = "crashed"
TIMED_OUT = "timed out"

_BOOTSTRAP = "import sys; sys.path[:] = sys.argv[1:]; from tagweave.execution.pool import _serve; _serve()"
_PR_SET_PDEATHSIG = 1


def usable_cores() -> int:
    """The cores that this process may use, within its affinity mask and its container's quota."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # No cgroup, or "max" for no quota.
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, -(-quota // period))
    return cores


class WorkerPool:
    """Up to `processes` workers, started when first needed. An item gets `timeout` seconds, or any time if None."""

    def __init__(self, processes: int | None = None, timeout: float | None = 60.0) -> None:
        self.processes = processes or usable_cores()
        self.timeout = timeout
        # Each thread starts one worker and talks to it alone.
        self._threads = ThreadPoolExecutor(self.processes, "tagweave-worker")
        self._workers: dict[int, _Worker] = {}
        self._lock = threading.Lock()
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._workers.values():
                worker.process.kill()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers.values():
            worker.stop()

    def map(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        batch: int = 1,
        weigh: Callable[[Item], float] = lambda item: 1,
    ) -> Iterator[Result | ItemError]:
        """Yield `function(item)` for each item, in order, reading a few batches ahead.

        `function` must be importable and safe to repeat. Items travel in batches whose weights add up to `batch`.
        An item that raises ItemError, crashes its worker or runs out of time yields an ItemError. Any other
        exception is raised here.
        """
        pending: deque[Future[list[Any]]] = deque()
        try:
            for group in _batches(items, batch, weigh):
                pending.append(self._threads.submit(self._run, function, group))
                if len(pending) > 3 * self.processes:
                    yield from pending.popleft().result()
            while pending:
                yield from pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()

    def _run(self, function: Callable[[Any], Any], items: list[Any], is_retry: bool = False) -> list[Any]:
        # A slow batch is given up early: each of its items then gets the whole time.
        timeout = self.timeout / 4 if self.timeout and len(items) > 1 else self.timeout
        outcome = self._own_worker().call(function, items, timeout)
        if isinstance(outcome, list):
            return outcome
        if is_retry or (len(items) == 1 and outcome.reason == TIMED_OUT):
            return [outcome]
        # Trying each item alone finds the one at fault, and forgives a worker that was killed from outside.
        return [self._run(function, [item], is_retry=True)[0] for item in items]

    def _own_worker(self) -> "_Worker":
        thread = threading.get_ident()
        with self._lock:
            if self._closed:
                raise CancelledError
            if thread not in self._workers or self._workers[thread].process.returncode is not None:
                self._workers[thread] = _Worker()
            return self._workers[thread]


def isolated(function: Callable[[Item], Result], item: Item, timeout: float) -> Result:
    """One call in a worker that is kept for the next. Raises ItemError for a crash or a hang too."""
    [result] = _single_worker(timeout).map(function, [item])
    if isinstance(result, ItemError):
        raise result
    return result


@cache
def _single_worker(timeout: float) -> WorkerPool:
    return WorkerPool(1, timeout)


def _batches(items: Iterable[Item], limit: int, weigh: Callable[[Item], float]) -> Iterator[list[Item]]:
    group, weight = [], 0.0
    for item in items:
        group.append(item)
        weight += weigh(item)
        if weight >= limit:
            yield group
            group, weight = [], 0.0
    if group:
        yield group


class _Worker:
    def __init__(self) -> None:
        # In a process group of its own, Ctrl-C reaches the parent alone.
        command = [sys.executable, "-c", _BOOTSTRAP, *map(str, sys.path)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0)
        assert self.process.stdin and self.process.stdout
        self._requests, self._replies = self.process.stdin, self.process.stdout
        self._logins: tuple[str, ...] = ()

    def call(self, function: Callable[[Any], Any], items: list[Any], timeout: float | None) -> list[Any] | ItemError:
        """The results, or why the worker died."""
        sent, self._logins = self._logins, logins.known()
        news = () if sent == self._logins else self._logins
        request = pickle.dumps((function, items, timeout, news), pickle.HIGHEST_PROTOCOL)
        started = time.monotonic()
        try:
            _send(self._requests, request)
            reply = pickle.load(self._replies)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.stop()
            if timeout and time.monotonic() - started >= timeout:
                return ItemError(TIMED_OUT, f"no result after {timeout:g} s")
            return ItemError(CRASHED, f"the worker process ended with status {self.process.returncode}")
        outcome: list[Any] | Exception = pickle.loads(reply)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self._replies.close()
        with suppress(OSError):  # Closing flushes what the dead worker did not read.
            self._requests.close()


def _send(pipe: IO[bytes], message: bytes) -> None:
    # Wrapped once more, a message that cannot be unpickled still leaves the pipe at the start of the next one.
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _serve() -> None:
    """The life of a worker: answer requests until the parent goes."""
    if sys.platform == "linux":  # Ends even a worker that is stuck in C code with the interpreter's lock.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    requests: SimpleQueue[bytes] = SimpleQueue()
    with os.fdopen(os.dup(1), "wb") as replies, Path(os.devnull).open("r+") as nowhere:
        # On Windows, importing NumPy hangs while another thread waits on the standard input (numpy issue 24290).
        pipe = os.fdopen(os.dup(0), "rb")
        os.dup2(nowhere.fileno(), 0)
        os.dup2(2, 1)  # What a library prints must not land among the replies.
        threading.Thread(target=_listen, args=(pipe, requests), daemon=True).start()
        while True:
            _send(replies, _answer(requests.get(), nowhere))


def _listen(pipe: IO[bytes], requests: SimpleQueue[bytes]) -> None:
    try:
        while True:
            requests.put(pickle.load(pipe))
    finally:
        os._exit(0)


def _answer(request: bytes, nowhere: IO[str]) -> bytes:
    try:
        function, items, timeout, new_logins = pickle.loads(request)
        logins.remember_all(new_logins)
        if timeout:  # This watchdog is a C thread, so no hang can hold it up.
            faulthandler.dump_traceback_later(timeout, exit=True, file=nowhere)
        return pickle.dumps([_attempt(function, item) for item in items], pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        error.add_note(f"In a worker process:\n{traceback.format_exc()}")
        try:
            return pickle.dumps(error)
        except Exception:
            return pickle.dumps(TagweaveError(repr(error)))
    finally:
        faulthandler.cancel_dump_traceback_later()


def _attempt(function: Callable[[Item], Result], item: Item) -> Result | ItemError:
    try:
        return function(item)
    except ItemError as error:
        return error
