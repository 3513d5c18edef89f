"""Audit plans as the log keeps them: each image's stratum, under a number that outlasts changes of the catalog."""

import io
from functools import cached_property, lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagweave.arrays import Array
from tagweave.review.audits.sample import AuditPlan, stratify
from tagweave.workspace.catalog import Catalog
from tagweave.workspace.verdicts.log import VerdictStore

_ADDED_LATER = 255
_PLANS_IN_MEMORY = 8


class AuditPlans:
    def __init__(self, store: VerdictStore, catalog: Catalog) -> None:
        self._store, self._catalog = store, catalog
        self.plan = lru_cache(_PLANS_IN_MEMORY)(self._read)

    def draw(self, probabilities: Array, threshold: float) -> bytes:
        """The data of a new plan's entry."""
        order, lottery = self._lottery
        np.savez(data := io.BytesIO(), lottery=lottery, strata=stratify(probabilities, threshold)[order])
        return data.getvalue()

    @cached_property
    def _lottery(self) -> tuple[NDArray[np.intp], Array]:
        """The images in a random order, and their numbers, which outlast new sources and edits of their metadata."""
        number = pl.col("content_id").str.slice(-15).str.to_integer(base=16)
        numbers = self._catalog.images.select(number).collect().to_series().to_numpy()
        order = np.argsort(numbers, kind="stable")
        return order, numbers[order]

    def _read(self, entry: int | None) -> AuditPlan:
        """Answers that came without a plan, as from a file, are measured against one stratum of all images."""
        order, lottery = self._lottery
        strata = np.full(len(order), _ADDED_LATER, np.uint8)
        if entry is not None:
            with np.load(io.BytesIO(self._store.data(entry))) as stored:
                known = stored["lottery"]
                rows = np.searchsorted(known, lottery).clip(max=len(known) - 1)
                strata[order] = np.where(known[rows] == lottery, stored["strata"][rows], _ADDED_LATER)
        return AuditPlan.of(strata, order)
