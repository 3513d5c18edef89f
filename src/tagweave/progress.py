"""Progress bars and remarks on stderr. Silent unless the command, or a `Project`, turns them on."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from importlib import import_module

Advance = Callable[[int], None]

_SECONDS_BETWEEN_LOG_LINES = 10
_SECONDS_BETWEEN_DRAWINGS = 0.3
_SECONDS_FOR_A_RATE = 1
_shown = ContextVar("progress_shown", default=False)


@contextmanager
def shown(on: bool = True) -> Iterator[None]:
    token = _shown.set(on)
    try:
        yield
    finally:
        _shown.reset(token)


def printable(text: str) -> str:
    """Escape control characters, so that crawled text cannot steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def abridged(lines: list[str], most: int) -> list[str]:
    """The first `most` lines, and one that counts the rest."""
    return lines if len(lines) <= most else [*lines[:most], f"and {len(lines) - most:,} more"]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def say(message: str) -> None:
    if _shown.get():
        print(printable(message), file=sys.stdout if _is_notebook() else sys.stderr, flush=True)


@contextmanager
def task(title: str, total: int | None = None, unit: str = "") -> Iterator[Advance]:
    """Yield a function that counts finished units. A terminal gets a bar; a log gets a line now and then."""
    meter = _Meter(total, unit)
    if _shown.get() and _is_notebook():
        with _notebook_bar(title, meter) as advance_bar:
            yield advance_bar
        return
    if _shown.get() and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        columns = TextColumn("{task.description}"), BarColumn(20), TextColumn("{task.fields[meter]}")
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            row = bar.add_task(title, total=total, meter="")
            yield lambda count: bar.update(row, completed=meter.add(count), meter=str(meter))
        return
    last_line = time.monotonic()

    def advance(count: int) -> None:
        nonlocal last_line
        meter.add(count)
        if time.monotonic() - last_line >= _SECONDS_BETWEEN_LOG_LINES:
            last_line = time.monotonic()
            say(f"{title}: {meter}")

    yield advance


def _is_notebook() -> bool:
    """There, whatever goes to stderr looks like an error."""
    return type(sys.stdout).__module__.startswith("ipykernel")


@contextmanager
def _notebook_bar(title: str, meter: "_Meter") -> Iterator[Advance]:
    """Plain HTML, which needs no widgets. A quick task shows none."""
    handle, drawn = import_module("IPython.display").DisplayHandle(), None

    def advance(count: int) -> None:
        nonlocal drawn
        meter.add(count)
        if time.monotonic() - (drawn or meter.started) >= _SECONDS_BETWEEN_DRAWINGS:
            share = f' value="{meter.done}" max="{meter.total}"' if meter.total else ""
            bar = {"text/html": f"{title} <progress{share}></progress> {meter}", "text/plain": f"{title}: {meter}"}
            (handle.update if drawn else handle.display)(bar, raw=True)
            drawn = time.monotonic()

    try:
        yield advance
    finally:
        if drawn:
            handle.update({"text/plain": ""}, raw=True)


class _Meter:
    def __init__(self, total: int | None, unit: str) -> None:
        self.total, self.unit, self.done, self.started = total, unit, 0, time.monotonic()
        self._first: tuple[float, int] | None = None

    def add(self, count: int) -> int:
        self.done += count
        self._first = self._first or (time.monotonic(), self.done)
        return self.done

    def __str__(self) -> str:
        # The wait for the first unit, in which an encoder loads, says nothing of the others.
        since, before = self._first or (time.monotonic(), 0)
        if (seconds := time.monotonic() - since) < _SECONDS_FOR_A_RATE or self.done == before:
            return f"{self.done:,}{f'/{self.total:,}' if self.total else ''} {self.unit}"
        rate = (self.done - before) / seconds
        if not self.total:
            return f"{self.done:,} {self.unit}, {rate:,.1f}/s"
        left = timedelta(seconds=round(max(self.total - self.done, 0) / rate))
        return f"{self.done:,}/{self.total:,} {self.unit}, {rate:,.1f}/s, {left} left"
