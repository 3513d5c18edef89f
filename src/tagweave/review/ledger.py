"""The standing verdicts in memory, kept in step with the log. A change reaches the disk first."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl

from tagweave.labels import entries as log
from tagweave.labels.entries import Entry, Verdict
from tagweave.labels.history import History
from tagweave.labels.rules import Rules
from tagweave.review.collection import Collection
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.standing import Answers, Standing, Table, columns_for

Rows = list[tuple[Verdict, int | None]]  # Each with its image's id.

_LEAVE_VERDICTS_ALONE = log.Named, log.Placed, log.Grouped, log.ThresholdChosen, log.AuditPlanned, log.FitOptions


class _Snapshot:
    def __init__(self, standing: Standing) -> None:
        self.standing, self.answers = standing, dict[str, Answers]()
        at = standing.statements.at
        self.rows = standing.statements.rows.height  # Grows with the verdicts that are set in place.
        images = standing.images.with_columns(at("source"))
        self.counts = {label: Counter[str]() for label in standing.labels}
        answers = pl.when("value").then(pl.lit("yes")).otherwise(pl.lit("no"))
        for table, name in (
            (images, answers),
            (standing.pages_and_hosts, pl.col("kind") + "s"),
            (images.filter(source="file"), pl.lit("imported")),
            (standing.pages_and_hosts.filter(at("source") == "file"), pl.lit("imported")),
        ):
            for column, what, count in table.select("column", what=name).group_by(pl.all()).len().iter_rows():
                self.counts[standing.labels[column]][what] += count


class Ledger:
    history: History  # It may lack the latest entries, where those only hold verdicts.
    entries: list[Entry]
    changes: int  # The latest entry whose effects can be seen.

    def __init__(self, workspace: Workspace, collection: Collection) -> None:
        self._store, self._collection = workspace.verdicts, collection
        self._lock = threading.RLock()
        self._blank = Answers.blank(collection.size)
        self._read()

    @property
    def revision(self) -> int:
        return self.entries[-1].revision if self.entries else 0

    @property
    def standing(self) -> Standing:
        """For pages and hosts. Its verdicts on images may be behind."""
        return self._snapshot.standing

    def answers(self, label: str | None) -> Answers:
        snapshot = self._snapshot
        if label not in snapshot.answers and label in snapshot.counts:
            snapshot.answers.setdefault(label, snapshot.standing.answers(label))
        return snapshot.answers.get(label or "", self._blank)

    def said(self, labels: list[str], images: Any = slice(None)) -> Table:
        """(images, labels): the verdicts, with those that they imply."""
        taxonomy = self.history.taxonomy
        family = taxonomy.family(labels)
        given = [self.answers(label) for label in family]
        y, order = (np.column_stack([getattr(one, part)[images] for one in given]) for part in ("merged", "order"))
        return columns_for(labels, family, Rules(taxonomy, family).implied(y, order), np.nan)

    def counts(self, label: str) -> Counter[str]:
        """Images with a "yes" and a "no", "pages" and "hosts" with a verdict, and how many of all are "imported"."""
        return self._snapshot.counts.get(label, Counter())

    def given(self, entry: int) -> tuple[Entry, log.Given]:
        found = self.entries[entry - 1]
        assert isinstance(found.change, log.Given)
        return found, found.change

    def catch_up(self) -> None:
        """Take in what has been stored since, as by `tagweave label`."""
        with self._lock:
            if self._store.last() != len(self.entries):
                history = self._store.history()
                if all(
                    isinstance(entry.change, _LEAVE_VERDICTS_ALONE) for entry in history.entries[len(self.entries) :]
                ):
                    self.history, self.entries, self.changes = history, list(history.entries), history.last
                else:
                    self._read()

    @contextmanager
    def changing(self) -> Iterator[list[tuple[Entry, Rows]]]:
        """Be up to date and the only writer, so that a change may depend on what is known.

        Reading everything again afterwards is always right. Verdicts that are put into the list may spare that.
        """
        stored: list[tuple[Entry, Rows]] = []
        with self._lock:
            self.catch_up()  # The slow part, while other programs can still write.
            with self._store.writing():
                self.catch_up()
                yield stored
            for entry, rows in stored:
                self._set_cells(entry, rows)
            self.catch_up()

    def _set_cells(self, entry: Entry, rows: Rows) -> None:
        given, images = entry.change, [image for _, image in rows if image is not None]
        assert isinstance(given, log.Given)
        is_plain = len(images) == len(rows) and not (
            images and self._collection.images["has_twin"].gather(images).any()
        )
        known = self.history.audited if given.source == "audit" else self._snapshot.counts.keys()
        if not is_plain or not set(given.labels) <= known:
            return
        self.entries.append(entry)
        for label in given.labels:
            before = self.answers(label)
            ids = np.array([image for verdict, image in rows if verdict.label == label])
            values = np.array([verdict.value for verdict, _ in rows if verdict.label == label], np.float32)
            was_open = np.isnan(before.merged[ids])
            is_audit = np.where(was_open, given.source == "audit", ~np.isnan(before.audit[ids]))
            order = self._snapshot.rows + np.flatnonzero([verdict.label == label for verdict, _ in rows])
            first = np.where(was_open, entry.id, before.first[ids])
            after = before.with_verdicts(ids, values, is_audit, entry.id, first, order)
            counts = self.counts(label).copy()
            counts["yes"], counts["no"] = (int(np.count_nonzero(after.merged == value)) for value in (1, 0))
            counts["imported"] -= sum(self.given(id)[1].source == "file" for id in before.entry[ids[~was_open]])
            self._snapshot.answers[label], self._snapshot.counts[label] = after, counts
        self._snapshot.rows += len(rows)
        self.changes = entry.id

    def _read(self) -> None:
        standing = Standing(self._collection.catalog, *self._store.read())
        snapshot = _Snapshot(standing)
        # The entries first: a reader who sees a verdict must find its entry.
        self.history, self.entries = standing.history, list(standing.history.entries)
        self._snapshot, self.changes = snapshot, standing.history.last
