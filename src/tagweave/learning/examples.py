"""The verdicts as a table of examples, in folds that keep pages and near-duplicates together."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tagweave.arrays import Array
from tagweave.estimators.folds import assign_folds, least_crowded_pages, page_groups
from tagweave.learning.agreement import agreement
from tagweave.learning.bags import Bags
from tagweave.learning.evidence import Evidence

_SLIGHT_AGREEMENT = 0.2
_NOES_A_YES = 5


@dataclass(frozen=True)
class Examples:
    rows: Array  # (L,) images, ascending.
    targets: Array  # (L, K): 1, 0, NaN for unknown, or the chance that a page's or host's verdict gives the image.
    y: Array  # (L, K): the images' own verdicts alone.
    groups: Array  # (L,): examples that are not independent share a number.
    folds: Array  # (L,)

    @classmethod
    def of(cls, evidence: Evidence, y: Array, bags: Bags, name_odds: Array) -> "Examples":
        judged = np.flatnonzero(~np.isnan(y).all(axis=1))
        shown, chances, sites = bags.examples(name_odds)
        rows = np.union1d(judged, shown)
        own, places = np.asarray(y[rows], np.float32), np.searchsorted(rows, shown)
        targets = own.copy()
        targets[places] = np.where(np.isnan(own[places]), chances, own[places])
        ties = evidence.copies.astype(np.int64)
        ties[shown] = np.where(np.isin(shown, judged), ties[shown], -1 - sites)
        pages = evidence.web.shown
        if not len(shown) and _pages_say_nothing(pages, rows, own, ties):
            pages = pages[:0]  # Then the folds split them, and the mix sees what a page is worth.
        groups = page_groups(pages, rows, own, ties) if len(rows) else rows
        return cls(rows, targets, own, groups, assign_folds(targets.round(), groups) if len(rows) else rows)

    def without(self, fold: int) -> "Examples":
        kept = self.folds != fold
        return Examples(self.rows[kept], self.targets[kept], self.y[kept], self.groups[kept], self.folds[kept])

    @cached_property
    def weights(self) -> Array:
        """(L, K), 0 without a verdict. Like answers in one group count as the root of their number."""
        alike = np.where(self.y == 1, *(self._in_its_group(self.y == answer) for answer in (1, 0)))
        return np.asarray(~np.isnan(self.y) / np.sqrt(np.maximum(alike, 1)))

    @cached_property
    def yeses(self) -> Array:
        """(K,): how many independent yeses the examples are worth."""
        chances = np.nan_to_num(self.targets)
        return np.asarray((chances / np.sqrt(np.maximum(self._in_its_group(chances), 1))).sum(axis=0))

    def _in_its_group(self, values: Array) -> Array:
        places = np.arange(len(self.rows))
        members = csr_array(
            (np.ones(len(places)), (self.groups, places)), (self.groups.max(initial=0) + 1, len(places))
        )
        return np.asarray((members @ values.astype(float))[self.groups])


def stand_ins(yeses: Any, noes: Any) -> Any:
    """Where noes are scarce, unjudged images count as this many. The yeses among those err towards caution."""
    return _NOES_A_YES * yeses / (1 + noes)


def _pages_say_nothing(shown: csr_array, rows: Array, y: Array, copies: Array) -> bool:
    """Whether verdicts on one page agree little more than any do, as in folders by date. In doubt, they agree."""
    page, row = least_crowded_pages(shown, rows)
    on_pages = csr_array((np.ones(len(row)), (row, page)), (len(rows), shown.shape[0]))
    products, most = (part.sum() for part in agreement(on_pages, y, copies[rows]))
    return bool(products + np.sqrt(max(most, 0) / 2) < _SLIGHT_AGREEMENT * most)
