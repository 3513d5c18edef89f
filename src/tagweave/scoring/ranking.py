"""The top of a ranking of images."""

import numpy as np
from numpy.typing import NDArray

from tagweave.arrays import Array

Ids = NDArray[np.intp]


def highest(scores: Array, eligible: NDArray[np.bool_], count: int) -> Ids:
    """The `count` eligible images of highest score, best first, and the lower id first among equals."""
    ids = np.flatnonzero(eligible)
    values = scores[ids]
    if 0 < count < len(ids):
        least = np.partition(values, -count)[-count]
        kept = np.concatenate([np.flatnonzero(values > least), np.flatnonzero(values == least)[:count]])
        ids, values = ids[kept], values[kept]
    return ids[np.argsort(-values, kind="stable")[:count]]


def likely_wrong(held_out: Array, y: Array, count: int) -> Ids:
    """Verdicts that the model contradicts when it has not seen them, the surest contradiction first."""
    disagreement = np.abs(y - held_out)
    return highest(disagreement, disagreement > 0.5, count)
