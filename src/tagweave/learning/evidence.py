"""What is known about the images before any verdict, as arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tagweave.arrays import Array, Matrix
from tagweave.estimators.webgraph.graph import WebGraph

SAMPLE = 10_000  # Images that stand for a collection.


@dataclass(frozen=True)
class Evidence:
    """A signal that is not to be used has no columns, or is None."""

    pixels: Array  # (n, d), of any float type; may be memory-mapped.
    text: Array | None = None  # (n, t)
    graph: Matrix | None = None  # (N, N) raw edge weights. The first n nodes are the images, and the rest pages.
    groups: Array | None = None  # (n,): near-duplicates have one number.
    hosts: Array | None = None  # (pages,): a number for each page's host, or -1.

    @property
    def images(self) -> int:
        return len(self.pixels)

    @cached_property
    def words(self) -> Array:
        """`text`, with no columns if there is none."""
        return np.empty((self.images, 0), np.float32) if self.text is None else self.text

    @cached_property
    def has_words(self) -> Array:
        return np.asarray(self.words.any(axis=1))

    @cached_property
    def copies(self) -> Array:
        """`groups`, with each image in its own if there are none."""
        return np.arange(self.images) if self.groups is None else self.groups

    @cached_property
    def web(self) -> WebGraph:
        return WebGraph(self.graph, self.images)


class NameEvidence(NamedTuple):
    """How each image fits each label's name. A name that the encoder cannot read has only `mentions`."""

    similarity: Array  # (n, K): the best region's cosine with the name's direction.
    competition: Array  # (n, K): the log odds that the name wins a region from the others and the background, at best.
    logits: Array  # (n, K + 1): the logits of each name, and last of the background, for the whole image.
    competes: Array  # (K,) bool: it has such logits, and no label is below it.
    breadth: Array  # (K,): how near the name lies to the middle of all words, as "animal" does.
    mentions: Array  # (n, K), from 0 to 1: how plainly the text around the image says the name.

    @classmethod
    def of_mentions(cls, mentions: Array) -> "NameEvidence":
        images, labels = mentions.shape
        nothing = np.broadcast_to(np.float32(0), (images, labels + 1))
        return cls(nothing[:, 1:], nothing[:, 1:], nothing, np.zeros(labels, bool), np.zeros(labels), mentions)

    @property
    def is_visual(self) -> Array:
        return np.asarray(self.similarity.any(axis=0))

    def rows(self, which: Array | slice) -> "NameEvidence":
        return self._replace(
            similarity=self.similarity[which],
            competition=self.competition[which],
            logits=self.logits[which],
            mentions=self.mentions[which],
        )
