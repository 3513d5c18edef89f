"""Which images to show the user next, for one label. `y` holds 1, 0, or NaN where there is no verdict."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tagweave.arrays import Array
from tagweave.scoring.ranking import Ids, highest

_CANDIDATES = 400
_MOST_ANSWERED = 256
_CAREFUL_PICKS = 48
_DOUBT_POWER = 3.0
_NOISE = 2.0  # The variance of a verdict, where that of the pixels' kernel is 1.
_PAGE_KERNEL = 0.3
# What is left of an image's worth after each pick from its page, its host, or its near-duplicates.
_SAME_PAGE, _SAME_HOST, _SAME_GROUP = 0.5, 0.9, 1e-6


@dataclass(frozen=True)
class Whereabouts:
    """What makes two images alike, by image."""

    vectors: Array
    group: Array  # Near-duplicates share a number.
    page: Array  # -1 for an image on no page.
    host: Array  # -1 likewise.

    @cached_property
    def luck(self) -> NDArray[np.float32]:
        """Fixed Gumbel noise: added to log weights, it turns the top of a ranking into a weighted sample."""
        return np.random.default_rng(0).gumbel(size=len(self.group)).astype(np.float32)


def best_matches(probabilities: Array, eligible: NDArray[np.bool_], where: Whereabouts, count: int) -> Ids:
    """The highest scores, with near-duplicates of the first few moved behind them."""
    ids = highest(probabilities, eligible, max(count, _CANDIDATES))
    firsts = np.sort(np.unique(where.group[ids[:_CANDIDATES]], return_index=True)[1])
    return np.concatenate([ids[firsts], np.delete(ids, firsts)])[:count]


def most_useful(probabilities: Array, y: Array, eligible: NDArray[np.bool_], where: Whereabouts, count: int) -> Ids:
    """Uncertain images whose answers say most about the other uncertain ones, spread over pages and hosts."""
    doubt = np.maximum(probabilities * (1 - probabilities), np.float32(1e-12))
    # A lottery weighted by doubt. The most doubtful alone would, in a large crawl, be a sliver of the hard cases.
    tickets = _DOUBT_POWER * np.log(doubt) + where.luck
    candidates = highest(tickets, eligible, max(count, _CANDIDATES))
    head = candidates[:_CANDIDATES]
    if len(head) < 2:
        return candidates[:count]
    answered = np.flatnonzero(~np.isnan(y))
    answered = answered[:: len(answered) // _MOST_ANSWERED + 1]
    picks = _pick_greedily(_covariance(head, answered, where), doubt[head], head, where, min(count, _CAREFUL_PICKS))
    return np.concatenate([head[picks], np.delete(candidates, picks)])[:count]


def _covariance(candidates: Ids, answered: Ids, where: Whereabouts) -> NDArray[np.float32]:
    """Between the candidates' scores, in a Gaussian process over pixels and pages that has seen `answered`."""
    ids, size = np.concatenate([candidates, answered]), len(candidates)
    rows = where.vectors[ids].astype(np.float32)
    rows -= rows.mean(axis=0)
    kernel = rows @ rows.T
    kernel /= max(kernel.diagonal().mean(), 1e-12)
    page = where.page[ids]
    kernel += np.float32(_PAGE_KERNEL) * ((page[:, None] == page) & (page >= 0))
    seen = kernel[size:, size:] + np.eye(len(answered), dtype=np.float32) * _NOISE
    explained = kernel[:size, size:] @ (np.linalg.inv(seen) @ kernel[size:, :size])
    covariance: NDArray[np.float32] = kernel[:size, :size] - explained
    return covariance


def _pick_greedily(
    covariance: NDArray[np.float32], doubt: Array, ids: Ids, where: Whereabouts, count: int
) -> list[int]:
    """Each pick removes the most variance from all candidates, given the picks before it."""
    worth = doubt.astype(np.float64)
    picks: list[int] = []
    places = [(where.page[ids], _SAME_PAGE), (where.host[ids], _SAME_HOST), (where.group[ids], _SAME_GROUP)]
    for _ in range(min(count, len(ids))):
        spread = covariance.diagonal() + _NOISE
        gain = worth * (np.einsum("ij,ij->i", covariance, covariance) + 1e-12) / spread
        gain[picks] = -1
        picks.append(pick := int(gain.argmax()))
        covariance -= np.outer(covariance[pick], covariance[pick] / spread[pick])
        for place, factor in places:
            worth[(place == place[pick]) & (place >= 0)] *= factor
    return picks
