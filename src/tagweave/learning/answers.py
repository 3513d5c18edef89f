"""The verdicts, as a table over the nodes that have any."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tagweave.learning.webgraph.arrays import Array
from tagweave.learning.webgraph.features import sample

_STAND_INS = 500
_PAGES_A_HOST = 2
_ENOUGH_IMAGES = 5  # With one verdict. Then pages, whose scores are on a scale of their own, are not needed for it.


@dataclass(frozen=True)
class Answers:
    rows: Array  # (L,) sorted nodes.
    y: Array  # (L, K)
    queued: Array  # (L, K) bool
    images: int

    @classmethod
    def at(cls, rows: Array, y: Array, page_y: Array | None, queued: Array | None) -> "Answers":
        images = rows[rows < len(y)]
        pages = y[:0] if page_y is None else page_y[rows[len(images) :] - len(y)]
        own, from_queue = y[images], np.zeros((len(rows), y.shape[1]), bool)
        for kind in 0, 1:
            pages = np.where((pages == kind) & ((own == kind).sum(axis=0) >= _ENOUGH_IMAGES), np.nan, pages)
        if queued is not None:
            from_queue[: len(images)] = queued[images]
        return cls(rows, np.r_[own, pages].astype(np.float32), from_queue, len(y))

    @cached_property
    def has_positives(self) -> Array:
        return np.asarray((self.y == 1).any(axis=0))

    def with_stand_ins(self, labels: Array, least_noes: int = 1) -> tuple[Array, Array]:
        """`rows` and their verdicts on `labels`, then random images as noes for a label that has too few."""
        y = self.y[:, labels]
        lacking = (y == 0).sum(axis=0) < least_noes
        extra = np.setdiff1d(sample(self.images, _STAND_INS * lacking.any()), self.rows[(y == 1).any(axis=1)])
        noes = np.broadcast_to(np.where(lacking, 0, np.nan), (len(extra), len(labels)))
        return np.r_[self.rows, extra], np.r_[y, noes]


def whole_hosts(hosts: Array, page_y: Array) -> Array:
    """A group for each page. A host whose pages all have the same verdicts has one verdict, and is one group."""
    verdicts = np.nan_to_num(page_y, nan=-1)
    _, first, host_of = np.unique(hosts, return_index=True, return_inverse=True)
    mixed = np.bincount(host_of, (verdicts != verdicts[first[host_of]]).any(axis=1)) > 0
    return np.where(mixed[host_of] | (hosts < 0), np.arange(len(hosts)), first[host_of])


def few_of_each(groups: Array, page_y: Array) -> Array:
    """`page_y` for a few pages of each group: a host's thousand pages are not a thousand examples to judge by."""
    order = np.lexsort((np.random.default_rng(0).random(len(groups)), groups))
    surplus = order[np.arange(len(groups)) - np.searchsorted(groups[order], groups[order]) >= _PAGES_A_HOST]
    page_y = page_y.copy()
    page_y[surplus] = np.nan
    return page_y
