"""The parents and groups that the log's entries have given, by `label_key`, as labels are renamed and dropped."""

from collections.abc import Mapping
from typing import NamedTuple

from tagweave.labels.taxonomy import Taxonomy


class Placement(NamedTuple):
    child: str
    parent: str | None
    file: int | None


class TaxonomyLog:
    def __init__(self) -> None:
        self.placements: list[Placement] = []  # Oldest first.
        self.groups: list[list[str]] = []

    def import_file(self, file: int, parents: Mapping[str, str | None]) -> None:
        """What the file said before keeps its age, so that later changes stand."""
        present = dict.fromkeys(Placement(child, parent, file) for child, parent in parents.items())
        kept = [placement for placement in self.placements if placement.file != file or placement in present]
        earlier = set(kept)
        self.placements = kept + [placement for placement in present if placement not in earlier]

    def rename(self, old: str, new: str) -> None:
        """If `new` exists, it keeps its own parent and group."""
        if old == new:
            return
        if any(new in group for group in self.groups):
            self.groups = [[key for key in group if key != old] for group in self.groups]
        self.groups = [[new if key == old else key for key in group] for group in self.groups]
        self.placements = [
            Placement(new if child == old else child, new if parent == old else parent, file)
            for child, parent, file in sorted(self.placements, key=lambda placement: placement.child != old)
            if {child, parent} != {old, new}
        ]

    def drop(self, key: str) -> None:
        """Its children move up to its parent."""
        above = next((parent for child, parent, _ in reversed(self.placements) if child == key), None)
        self.groups = [[other for other in group if other != key] for group in self.groups]
        self.placements = [
            Placement(child, above if parent == key else parent, file)
            for child, parent, file in self.placements
            if child != key and (parent != key or above)
        ]

    def taxonomy(self, names: Mapping[str, str]) -> Taxonomy:
        """The latest word on each label. A merge can make a circle, or nest a group's labels: that is left out."""
        found, placed = Taxonomy(), set()
        for child, parent, _ in reversed(self.placements):
            if child in names and child not in placed:
                placed.add(child)
                if parent and parent in names and names[child] not in found.path(names[parent]):
                    found.parents[names[child]] = names[parent]
        groups = ([names[key] for key in group if key in names] for group in self.groups)
        parents = dict(sorted(found.parents.items()))
        return Taxonomy(parents, [group for group in groups if len(group) > 1 and not found.nested(group)])
