"""The verdicts in memory, kept in step with the store. A change reaches the disk first."""

import threading
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagweave.errors import InputError
from tagweave.labels.identity import known_spelling
from tagweave.review import schemas
from tagweave.review.collection import Collection, UnknownError
from tagweave.steps.truth import read_truth
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts import Verdict

MOST_LABELS = 2000
Column = NDArray[np.float32]


class Answers(NamedTuple):
    """One label's verdicts by image: 1, 0 or NaN. The arrays never change, so readers need no lock."""

    training: Column
    audit: Column
    merged: Column
    yes: int
    no: int

    @classmethod
    def of(cls, training: Column, audit: Column) -> "Answers":
        merged = training if np.isnan(audit).all() else np.where(np.isnan(training), audit, training)
        return cls(training, audit, merged, int(np.count_nonzero(merged == 1)), int(np.count_nonzero(merged == 0)))


class Ledger:
    def __init__(self, workspace: Workspace, collection: Collection) -> None:
        self._workspace, self._store, self._collection = workspace, workspace.verdicts, collection
        self._lock = threading.Lock()
        blank = np.full(collection.size, np.nan, np.float32)
        self._blank = Answers.of(blank, blank)
        self._read()

    def _read(self) -> None:
        training, audit = read_truth(self._workspace), read_truth(self._workspace, "audit")
        columns = [dict(zip(truth.labels, truth.y.T.copy(), strict=True)) for truth in (training, audit)]
        self._answers = {
            label: Answers.of(*(scope.get(label, self._blank.merged) for scope in columns))
            for label in {*training.labels, *audit.labels}
        }
        self.page_verdicts = (
            {} if training.page_y is None else dict(zip(training.labels, training.page_y.T, strict=True))
        )
        self.names, self.thresholds = self._store.names(), self._store.thresholds()
        self.labels = self._store.labels()
        self.revision = training.revision

    def catch_up(self) -> None:
        """Take in what another program, such as `tagweave label`, has stored."""
        with self._lock:
            if self._store.revision() != self.revision:
                self._read()
            self.thresholds = self._store.thresholds()

    def answers(self, label: str | None) -> Answers:
        return self._answers.get(label or "", self._blank)

    def add_label(self, name: str, description: str, fit_names: Iterable[str]) -> str:
        with self._lock:
            label = self._spelling([name], fit_names)[name]
            if description or label not in [*self.labels, *fit_names]:
                self._store.set_name(label, description or label)
                self._read()
        return label

    def drop_label(self, label: str) -> None:
        with self._lock:
            self._store.drop_label(label)
            self._read()

    def choose_threshold(self, label: str, threshold: float | None) -> None:
        with self._lock:
            self._store.set_threshold(label, threshold)
            self.thresholds = self._store.thresholds()

    def record(self, request: schemas.Verdicts, fit_names: Iterable[str]) -> list[int]:
        """Store a request's verdicts, or none if one is wrong. Returns the actions to undo them by."""
        verdicts, ids = self._resolve(request)
        with self._lock:
            spelling = self._spelling([str(verdict.label) for verdict in verdicts], fit_names)
            scopes: dict[bool, list[tuple[Verdict, int | None]]] = {}
            for verdict, image in zip(verdicts, ids, strict=True):
                label = spelling[str(verdict.label)]
                answers = self.answers(label)
                # An audited image stays out of training wherever its answer is corrected, and the other way round.
                audit = (
                    image is not None
                    and bool(np.isnan(answers.training[image]))
                    and (request.audit or not np.isnan(answers.audit[image]))
                )
                scopes.setdefault(audit, []).append((verdict._replace(label=label), image))
            return [self._commit(rows, audit) for audit, rows in scopes.items()]

    def undo(self, actions: Sequence[int]) -> None:
        with self._lock:
            undone = [self._store.undo(action) for action in actions]
            self._read()
        if not all(undone):
            raise UnknownError(f"There is no action {actions[undone.index(False)]} to undo.")

    def _resolve(self, request: schemas.Verdicts) -> tuple[list[Verdict], list[int | None]]:
        on_images = [given for given in request.verdicts if given.image is not None]
        if request.audit and len(on_images) < len(request.verdicts):
            raise InputError("An audit answer is about an image, not a page or host.")
        ids = self._collection.find([str(given.image) for given in on_images])
        keys = self._collection.images.select("sha256", "content_id")[ids].rows()
        verdicts = [
            Verdict("image", sha256, given.label, given.value, content_id)
            for given, (sha256, content_id) in zip(on_images, keys, strict=True)
        ]
        for given in request.verdicts:
            if given.page is not None:
                verdicts.append(Verdict("page", given.page, given.label, given.value))
            elif given.host is not None:
                verdicts.append(Verdict("host", given.host.strip().lower(), given.label, given.value))
        for kind in {verdict.kind for verdict in verdicts} - {"image"}:
            self._collection.check_known(kind, [verdict.subject for verdict in verdicts if verdict.kind == kind])
        return verdicts, [*ids.tolist(), *[None] * (len(verdicts) - len(ids))]

    def _spelling(self, names: Sequence[str], fit_names: Iterable[str]) -> dict[str, str]:
        known = [*self.labels, *fit_names]
        spelling = known_spelling(names, [*reversed(names), *known])
        new = set(spelling.values()) - set(known)
        if any("|" in label or not label.isprintable() for label in new):
            raise InputError("A label's name cannot hold control characters, or |, which separates tags in a table.")
        if new and len({*known, *new}) > MOST_LABELS:
            raise InputError(f"The review server makes no more than {MOST_LABELS:,} labels.")
        return spelling

    def _commit(self, rows: list[tuple[Verdict, int | None]], audit: bool) -> int:
        labels = list(dict.fromkeys(str(verdict.label) for verdict, _ in rows))
        action = self._store.record((verdict for verdict, _ in rows), labels, audit=audit)
        ids = [image for _, image in rows if image is not None]
        # Reading everything again is always right. The usual click needs only its own cells set.
        if len(ids) < len(rows) or self._collection.images["has_twin"].gather(ids).any():
            self._read()
            return action
        for label in labels:
            columns: list[Any] = list(self.answers(label)[:2])
            changed = columns[audit] = columns[audit].copy()
            for verdict, image in rows:
                if verdict.label == label:
                    changed[image] = np.nan if verdict.value is None else verdict.value
            self._answers[label] = Answers.of(*columns)
        self.labels = list(dict.fromkeys([*self.labels, *labels]))
        self.revision += not audit
        return action
