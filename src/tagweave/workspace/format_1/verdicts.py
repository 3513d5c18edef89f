"""Workspace format 1 as entries of the log.

It kept verdicts, names from review and thresholds in SQLite tables, each audit's plan in a file of `audits/`, and the
names and options of `fit` in the fit's header.
"""

import hashlib
import json
import os
import sqlite3
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from tagweave.files import delete
from tagweave.labels import entries as log
from tagweave.labels.entries import Change, Entry, Verdict
from tagweave.labels.identity import MAX_LABEL_LENGTH, known_spelling, tidy_label
from tagweave.workspace.format_1.manifest import pages_without_logins
from tagweave.workspace.manifest import Manifest
from tagweave.workspace.verdicts.label_files import relative_path

_AUDITS = "audits"


def take_entries(
    database: sqlite3.Connection, folder: Path, former: Manifest
) -> list[tuple[Entry, list[Verdict], bytes | None]]:
    """Each entry with its verdicts and its data. The old tables are dropped, in the caller's transaction."""
    tables = {}
    database.execute("PRAGMA secure_delete = ON")  # The old tables may hold logins.
    for table in "verdicts", "actions", "names", "thresholds", "revision":
        tables[table] = database.execute(f"SELECT * FROM {table} ORDER BY rowid").fetchall()
        database.execute(f"DROP TABLE {table}")
    settings, described = _fit_settings(folder), dict(tables["names"])
    names = settings.get("names", {}) | described
    labels_of = {action: json.loads(labels) for action, _, labels, _, _ in tables["actions"]}
    spelt = _spellings([*(label for labels in labels_of.values() for label in labels), *names])
    pages = pages_without_logins({row[2] for row in tables["verdicts"] if row[1] == "page"}, former, folder)
    verdicts = _verdicts_by_action(tables["verdicts"], spelt, pages)

    changes: list[tuple[str, Change, list[Verdict], bytes | None]] = []
    for action, file, _, is_audit, time in tables["actions"]:
        labels = [spelt[label] for label in labels_of[action]]
        given = log.Given(list(dict.fromkeys(labels)), "audit" if is_audit else "review")
        if file is not None:
            path, number = Path(os.fsdecode(file)), len(changes) + 1
            read_as = dict(zip(labels_of[action], labels, strict=True))
            changes.append(
                (time, log.Imported(number, str(path), relative_path(path, Path(former.home)), read_as), [], None)
            )
            given = log.Given(given.labels, "file", file=number)
        changes.append((time, given, verdicts[action], None))

    [(now,)] = database.execute("SELECT CURRENT_TIMESTAMP")
    for label, description in names.items():
        named = log.Named(spelt[label], description or label, "review" if label in described else "command")
        changes.append((now, named, [], None))
    changes += [(now, log.ThresholdChosen(spelt.get(label, label), at), [], None) for label, at in tables["thresholds"]]
    for label, spelling in spelt.items():
        plan = folder / _AUDITS / f"{hashlib.sha256(label.encode(errors='replace')).hexdigest()[:32]}.npz"
        if plan.exists():
            changes.append((now, log.AuditPlanned(spelling), [], plan.read_bytes()))
    options = log.FitOptions(settings.get("use"), settings.get("precision"), settings.get("max_nodes"))
    changes.append((now, options, [], None))

    # The stored fit stays current, unless a rule that has changed gives these verdicts another meaning.
    is_respelt = any(label != spelling for label, spelling in spelt.items())
    revision = tables["revision"][0][1] + (is_respelt or _may_mean_something_else(tables))
    return [
        (Entry(id, time.replace(" ", "T") + "Z", None, revision, change), rows, data)
        for id, (time, change, rows, data) in enumerate(changes, 1)
    ]


def delete_audit_files(folder: Path) -> None:
    delete(folder / _AUDITS)


def _fit_settings(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, KeyError), (folder / "fit.safetensors").open("rb") as file:
        header = json.loads(file.read(min(int.from_bytes(file.read(8), "little"), os.fstat(file.fileno()).st_size)))
        return dict(json.loads(header["__metadata__"]["fit"])["settings"])
    return {}


def _spellings(labels: list[str]) -> dict[str, str]:
    """Format 1 let `cat.` and `cat` be two labels, and took any text from Python as a name."""
    allowed = {label: tidy_label(label.replace("|", "/"))[:MAX_LABEL_LENGTH] or "unnamed" for label in labels}
    spelling = known_spelling(allowed.values(), [])
    return {label: spelling[tidy] for label, tidy in allowed.items()}


def _verdicts_by_action(rows: list[Any], spelt: dict[str, str], pages: dict[str, str]) -> dict[int, list[Verdict]]:
    """Within an action, the last row on a subject and a label counted."""
    last = {
        (action, kind, subject, label): (value, content_id) for action, kind, subject, label, value, content_id in rows
    }
    by_action = defaultdict(list)
    for (action, kind, subject, label), (value, content_id) in last.items():
        by_action[action].append(Verdict(kind, pages.get(subject, subject), spelt.get(label), value, content_id))
    return by_action


def _may_mean_something_else(tables: dict[str, list[Any]]) -> bool:
    """A host's verdict used to wipe those under it, a file's "unknown" earlier ones, and a file an audit's answers."""
    files = {action for action, file, *_ in tables["actions"] if file is not None}
    audits = [action for action, _, _, is_audit, _ in tables["actions"] if is_audit]
    return (bool(audits) and audits[0] < max(files, default=0)) or any(
        kind == "host" or (value is None and action in files) for action, kind, _, _, value, _ in tables["verdicts"]
    )
