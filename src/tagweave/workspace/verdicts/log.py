"""The verdict log, in SQLite: all that the user has said. Entries are only ever added, also to take something back."""

import getpass
import json
import secrets
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tagweave.errors import TagweaveError
from tagweave.files import disk_full
from tagweave.labels import entries as log
from tagweave.labels.entries import Change, Entry
from tagweave.labels.history import History
from tagweave.workspace.manifest import Manifest

if TYPE_CHECKING:
    from tagweave.labels.statements import Statements

FORMAT = 2

_SECONDS_TO_WAIT_FOR_A_WRITER = 120
_TABLES = {
    # `change` is JSON. `key` lets a client send a request twice.
    "entries": "id INTEGER PRIMARY KEY, time TEXT NOT NULL, author TEXT, revision INTEGER NOT NULL, "
    "kind TEXT NOT NULL, change TEXT NOT NULL, key TEXT UNIQUE, data BLOB",
    "verdicts": "id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, kind TEXT NOT NULL, subject TEXT NOT NULL, "
    "label TEXT, value INTEGER, content_id TEXT, name TEXT",
    "withdrawals": "verdict INTEGER PRIMARY KEY, entry INTEGER NOT NULL",
    "identity": "id TEXT NOT NULL",
}
_KINDS: dict[str, type[Change]] = {
    "verdicts": log.Given,
    "import": log.Imported,
    "undo": log.Undone,
    "name": log.Named,
    "parents": log.Placed,
    "groups": log.Grouped,
    "rename": log.Renamed,
    "forget label": log.LabelForgotten,
    "forget file": log.FileForgotten,
    "move pages": log.PagesMoved,
    "threshold": log.ThresholdChosen,
    "audit plan": log.AuditPlanned,
    "fit options": log.FitOptions,
}
_KIND_OF = {change: kind for kind, change in _KINDS.items()}


class VerdictStore:
    """Safe to share between threads and processes. A change is on disk when its method, or `writing`, ends.

    `former` is the manifest of a workspace that is still of format 1.
    """

    def __init__(self, path: Path, former: Manifest | None = None) -> None:
        self.path = path
        self._open = threading.local()
        self._history = History([])
        if self._format() != FORMAT:
            self._upgrade(former or Manifest(home=str(path.parent)))

    @cached_property
    def id(self) -> str:
        """Random. It goes wherever the log goes, and a log that is started anew has another."""
        return str(self._query("SELECT id FROM identity")[0][0])

    def append(
        self,
        change: Change,
        verdicts: Iterable[Sequence[Any]] = (),
        *,
        withdrawn: Iterable[int] = (),
        data: bytes | None = None,
        author: str | None = None,
        key: str | None = None,
        refit: bool = True,
    ) -> Entry:
        """Add an entry, with its `Verdict` rows and the ids of those that it withdraws."""
        with self.writing() as database:
            needs_refit = refit and not isinstance(change, log.ThresholdChosen | log.AuditPlanned)
            now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            entry = Entry(self.last() + 1, now, author or current_user(), self.revision() + needs_refit, change)
            _insert(database, entry, verdicts, key, data)
            database.executemany("INSERT INTO withdrawals VALUES (?, ?)", ((id, entry.id) for id in withdrawn))
        return entry

    def history(self) -> History:
        known = self._history
        added = self._query("SELECT id, time, author, revision, kind, change FROM entries WHERE id > ?", known.last)
        if not added:
            return known
        history = History(
            [*known.entries, *(Entry._make([*row[:4], _KINDS[row[4]](**json.loads(row[5]))]) for row in added)]
        )
        if not getattr(self._open, "is_writing", False):  # Otherwise these entries may yet be rolled back.
            self._history = history
        return history

    def read(self, file: int | None = None) -> tuple[History, "Statements"]:
        """The log at one moment, with all its verdicts or those of one imported `file`."""
        from tagweave.labels.statements import Statements

        history = self.history()
        given = [(entry.id, entry.change.file) for entry in history.entries if isinstance(entry.change, log.Given)]
        rows = self._query(
            "SELECT * FROM verdicts WHERE entry IN (SELECT value FROM json_each(?)) "
            "AND id NOT IN (SELECT verdict FROM withdrawals WHERE entry <= ?)",
            json.dumps([entry for entry, its_file in given if file in (None, its_file)]),
            history.last,
        )
        return history, Statements.of(history, rows)

    def last(self) -> int:
        """The latest entry's id."""
        return int(self._query("SELECT coalesce(max(id), 0) FROM entries")[0][0])

    def revision(self) -> int:
        """A number that grows with every change that calls for a refit."""
        return next((number for (number,) in self._query("SELECT revision FROM entries ORDER BY id DESC LIMIT 1")), 0)

    def entry_with(self, key: str | None) -> int | None:
        return next((id for (id,) in self._query("SELECT id FROM entries WHERE key = ?", key)), None)

    def data(self, entry: int) -> bytes:
        return bytes(self._query("SELECT data FROM entries WHERE id = ?", entry)[0][0])

    def count(self) -> int:
        """How many images, pages and hosts have a verdict. In SQL, because Polars would triple the time of `status`."""
        history = self.history()
        in_force = [use[:2] for label in history.labels.values() for use in label.uses]
        files = {file for file in history.imports if history.read_as(file)}
        in_force += [
            (id, "") for id, *_, given in history.entries if isinstance(given, log.Given) and given.file in files
        ]
        [(count,)] = self._query(
            """
            SELECT count(DISTINCT subject) FROM (
                SELECT coalesce(content_id, subject) AS subject, value, max(id) FROM verdicts
                WHERE id NOT IN (SELECT verdict FROM withdrawals) AND (entry, coalesce(label, '')) IN
                    (SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM json_each(?))
                GROUP BY 1, label)
            WHERE value IS NOT NULL
            """,
            json.dumps(in_force),
        )
        return int(count)

    def judged_pages(self) -> set[str]:
        """The addresses of the pages that have verdicts."""
        if not self._query("SELECT 1 FROM verdicts WHERE kind = 'page' LIMIT 1"):
            return set()
        return set(self.read()[1].rows.filter(kind="page")["subject"])

    def move_pages(self, addresses: dict[str, str]) -> None:
        """Let the verdicts on pages follow them from their old addresses to their new ones."""
        if moved := {old: new for old, new in addresses.items() if old != new}:
            self.append(log.PagesMoved(moved))

    def copy_to(self, other: "VerdictStore") -> None:
        with self._connected() as source, other._connected() as target:
            source.backup(target)

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Hold off other writers, so that a change can depend on what was read. All of it is stored, or none."""
        if getattr(self._open, "is_writing", False):
            yield self._open.database
            return
        with self._connected() as database:
            # EXTRA also syncs the journal's deletion, which is the moment of commit.
            database.executescript("PRAGMA synchronous = EXTRA; BEGIN IMMEDIATE")
            self._open.database, self._open.is_writing = database, True
            try:
                yield database
            finally:
                self._open.is_writing = False
            database.execute("COMMIT")

    def _format(self) -> int:
        if (found := int(self._query("PRAGMA user_version")[0][0])) > FORMAT:
            raise TagweaveError(f"{self.path} was written by a newer tagweave. Upgrade tagweave to open it.")
        return found

    def _upgrade(self, former: Manifest) -> None:
        from tagweave.workspace.format_1.verdicts import delete_audit_files, take_entries

        with self.writing() as database:
            if (found := self._format()) == FORMAT:  # Another process came first.
                return
            entries = take_entries(database, self.path.parent, former) if found else []
            for table, columns in _TABLES.items():
                database.execute(f"CREATE TABLE {table} ({columns})")
                for event in "UPDATE", "DELETE":
                    refusal = "SELECT RAISE(ABORT, 'the log is append-only')"
                    database.execute(f"CREATE TRIGGER {table}_{event} BEFORE {event} ON {table} BEGIN {refusal}; END")
            database.execute("INSERT INTO identity VALUES (?)", (secrets.token_hex(8),))
            for entry, verdicts, data in entries:
                _insert(database, entry, verdicts, None, data)
            database.execute(f"PRAGMA user_version = {FORMAT}")
        if found:
            delete_audit_files(self.path.parent)

    def _query(self, statement: str, *values: Any) -> list[Any]:
        with self._connected() as database:
            return database.execute(statement, values).fetchall()

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        if getattr(self._open, "is_writing", False):
            yield self._open.database
            return
        # The rollback journal, not WAL, which does not work on the network storage that Ray users have.
        try:
            with closing(
                sqlite3.connect(self.path, timeout=_SECONDS_TO_WAIT_FOR_A_WRITER, isolation_level=None)
            ) as database:
                yield database
        except sqlite3.DatabaseError as error:
            is_full = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
            raise (disk_full(self.path) if is_full else TagweaveError(f"{self.path}: {error}")) from error


def current_user() -> str | None:
    with suppress(OSError, KeyError):  # A container may run under a number that has no name.
        return getpass.getuser()
    return None


def _insert(
    database: sqlite3.Connection, entry: Entry, verdicts: Iterable[Sequence[Any]], key: str | None, data: bytes | None
) -> None:
    change = _KIND_OF[type(entry.change)], json.dumps(vars(entry.change))
    database.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*entry[:4], *change, key, data))
    rows = ((entry.id, *verdict) for verdict in verdicts)
    database.executemany("INSERT INTO verdicts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", rows)
