"""Which images to show the user next, for one label. `y` holds 1, 0, or NaN where there is no verdict."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.intp]

_CANDIDATES = 600
_SPREAD_PICKS = 64
_SAME_PAGE = 0.5
_SAME_HOST = 0.9


@dataclass(frozen=True)
class Whereabouts:
    """What makes two images alike, by image."""

    vectors: NDArray[Any]
    group: NDArray[Any]  # Near-duplicates share a number.
    page: NDArray[Any]  # -1 for an image on no page.
    host: NDArray[Any]  # -1 likewise.


def highest(scores: NDArray[Any], eligible: NDArray[np.bool_], count: int) -> Ids:
    """The `count` eligible images of highest score, best first, and the lower id first among equals."""
    ids = np.flatnonzero(eligible)
    values = scores[ids]
    if 0 < count < len(ids):
        least = np.partition(values, -count)[-count]
        kept = np.concatenate([np.flatnonzero(values > least), np.flatnonzero(values == least)[:count]])
        ids, values = ids[kept], values[kept]
    return ids[np.argsort(-values, kind="stable")[:count]]


def likely_wrong(held_out: NDArray[Any], y: NDArray[Any], count: int) -> Ids:
    """Verdicts that the model contradicts when it has not seen them, the surest contradiction first."""
    disagreement = np.abs(y - held_out)
    return highest(disagreement, disagreement > 0.5, count)


def most_useful(
    probabilities: NDArray[Any], y: NDArray[Any], eligible: NDArray[np.bool_], where: Whereabouts, count: int
) -> Ids:
    """Uncertain images, spread over pages and hosts."""
    worth = probabilities * (1 - probabilities)
    candidates = highest(worth, eligible, max(count, _CANDIDATES))
    head = candidates[:_CANDIDATES]
    left = worth[head].astype(np.float64) + 1e-12
    picks = []
    for _ in range(min(count, len(head), _SPREAD_PICKS)):
        pick = int(left.argmax())
        picks.append(pick)
        for place, factor in (where.page, _SAME_PAGE), (where.host, _SAME_HOST), (where.group, 1e-6):
            if place[head[pick]] >= 0:
                left[place[head] == place[head[pick]]] *= factor
        left[pick] = -np.inf
    return np.concatenate([head[picks], np.delete(candidates, picks)])[:count]
