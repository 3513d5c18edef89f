"""Each label's audit plan. It is drawn once, from the scores of that moment, and kept in the log."""

import io
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagweave.labels.entries import AuditPlanned
from tagweave.review.collection import Collection
from tagweave.review.ledger import Ledger
from tagweave.sampling.audit import AuditPlan, stratify
from tagweave.workspace.verdicts import VerdictStore

_ADDED_LATER = 255
_PLANS_IN_MEMORY = 8


class Audits:
    def __init__(self, store: VerdictStore, ledger: Ledger, collection: Collection) -> None:
        self._store, self._ledger = store, ledger
        self._order = np.argsort(collection.lottery, kind="stable")
        self._lottery = collection.lottery[self._order]
        self._plan = lru_cache(_PLANS_IN_MEMORY)(self._read)

    def plan(self, label: str) -> AuditPlan:
        """Answers that came without a plan, as from a file, are measured against one stratum of all images."""
        return self._plan(self._entry(label))

    def begin(self, label: str, probabilities: NDArray[Any], threshold: float) -> None:
        """Draw the label's plan, unless it has one. Nobody sees an image of it before it is on disk."""
        if self._entry(label) is None:
            strata = stratify(probabilities, threshold)[self._order]
            np.savez(data := io.BytesIO(), lottery=self._lottery, strata=strata)
            with self._ledger.changing():
                if self._entry(label) is None and self._ledger.history.find(label):
                    self._store.append(AuditPlanned(label), data=data.getvalue())

    def _entry(self, label: str) -> int | None:
        found = self._ledger.history.find(label)
        return found.audit_plan if found else None

    def _read(self, entry: int | None) -> AuditPlan:
        strata = np.full(len(self._order), _ADDED_LATER, np.uint8)
        if entry is not None:
            with np.load(io.BytesIO(self._store.data(entry))) as stored:
                known = stored["lottery"]
                rows = np.searchsorted(known, self._lottery).clip(max=len(known) - 1)
                strata[self._order] = np.where(known[rows] == self._lottery, stored["strata"][rows], _ADDED_LATER)
        return AuditPlan.of(strata, self._order)
