"""What is known about the images before any verdict, as arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tagweave.learning.webgraph.arrays import Array, Matrix
from tagweave.learning.webgraph.features import sample
from tagweave.learning.webgraph.graph import Web, checked_graph
from tagweave.learning.webgraph.model import Options
from tagweave.learning.webgraph.neighbourhood import Neighbourhood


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
    def neighbourhood(self) -> Neighbourhood:
        return Neighbourhood(
            Web(checked_graph(self.graph, self.images), self.images, Options.alpha, Options.gamma2_ratio)
        )

    @property
    def web(self) -> Web:
        return self.neighbourhood.web

    @cached_property
    def links_matter(self) -> bool:
        """Whether linked images have more in common than chance would give, by their pixels or else by their text."""
        values = self.pixels if self.pixels.shape[1] else self.words
        if not self.web.matrix.nnz or not values.shape[1]:
            return bool(self.web.matrix.nnz)
        correlation, chance = self.neighbourhood.agreement(np.asarray(values[:, sample(values.shape[1], 8)], "f4"))
        return bool(np.median(correlation) > chance / 2)


@dataclass(frozen=True)
class NameEvidence:
    """How each image fits each label's name, (n, K). A label without one of the two has a column of zeros there."""

    looks: Array  # The cosine of the image's best region with the name's direction.
    mentions: Array  # From 0 to 1: how plainly the text around the image says the name.

    @classmethod
    def none(cls, images: int, labels: int) -> "NameEvidence":
        nothing = np.broadcast_to(np.float32(0), (images, labels))
        return cls(nothing, nothing)

    def rows(self, which: Array) -> "NameEvidence":
        return NameEvidence(self.looks[which], self.mentions[which])
