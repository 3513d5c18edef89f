"""Each label's audit plan. It follows the latest fit until its first answer, and from then on is fixed on disk."""

import hashlib
import threading
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagweave.files import atomic
from tagweave.learning.audit import AuditPlan, stratify
from tagweave.review.collection import Collection

_ADDED_LATER = 255
_PLANS_IN_MEMORY = 8


class Audits:
    def __init__(self, folder: Path, collection: Collection) -> None:
        self._folder, self._lottery = folder, collection.lottery
        self._order = np.argsort(self._lottery, kind="stable")
        self._lock = threading.Lock()
        self._plans: dict[str, AuditPlan] = {}

    def draft(self, label: str, probabilities: NDArray[Any] | None, threshold: float | None) -> AuditPlan:
        """A new plan, for an audit that has no answer yet."""
        strata = np.zeros(len(self._order), np.uint8)
        if probabilities is not None and threshold is not None:
            strata = stratify(probabilities, threshold)
        with self._lock:
            return self._keep(label, AuditPlan.of(strata, self._order))

    def current(self, label: str) -> AuditPlan:
        with self._lock:
            return self._plans.get(label) or self._keep(label, AuditPlan.of(self._stored_strata(label), self._order))

    def fix(self, label: str) -> None:
        """Store the plan that the user was shown."""
        strata = np.zeros(len(self._order), np.uint8)
        for stratum, members in enumerate(self.current(label).strata):
            strata[members] = stratum
        with atomic(self._file(label)) as partial:
            np.savez(partial, lottery=self._lottery[self._order], strata=strata[self._order])

    def _keep(self, label: str, plan: AuditPlan) -> AuditPlan:
        self._plans = {**dict(list(self._plans.items())[1 - _PLANS_IN_MEMORY :]), label: plan}
        return plan

    def _stored_strata(self, label: str) -> NDArray[np.uint8]:
        strata = np.full(len(self._order), _ADDED_LATER, np.uint8)
        if self._file(label).exists():
            with np.load(self._file(label)) as stored:
                known, now = stored["lottery"], self._lottery[self._order]
                rows = np.searchsorted(known, now).clip(max=len(known) - 1)
                strata[self._order] = np.where(known[rows] == now, stored["strata"][rows], _ADDED_LATER)
        return strata

    def _file(self, label: str) -> Path:
        return self._folder / f"{hashlib.sha256(label.encode()).hexdigest()[:32]}.npz"
