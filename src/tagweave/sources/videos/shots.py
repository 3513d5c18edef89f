"""Which frames of a video to keep: one for each shot, and more for a shot that keeps changing."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tagweave.arrays import Singles

# Differences are the mean over a thumbnail's cells, in levels.
_LEAST_CUT, _CUT_OVER_MOTION = 3.0, 2.0
_DRIFT, _SECONDS_OF_DRIFT = 20.0, 15
_SETTLING_SECONDS = 1.0  # A shot's first frames may still be part of a fade.
_LEAST_SECONDS_APART = 1.0
_BLANK = 12  # The range of a thumbnail's cells.


class Look(NamedTuple):
    """One of the few frames a second that are looked at."""

    seconds: float
    thumbnail: Singles  # (rows, columns, 3)
    frame: Any

    def distance(self, other: "Look") -> float:
        return float(np.abs(self.thumbnail - other.thumbnail).mean())

    @property
    def is_blank(self) -> bool:
        return bool(np.ptp(self.thumbnail, axis=(0, 1)).max() < _BLANK)


def keyframes(looks: Iterable[Look]) -> Iterator[Look]:
    last: Look | None = None
    for look in _candidates(looks):
        if last is None or (look.seconds - last.seconds >= _LEAST_SECONDS_APART and look.distance(last) > _LEAST_CUT):
            yield (last := look)


def _candidates(looks: Iterable[Look]) -> Iterator[Look]:
    waiting: Look | None = None  # The latest frame of a shot that has had none yet.
    taken: Look | None = None
    began = 0.0
    for look, is_cut in _with_cuts(looks):
        has_drifted = taken and look.seconds - taken.seconds >= _SECONDS_OF_DRIFT and look.distance(taken) > _DRIFT
        if is_cut or has_drifted or look.is_blank:
            if waiting:
                yield waiting
            waiting, taken, began = None, None, look.seconds
        if taken is None and not look.is_blank:
            waiting = look
            if look.seconds - began >= _SETTLING_SECONDS:
                yield look
                waiting, taken = None, look
    if waiting:
        yield waiting


def _with_cuts(looks: Iterable[Look]) -> Iterator[tuple[Look, bool]]:
    """A cut is a change that stands out from the motion before it and after it."""
    previous: Look | None = None
    before = change = 0.0
    for look in looks:
        if previous:
            after = look.distance(previous)
            yield previous, change > _LEAST_CUT + _CUT_OVER_MOTION * (before + after) / 2
            before, change = change, after
        previous = look
    if previous:
        yield previous, change > _LEAST_CUT + _CUT_OVER_MOTION * before
