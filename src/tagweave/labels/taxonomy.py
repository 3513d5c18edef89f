"""How labels relate: a label may have a parent, and be in a group of which each image gets exactly one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tagweave.errors import InputError


@dataclass(frozen=True)
class Taxonomy:
    parents: dict[str, str] = field(default_factory=dict)  # By child.
    groups: list[list[str]] = field(default_factory=list)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Taxonomy":
        return cls().changed(dict(stored.get("parents", {})), stored.get("groups", []))

    def for_pages(self) -> "Taxonomy":
        """A page or host has the labels of any of its images, so it may have several of a group."""
        return Taxonomy(self.parents)

    def path(self, label: str) -> list[str]:
        """From the topmost parent down to the label."""
        levels = [label]
        while levels[-1] in self.parents:
            levels.append(self.parents[levels[-1]])
        return levels[::-1]

    def group_of(self, label: str) -> list[str]:
        return next((group for group in self.groups if label in group), [])

    def common_parent(self, group: Sequence[str]) -> str | None:
        """The nearest label above all of a group. The group then divides that label's images, and not all images."""
        above = zip(*(self.path(label)[:-1] for label in group), strict=False)
        return next((levels[0] for levels in reversed(list(above)) if len(set(levels)) == 1), None)

    def family(self, labels: Iterable[str]) -> list[str]:
        """These labels and then all others that a chain of parents and groups ties to them."""
        found, ties = dict.fromkeys(labels), [*self.parents.items(), *self.groups]
        while new := [label for tie in ties if not found.keys().isdisjoint(tie) for label in tie if label not in found]:
            found |= dict.fromkeys(new)
        return list(found)

    def changed(self, parents: Mapping[str, str | None] = {}, groups: Sequence[Sequence[str]] = ()) -> "Taxonomy":
        """With these parents, where None is none, and these groups in place of those that share a label with them."""
        grouped: set[str] = set()
        for group in groups:
            if len(set(group)) < 2:
                raise InputError(f"A one-of group needs two labels or more, not {','.join(group)!r}.")
            if twice := grouped.intersection(group):
                raise InputError(f"{min(twice)!r} is in two one-of groups, and a label can be in only one.")
            grouped.update(group)
        new = Taxonomy(
            {child: parent for child, parent in self.parents.items() if child not in parents},
            [*filter(grouped.isdisjoint, self.groups), *(list(dict.fromkeys(group)) for group in groups)],
        )
        for child, parent in parents.items():
            if parent is not None:
                if child in (above := new.path(parent)):
                    raise InputError(f"These labels would form a circle: {'>'.join([*above, child])}.")
                new.parents[child] = parent
        for group in new.groups:
            if nested := new.nested(group):
                raise InputError(
                    f"{nested[1]!r} is below {nested[0]!r}, so they cannot share the one-of group {','.join(group)}."
                )
        return new

    def nested(self, group: Sequence[str]) -> tuple[str, str] | None:
        """Two of the labels, of which the first is above the second."""
        members = set(group)
        return next(((above, label) for label in group for above in self.path(label)[:-1] if above in members), None)
