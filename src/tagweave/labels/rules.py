"""What a taxonomy means for arrays of shape (images, labels)."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagweave.arrays import Array
from tagweave.labels.taxonomy import Taxonomy

Mask = NDArray[np.bool_]


class Group(NamedTuple):
    members: list[int]
    within: int | None  # Their common parent.


class Rules:
    """For arrays with a column for each of `labels`. Another label is passed over as a parent, and ends its group."""

    def __init__(self, taxonomy: Taxonomy, labels: Sequence[str]) -> None:
        column = {label: k for k, label in enumerate(labels)}
        self.paths = [[column[level] for level in taxonomy.path(label) if level in column] for label in labels]
        # (parent, child), from the top down.
        self.edges = list(dict.fromkeys(edge for path in self.paths for edge in pairwise(path)))
        whole = [(group, taxonomy.common_parent(group)) for group in taxonomy.groups if column.keys() >= set(group)]
        groups = [
            Group([column[label] for label in group], None if parent is None else column[parent])
            for group, parent in whole
            if parent is None or parent in column
        ]
        # A group comes after those that decide its parent. Of two for the same images, the finer decides the coarser.
        self.groups = sorted(groups, key=lambda group: (self._depth([group.within]), -self._depth(group.members)))

    def __bool__(self) -> bool:
        return bool(self.edges or self.groups)

    def implied(self, y: Array, order: Array | None = None) -> Array:
        """The verdicts `y` (1, 0 or NaN) with all that follows from them.

        Of two that contradict each other, the one with the higher `order` wins, by default a yes. The exception is a
        no for every label of a group: those stand, as some images are none of them.
        """
        if not self:
            return y
        rows = np.flatnonzero(~np.isnan(y).all(axis=1))
        given = y[rows]
        yes, no = given == 1, given == 0
        self.spread(yes, no)
        if len(torn := np.flatnonzero((yes & no).any(axis=1))):
            yes[torn], no[torn] = self._latest_first(given[torn], given[torn] if order is None else order[rows[torn]])
        known = -1
        while known < (known := int(yes.sum())):
            for members, within in self.groups:
                is_last = (np.count_nonzero(~no[:, members], axis=1) == 1) & (within is None or yes[:, within])
                yes[:, members] |= ~no[:, members] & is_last[:, None]
                self.spread(yes, no)
        result = y.copy()
        result[rows] = np.where(yes | no, yes, np.nan)
        return result

    def consistent(self, probabilities: Array) -> Array:
        """A parent's is at least each child's. A group's add up to their common parent's, or else to 1."""
        if not self:
            return probabilities
        p = self.raised(probabilities)
        floor = np.zeros_like(p)  # What the groups so far have settled below a label.
        for members, within in self.groups:
            spare = np.maximum((1 if within is None else p[:, within]) - floor[:, members].sum(axis=1), 0)
            shares = np.maximum(p[:, members] - floor[:, members], np.finfo(p.dtype).tiny)
            p[:, members] = floor[:, members] + spare[:, None] * (shares / shares.sum(axis=1, keepdims=True))
            for above in {above for member in members for above in self.paths[member][self._depth([within]) : -1]}:
                below = [member for member in members if above in self.paths[member]]
                floor[:, above] = np.maximum(floor[:, above], p[:, below].sum(axis=1))
            np.clip(p, floor, 1, out=p)
            for parent, child in self.edges:
                np.minimum(p[:, child], p[:, parent], out=p[:, child])
        return p

    def raised(self, values: Array) -> Array:
        """Each label's value, or the highest below it."""
        values = values.copy()
        for parent, child in reversed(self.edges):
            np.maximum(values[:, parent], values[:, child], out=values[:, parent])
        return values

    def spread(self, yes: Mask, no: Mask) -> None:
        """In place: a yes goes up, is a no for the rest of its group, and a no goes down."""
        yes[:] = self.raised(yes)
        for members, _ in self.groups:
            no[:, members] |= yes[:, members].sum(axis=1, keepdims=True) > yes[:, members]
        for parent, child in self.edges:
            no[:, child] |= no[:, parent]

    def _latest_first(self, y: Array, order: Array) -> tuple[Mask, Mask]:
        """Each verdict counts if the later ones have left it open. Then it cannot contradict them."""
        tied = np.zeros(y.shape[1], bool)
        tied[[label for tie in [*self.edges, *(group.members for group in self.groups)] for label in tie]] = True
        yes, no = (y == 1) & ~tied, (y == 0) & ~tied
        while (is_open := ~(np.isnan(y) | yes | no)).any():
            rows = np.flatnonzero(is_open.any(axis=1))
            cells = rows, np.where(is_open[rows], order[rows], -np.inf).argmax(axis=1)
            yes[cells], no[cells] = y[cells] == 1, y[cells] == 0
            self.spread(yes, no)
        return yes, no

    def _depth(self, labels: Sequence[int | None]) -> int:
        return max(0 if label is None else len(self.paths[label]) for label in labels)
