"""What the log's entries add up to: the labels, their settings, the imported files, and which entries still count."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

from tagweave.labels import entries as log
from tagweave.labels.entries import Change, Entry
from tagweave.labels.identity import label_key
from tagweave.labels.taxonomy import Taxonomy
from tagweave.labels.taxonomy_log import Placement, TaxonomyLog


class Use(NamedTuple):
    """An entry's mention of a label, in the spelling that the label had then."""

    entry: int
    spelling: str
    file: int | None


@dataclass
class Label:
    name: str
    uses: list[Use] = field(default_factory=list)
    named: log.Named | None = None
    named_at: int = 0
    threshold: float | None = None
    audit_plan: int | None = None  # The entry that holds it.

    @property
    def exists(self) -> bool:
        return bool(self.uses or self.named)


class History:
    """Never changes once made, so threads may share it."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self.options = log.FitOptions()
        self.imports: dict[int, tuple[int, log.Imported]] = {}  # By file: its latest entry.
        self.moves: list[tuple[int, dict[str, str]]] = []
        self.undone = {id for entry in entries if isinstance(entry.change, log.Undone) for id in entry.change.entries}
        self._labels: dict[str, Label] = {}
        self._former: dict[str, str | None] = {}
        self._taxonomy = TaxonomyLog()
        self._key = cache(label_key)
        for entry in entries:
            if entry.id not in self.undone:
                self._apply(entry.id, entry.change)

    def after(self, changes: Sequence[Change]) -> "History":
        """The history that these changes would make."""
        added = (Entry(id, "", None, self.revision, change) for id, change in enumerate(changes, self.last + 1))
        return History([*self.entries, *added])

    @property
    def last(self) -> int:
        """The latest entry's id. Ids count from 1, without gaps."""
        return len(self.entries)

    @property
    def revision(self) -> int:
        return self.entries[-1].revision if self.entries else 0

    @cached_property
    def labels(self) -> dict[str, Label]:
        """Each label that has a name or was given verdicts."""
        return {label.name: label for label in self._labels.values() if label.exists}

    def find(self, spelling: str) -> Label | None:
        label = self._labels.get(label_key(spelling))
        return label if label and label.exists else None

    @cached_property
    def names(self) -> dict[str, str]:
        """The labels given by name with their descriptions, in the order of their naming."""
        labels = sorted(self.labels.values(), key=lambda label: label.named_at)
        return {label.name: label.named.description or label.name for label in labels if label.named}

    @cached_property
    def taxonomy(self) -> Taxonomy:
        return self._taxonomy.taxonomy({key: label.name for key, label in self._labels.items() if label.exists})

    @cached_property
    def thresholds(self) -> dict[str, float]:
        """Those that the user chose."""
        return {name: label.threshold for name, label in self.labels.items() if label.threshold is not None}

    @cached_property
    def audited(self) -> set[str]:
        """The labels that were given audit answers."""
        given = {id for id, *_, change in self.entries if isinstance(change, log.Given) and change.source == "audit"}
        return {name for name, label in self.labels.items() if any(use.entry in given for use in label.uses)}

    @cached_property
    def former(self) -> dict[str, str | None]:
        """Each name that is no longer in use, with the label's present name, or None if it was forgotten."""
        return {old: new for old, new in self._former.items() if old not in self.labels and (new or not self.find(old))}

    def read_as(self, file: int) -> dict[str, str]:
        """By `label_key` of a file's own spelling, what each of its labels is called now."""
        if file not in self.imports:
            return {}
        entry, imported = self.imports[file]
        now = {use.spelling: name for name, label in self.labels.items() for use in label.uses if use.entry == entry}
        return {label_key(own): now[then] for own, then in imported.read_as.items() if then in now}

    def follow(self, name: str, since: int) -> str | None:
        """What has become of the label that had `name` at the entry `since`. None if it was forgotten."""
        for entry in self.entries[since:]:
            match entry.change:
                case log.Renamed(old, new) if label_key(old) == label_key(name):
                    name = new
                case log.LabelForgotten(forgotten) if label_key(forgotten) == label_key(name):
                    return None
        return label.name if (label := self.find(name)) else None

    def _apply(self, entry: int, change: Change) -> None:
        match change:
            case log.Given(labels, file=file):
                for spelling in labels:
                    self._label(spelling).uses.append(Use(entry, spelling, file))
            case log.Imported(file, read_as=read_as, parents=parents):
                self._taxonomy.import_file(file, self._keyed(parents))
                for label in self._drop_uses(file, keep={self._key(spelling) for spelling in read_as.values()}):
                    self._unplace_if_gone(label)
                self.imports[file] = entry, change
                for spelling in dict.fromkeys(read_as.values()):
                    self._label(spelling).uses.append(Use(entry, spelling, file))
            case log.FileForgotten(file):
                del self.imports[file]
                self._taxonomy.import_file(file, {})
                for label in self._drop_uses(file, keep=set()):
                    self._unplace_if_gone(label)
                    if not label.exists:
                        self._retire(label.name, None)
            case log.Named(name, description):
                label = self._label(name)
                label.named_at = label.named_at if label.named else entry
                label.named = None if description is None else change
                self._unplace_if_gone(label)
            case log.Placed(parents):
                self._taxonomy.placements += [Placement(*pair, None) for pair in self._keyed(parents).items()]
            case log.Grouped(groups):
                self._taxonomy.groups = [[self._key(name) for name in group] for group in groups]
            case log.Renamed(old, new):
                self._taxonomy.rename(self._key(old), self._key(new))
                self._rename(old, new)
            case log.LabelForgotten(name, imported):
                label = self._label(name)
                kept = [] if imported else [use for use in label.uses if use.file is not None]
                self._labels[self._key(name)] = Label(label.name, kept)
                if not kept:
                    self._taxonomy.drop(self._key(name))
                    self._retire(label.name, None)
            case log.ThresholdChosen(name, threshold):
                self._label(name).threshold = threshold
            case log.AuditPlanned(name):
                self._label(name).audit_plan = entry
            case log.PagesMoved(addresses):
                self.moves.append((entry, addresses))
            case log.FitOptions():
                self.options = change

    def _label(self, spelling: str) -> Label:
        label = self._labels.get(key := self._key(spelling)) or self._labels.setdefault(key, Label(spelling))
        if not label.exists:
            label.name = spelling
        return label

    def _keyed(self, parents: Mapping[str, str | None]) -> dict[str, str | None]:
        return {self._key(child): parent and self._key(parent) for child, parent in parents.items()}

    def _unplace_if_gone(self, label: Label) -> None:
        if not label.exists:
            self._taxonomy.drop(self._key(label.name))

    def _drop_uses(self, file: int, keep: set[str]) -> list[Label]:
        """Returns the labels that lost any."""
        others = (label for key, label in self._labels.items() if key not in keep)
        affected = [label for label in others if any(use.file == file for use in label.uses)]
        for label in affected:
            label.uses = [use for use in label.uses if use.file != file]
        return affected

    def _rename(self, old: str, new: str) -> None:
        label = self._label(old)
        del self._labels[self._key(old)]
        self._retire(label.name, new)
        if target := self.find(new):  # It keeps its own description and threshold, which were made for it.
            target.uses += label.uses
            target.audit_plan = target.audit_plan or label.audit_plan
            if label.named and not target.named:
                target.named, target.named_at = log.Named(new, new, label.named.source), label.named_at
            return
        if label.named and label.named.description == label.name:
            label.named = log.Named(new, new, label.named.source)
        label.name, self._labels[self._key(new)] = new, label

    def _retire(self, old: str, new: str | None) -> None:
        self._former = {name: new if now == old else now for name, now in self._former.items()} | {old: new}
