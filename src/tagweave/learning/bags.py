"""Verdicts on pages and hosts. A no is one for all their images; a yes says that some of those have the label."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from tagweave.arrays import Array
from tagweave.estimators.logistic import logit, sigmoid
from tagweave.learning.evidence import Evidence

SURE = 4.6  # Log odds: people are right 99 times in 100.
_SHARE_ON_A_YES = 1 / 3  # Of the images of a page or host with a yes, before anything else is known of them.
_EXAMPLES_A_BAG = 8


@dataclass(frozen=True)
class Bags:
    """A host whose pages all have the same verdicts is one bag. Any other page with a verdict is its own."""

    y: Array  # (W, K)
    shows: csr_array  # (W, n) of ones.

    @classmethod
    def of(cls, evidence: Evidence, page_y: Array | None, labels: int) -> "Bags":
        if page_y is None or evidence.graph is None:
            return cls(np.empty((0, labels), np.float32), csr_array((0, evidence.images), dtype=np.float32))
        pages, verdicts = np.arange(len(page_y)), np.nan_to_num(page_y, nan=-1)
        hosts = -1 - pages if evidence.hosts is None else np.where(evidence.hosts < 0, -1 - pages, evidence.hosts)
        _, first, host_of = np.unique(hosts, return_index=True, return_inverse=True)
        is_mixed = np.bincount(host_of, (verdicts != verdicts[first[host_of]]).any(axis=1)) > 0
        judged = np.flatnonzero((verdicts >= 0).any(axis=1))
        leaders, bag_of = np.unique(np.where(is_mixed[host_of], pages, first[host_of])[judged], return_inverse=True)
        members = csr_array((np.ones(len(judged), np.float32), (bag_of, judged)), (len(leaders), len(pages)))
        return cls(page_y[leaders], csr_array(members @ evidence.web.shown).sign())

    def said(self, answer: int) -> Array:
        """(n, K): whether a bag with this answer shows the image."""
        return np.asarray(self.shows.T @ (self.y == answer).astype(np.float32) > 0)

    def shifts(self, log_odds: Array) -> Array:
        """(n, K): what these verdicts add. An image that is on both kinds of bag, such as a logo, is a no."""
        shifts = np.zeros_like(log_odds)
        for label in np.flatnonzero(~np.isnan(self.y).all(axis=0)):
            odds, (yeses, noes) = log_odds[:, label], (self.shows[self.y[:, label] == answer] for answer in (1, 0))
            raised = odds + max(logit(_SHARE_ON_A_YES) - logit(sigmoid(odds).mean()), 0)
            # Given that at least one image of each bag has the label.
            some = np.maximum(-np.expm1(-(yeses @ np.logaddexp(0, raised))), sigmoid(-SURE))
            least = np.ones(len(odds))
            np.minimum.at(least, yeses.indices, np.repeat(some, np.diff(yeses.indptr)))
            given = np.maximum(np.minimum(logit(sigmoid(raised) / least), SURE), raised)
            shifts[yeses.indices, label] = (given - odds)[yeses.indices]
            shifts[noes.indices, label] = -SURE
        return shifts

    def examples(self, log_odds: Array) -> tuple[Array, Array, Array]:
        """A few images of each bag, their chances (NaN where no verdict bears on them), and their bags."""
        bag, image = self.shows.nonzero()
        order = np.lexsort((np.random.default_rng(0).random(len(bag)), bag))
        chosen = order[np.arange(len(order)) - np.searchsorted(bag[order], bag[order]) < _EXAMPLES_A_BAG]
        images, first = np.unique(image[chosen], return_index=True)
        if not len(images):
            return images, log_odds[:0], images
        chances = np.where(self.said(1)[images], sigmoid((log_odds + self.shifts(log_odds))[images]), np.nan)
        return images, np.where(self.said(0)[images], 0, chances), bag[chosen][first]
