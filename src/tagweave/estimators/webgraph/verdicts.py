"""The verdicts on images and pages, as a table over the labelled nodes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tagweave.arrays import Array, sample
from tagweave.errors import InputError

_ENOUGH_NEGATIVES = 4  # Fewer, beside many positives, cannot stand for everything else.
_WEAK_NEGATIVES = 1000
_WEAK_WEIGHT = 4.0  # Of all weak negatives together, for each positive.
_HEAVIEST_WEAK = 0.25
_SCANNED_CELLS = 1 << 18


def checked_table(values: Array, rows: int, labels: int | None, name: str) -> Array:
    """`values` with one column a label."""
    table = np.asarray(values)
    table = table[:, None] if table.ndim == 1 else table
    if table.ndim != 2 or len(table) != rows or not table.shape[1] or labels not in (None, table.shape[1]):
        raise InputError(f"{name} must have {rows} rows and {labels or 'one or more'} columns; it is {table.shape}.")
    return table if table.dtype.kind == "f" else table.astype(np.float32)


def _known_rows(table: Array) -> Array:
    step = max(_SCANNED_CELLS // table.shape[1], 1)
    known = np.zeros(len(table), bool)
    for start in range(0, len(table), step):
        part = table[start : start + step]
        known[start + np.flatnonzero(part == part) // table.shape[1]] = True
    return np.flatnonzero(known)


@dataclass(frozen=True)
class VerdictTable:
    rows: Array  # (L,) sorted nodes.
    signs: Array  # (L, K): +1, -1, or 0 for unknown.
    weak: Array  # (L, K): unlabelled images that stand in for the negatives of a label with next to none.

    @classmethod
    def read(cls, y: Array, page_y: Array | None, pages: int, weak_negatives: bool) -> "VerdictTable":
        """`y` is (n, K) and `page_y` (pages, K), of 1, 0 or NaN."""
        page_y = y[:0] if page_y is None else checked_table(page_y, pages, y.shape[1], "page_y")
        image_rows, page_rows = _known_rows(y), _known_rows(page_y)
        known = np.r_[y[image_rows], page_y[page_rows]]
        if (strange := known[(known != 0) & (known != 1) & ~np.isnan(known)]).size:
            raise InputError(f"Labels must be 1, 0, or NaN for unknown, not {strange[0]:g}.")
        positives, negatives = (known == 1).sum(axis=0), (known == 0).sum(axis=0)
        lacking = (negatives < _ENOUGH_NEGATIVES) & (positives > _ENOUGH_NEGATIVES * negatives) & weak_negatives
        candidates = sample(len(y), _WEAK_NEGATIVES if lacking.any() else 0)
        image_rows = np.union1d(image_rows, candidates)
        rows, known = np.r_[image_rows, page_rows + len(y)], np.r_[y[image_rows], page_y[page_rows]]
        weak = np.isnan(known) & lacking & np.isin(rows, candidates)[:, None]
        return cls(rows, (known == 1).astype(np.int8) - ((known == 0) | weak), weak)

    @cached_property
    def counts(self) -> Array:
        """(K, 2): the positives and the true negatives."""
        return np.column_stack([(self.signs > 0).sum(axis=0), ((self.signs < 0) & ~self.weak).sum(axis=0)])

    @property
    def unit(self) -> Array:
        """The weight of one verdict in each label's mean loss."""
        return np.asarray(1 / np.maximum(self.counts.sum(axis=1), 1))

    def weights(self, labels: Array) -> Array:
        """(L, len(labels)), with 1 for a verdict."""
        weak = self.weak[:, labels]
        weak_weights = np.minimum(
            _WEAK_WEIGHT * self.counts[labels, 0] / np.maximum(weak.sum(axis=0), 1), _HEAVIEST_WEAK
        )
        return np.where(weak, weak_weights, np.abs(self.signs[:, labels]))

    @property
    def y(self) -> Array:
        return np.where(self.signs == 0, np.float32(np.nan), self.signs > 0)
