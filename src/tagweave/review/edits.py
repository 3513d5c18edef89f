"""What clients may change: verdicts, labels and thresholds. Each is decided and stored in one transaction."""

from collections.abc import Iterable, Sequence

import numpy as np

from tagweave.errors import InputError
from tagweave.labels import entries as log
from tagweave.labels.entries import Verdict
from tagweave.labels.history import History
from tagweave.labels.identity import checked_label, known_spelling
from tagweave.labels.placing import Placing
from tagweave.review.collection import UnknownError
from tagweave.review.http import schemas
from tagweave.review.ledger import Ledger, Rows
from tagweave.review.session import Session
from tagweave.workspace.verdicts.relabelling import forget_label, new_name, rename_label

MOST_LABELS = 2000


class GoneError(InputError):
    """A client acts on a label that has been deleted since it looked."""


class TakenError(InputError):
    """Another label has the name, and the client did not ask for a merge."""


def record(session: Session, request: schemas.NewVerdicts) -> schemas.Stored:
    """Store a request's verdicts, or none if one is wrong."""
    ledger, store, resolved = session.ledger, session.workspace.verdicts, _resolve(session, request)
    texts = {given.label: given.label for given in request.verdicts}
    if request.seen_changes is None and (paths := {text: "" for text in texts if ">" in text}):
        texts |= add_labels(session, paths)
    with ledger.changing() as stored:
        present = _present_names(ledger, texts.values(), request.seen_changes)
        labels = {text: present[label] for text, label in texts.items()}
        rows = [(verdict._replace(label=labels[str(verdict.label)]), image) for verdict, image in resolved]
        conditional = [row for row, given in zip(rows, request.verdicts, strict=True) if given.if_unanswered]
        if (action := store.entry_with(request.key)) is None:
            taken = {row for row in conditional if not np.isnan(ledger.answers(row[0].label).merged[row[1]])}
            if wanted := list({row[0][:3]: row for row in rows if row not in taken}.values()):
                stored.append((_append(session, request, wanted), wanted))
                action = stored[0][0].id
            elif request.key is not None:  # Or a retry could store what was held back now.
                stored.append((_append(session, request, []), []))
        elif not _holds_verdicts(ledger.entries[action - 1].change):
            action = None
    kept = [
        card
        for label in dict.fromkeys(str(verdict.label) for verdict, _ in conditional)
        for card in _answered_by_others(session, label, conditional, action)
    ]
    return schemas.Stored(actions=[] if action is None else [action], kept=kept)


def undo(session: Session, actions: Sequence[int], key: str | None) -> None:
    store = session.workspace.verdicts
    with session.ledger.changing():
        if store.entry_with(key) is not None or not actions:
            return
        entries, undone = session.ledger.entries, session.ledger.history.undone
        for action in actions:
            change = entries[action - 1].change if 0 < action <= len(entries) and action not in undone else None
            if not isinstance(change, log.Given) or change.file is not None:
                raise UnknownError(f"There is no action {action} to undo.")
        store.append(log.Undone(list(actions)), key=key)


def add_labels(session: Session, described: dict[str, str], one_of: bool = False) -> dict[str, str]:
    """Returns the label of each text. A label that exists keeps its description, unless it is given another."""
    with session.ledger.changing():
        history = session.ledger.history
        placing = Placing.of(history, described, [described] if one_of else [])
        _refuse_too_many(history, placing.descriptions)
        for name, description in placing.descriptions.items():
            if description or name not in history.labels:
                session.workspace.verdicts.append(log.Named(name, description or name, "review"))
        for change in placing.changes:
            session.workspace.verdicts.append(change)
    return placing.labels


def ungroup(session: Session, label: str) -> None:
    with session.ledger.changing():
        name, groups = session.name_of(label), session.ledger.history.taxonomy.groups
        if (kept := [group for group in groups if name not in group]) != groups:
            session.workspace.verdicts.append(log.Grouped(kept))


def rename(session: Session, label: str, name: str, merge: bool) -> str:
    with session.ledger.changing():
        label, history = session.name_of(label), session.ledger.history
        other = history.find(new_name(history, label, name))
        if other and other.name != label and not merge:
            raise TakenError(f"There is a label {other.name!r} already.")
        return rename_label(session.workspace, label, name)


def delete(session: Session, label: str, imported: bool) -> None:
    with session.ledger.changing():
        forget_label(session.workspace, session.name_of(label), imported)


def choose_threshold(session: Session, label: str, threshold: float | None) -> str:
    with session.ledger.changing():
        name = session.name_of(label)
        if threshold is not None and session.ledger.history.taxonomy.group_of(name):
            raise InputError(f"{name!r} has no threshold: each image gets the likeliest label of its one-of group.")
        session.workspace.verdicts.append(log.ThresholdChosen(name, threshold))
    return name


def _holds_verdicts(change: log.Change) -> bool:
    return isinstance(change, log.Given) and bool(change.labels)


def _append(session: Session, request: schemas.NewVerdicts, rows: Rows) -> log.Entry:
    labels = list(dict.fromkeys(str(verdict.label) for verdict, _ in rows))

    def stays_in_audit(verdict: Verdict, image: int | None) -> bool:
        answers = session.ledger.answers(verdict.label)
        if image is None or verdict.label not in session.ledger.standing.labels:
            return False
        return bool(np.isnan(answers.training[image]) and (request.audit or not np.isnan(answers.audit[image])))

    refit = not all(stays_in_audit(*row) for row in rows)
    given = log.Given(labels, "audit" if request.audit else "review", "audit" if request.audit else request.chosen)
    verdicts = (verdict for verdict, _ in rows)
    return session.workspace.verdicts.append(given, verdicts, author=request.by, key=request.key, refit=refit)


def _answered_by_others(session: Session, name: str, rows: Rows, action: int | None) -> list[schemas.Image]:
    label = session.label(name)
    ids = np.unique([image for verdict, image in rows if verdict.label == name and image is not None])
    return session.cards(ids[~np.isnan(label.answers.merged[ids]) & (label.answers.entry[ids] != action)], label).images


def _resolve(session: Session, request: schemas.NewVerdicts) -> Rows:
    collection, on_images = session.collection, [given for given in request.verdicts if given.image is not None]
    if request.audit and len(on_images) < len(request.verdicts):
        raise InputError("An audit answer is about an image, not a page or host.")
    ids = collection.find([str(given.image) for given in on_images])
    found = zip(ids.tolist(), collection.images.select("sha256", "content_id")[ids].rows(), strict=True)
    rows: Rows = []
    for given in request.verdicts:
        if given.page is not None:
            rows.append((Verdict("page", given.page, given.label, given.value), None))
        elif given.host is not None:
            rows.append((Verdict("host", given.host.strip().lower(), given.label, given.value), None))
        else:
            image, (sha256, content_id) = next(found)
            rows.append((Verdict("image", sha256, given.label, given.value, content_id), image))
    for kind in {verdict.kind for verdict, _ in rows} - {"image"}:
        # A verdict can be changed or cleared even when its page has left the sources.
        judged = set(session.ledger.standing.pages_and_hosts.filter(kind=kind)["subject"])
        collection.check_known(kind, list({verdict.subject for verdict, _ in rows if verdict.kind == kind} - judged))
    return rows


def _present_names(ledger: Ledger, labels: Iterable[str], seen_changes: int | None) -> dict[str, str]:
    history, labels = ledger.history, list(dict.fromkeys(labels))
    if seen_changes is not None:
        followed = {label: history.follow(label, seen_changes) for label in labels}
        if gone := [label for label, name in followed.items() if name is None]:
            raise GoneError(f"The label {gone[0]!r} has been deleted.")
        return {label: str(name) for label, name in followed.items()}
    tidied = {label: checked_label(label) for label in labels}
    spelling = known_spelling(tidied.values(), history.labels)
    _refuse_too_many(history, spelling.values())
    return {label: spelling[tidy] for label, tidy in tidied.items()}


def _refuse_too_many(history: History, labels: Iterable[str]) -> None:
    if len({*history.labels, *labels}) > max(MOST_LABELS, len(history.labels)):
        raise InputError(f"The review server makes no more than {MOST_LABELS:,} labels.")
