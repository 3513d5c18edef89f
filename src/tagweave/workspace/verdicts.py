"""What the user has said, in SQLite: verdicts, labels given by name, and chosen thresholds.

Verdicts are appended in actions (one import, or one click), and later ones outrank earlier ones. So undoing an
action, or replacing an import, only deletes rows.
"""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

from tagweave.errors import TagweaveError
from tagweave.files import disk_full

Subject = Literal["image", "page", "host"]
Scope = Literal["training", "audit", "all"]

_SECONDS_TO_WAIT_FOR_A_WRITER = 120
_SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS actions (
    id INTEGER PRIMARY KEY AUTOINCREMENT, file BLOB UNIQUE, labels TEXT NOT NULL, audit INTEGER NOT NULL,
    time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP);
CREATE TABLE IF NOT EXISTS verdicts (
    action INTEGER NOT NULL REFERENCES actions ON DELETE CASCADE, kind TEXT NOT NULL, subject TEXT NOT NULL,
    label TEXT, value INTEGER, content_id TEXT);
CREATE INDEX IF NOT EXISTS verdicts_by_action ON verdicts (action);
CREATE TABLE IF NOT EXISTS names (label TEXT PRIMARY KEY, description TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS thresholds (label TEXT PRIMARY KEY, threshold REAL NOT NULL);
CREATE TABLE IF NOT EXISTS revision (id INTEGER PRIMARY KEY, number INTEGER NOT NULL);
INSERT OR IGNORE INTO revision VALUES (0, 0);
PRAGMA user_version = 1;
COMMIT;
"""


class Verdict(NamedTuple):
    kind: Subject
    subject: str  # An image's SHA-256, a page's address, or a host.
    label: str | None  # None stands for every label of the action; the action's later rows overrule it.
    value: bool | None  # None makes the answer unknown again.
    content_id: str | None = None  # Finds an image after its metadata was edited.


class VerdictStore:
    """Safe to share between threads and processes. A change is on disk when its method returns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._connected() as database:
            if database.execute("PRAGMA user_version").fetchone() == (0,):
                database.executescript(_SCHEMA)

    def record(
        self, verdicts: Iterable[Verdict], labels: Sequence[str], *, file: str | None = None, audit: bool = False
    ) -> int:
        """Store one action about `labels` and return its id. An earlier import of the same `file` is replaced."""
        with self._change(refit=not audit) as database:
            name = file and os.fsencode(file)  # A path need not be valid UTF-8.
            database.execute("DELETE FROM actions WHERE file = ?", (name,))
            values = name, json.dumps(list(labels)), audit
            insert = "INSERT INTO actions (file, labels, audit) VALUES (?, ?, ?) RETURNING id"
            [(action,)] = database.execute(insert, values).fetchall()
            database.executemany("INSERT INTO verdicts VALUES (?, ?, ?, ?, ?, ?)", ((action, *v) for v in verdicts))
        return int(action)

    def undo(self, action: int) -> bool:
        """Take back an action that was not an import. Returns whether there was one."""
        with self._change() as database:
            return database.execute("DELETE FROM actions WHERE id = ? AND file IS NULL", (action,)).rowcount > 0

    def read(self, scope: Scope) -> tuple[dict[int, list[str]], list[tuple[Any, ...]]]:
        """Each action's labels, and the rows (action, *Verdict, given in review), both oldest first."""
        chosen = {"training": "NOT audit", "audit": "audit", "all": "TRUE"}[scope]
        with self._connected() as database:
            database.execute("BEGIN")
            actions = database.execute(f"SELECT id, labels FROM actions WHERE {chosen} ORDER BY id").fetchall()
            rows = database.execute(
                "SELECT verdicts.*, file IS NULL FROM verdicts JOIN actions ON id = action "
                f"WHERE {chosen} ORDER BY verdicts.rowid"
            ).fetchall()
        return {action: json.loads(labels) for action, labels in actions}, rows

    def labels(self) -> list[str]:
        """Every label that has a verdict or was given by name."""
        lists = self._query("SELECT labels FROM actions GROUP BY labels ORDER BY min(id)")
        return list(dict.fromkeys([*(label for (labels,) in lists for label in json.loads(labels)), *self.names()]))

    def files(self) -> list[str]:
        """The label files that were imported."""
        return [os.fsdecode(file) for (file,) in self._query("SELECT file FROM actions WHERE file IS NOT NULL")]

    def count(self) -> int:
        """How many images, pages and hosts have a verdict."""
        return int(self._query("SELECT count(DISTINCT subject) FROM verdicts")[0][0])

    def revision(self) -> int:
        """A number that grows with every change that calls for a refit."""
        return int(self._query("SELECT number FROM revision")[0][0])

    def names(self) -> dict[str, str]:
        """Labels given by name, with their descriptions. Every fit includes them."""
        return dict(self._query("SELECT label, description FROM names ORDER BY rowid"))

    def set_name(self, label: str, description: str | None) -> None:
        """Add a label by name or, with None, drop the name."""
        self._set("names", label, description, refit=True)

    def drop_label(self, label: str) -> None:
        """Forget a label's name, its threshold and the verdicts given on it in review. Imports stay whole."""
        with self._change() as database:
            for table in ("names", "thresholds"):
                database.execute(f"DELETE FROM {table} WHERE label = ?", (label,))
            for action, stored in database.execute("SELECT id, labels FROM actions WHERE file IS NULL").fetchall():
                if label in (labels := json.loads(stored)):
                    labels.remove(label)
                    database.execute("UPDATE actions SET labels = ? WHERE id = ?", (json.dumps(labels), action))
                    database.execute("DELETE FROM verdicts WHERE action = ? AND label = ?", (action, label))

    def thresholds(self) -> dict[str, float]:
        """Thresholds that the user chose, which outrank the fit's."""
        return dict(self._query("SELECT label, threshold FROM thresholds"))

    def set_threshold(self, label: str, threshold: float | None) -> None:
        self._set("thresholds", label, threshold, refit=False)

    def copy_to(self, other: "VerdictStore") -> None:
        with self._connected() as source, other._connected() as target:
            source.backup(target)

    def _set(self, table: str, label: str, value: str | float | None, refit: bool) -> None:
        with self._change(refit) as database:
            database.execute(f"DELETE FROM {table} WHERE label = ?", (label,))
            if value is not None:
                database.execute(f"INSERT INTO {table} VALUES (?, ?)", (label, value))

    def _query(self, statement: str) -> list[Any]:
        with self._connected() as database:
            return database.execute(statement).fetchall()

    @contextmanager
    def _change(self, refit: bool = True) -> Iterator[sqlite3.Connection]:
        with self._connected() as database:
            # EXTRA also syncs the journal's deletion, which is the moment of commit.
            database.executescript("PRAGMA synchronous = EXTRA; PRAGMA foreign_keys = ON; BEGIN IMMEDIATE")
            yield database
            database.execute("UPDATE revision SET number = number + ?", (refit,))
            database.execute("COMMIT")

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        # The rollback journal, not WAL, which does not work on the network storage that Ray users have.
        try:
            with closing(
                sqlite3.connect(self.path, timeout=_SECONDS_TO_WAIT_FOR_A_WRITER, isolation_level=None)
            ) as database:
                yield database
        except sqlite3.DatabaseError as error:
            is_full = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
            raise (disk_full(self.path) if is_full else TagweaveError(f"{self.path}: {error}")) from error
