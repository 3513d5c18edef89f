"""What names such as `animal>dog`, and one-of groups, change in the workspace's taxonomy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tagweave.labels.entries import Change, Grouped, Placed
from tagweave.labels.history import History
from tagweave.labels.paths import Paths
from tagweave.labels.taxonomy import Taxonomy


@dataclass(frozen=True)
class Placing:
    labels: dict[str, str]  # By the text that was given.
    descriptions: dict[str, str]  # Of every level. Empty where none was given.
    changes: list[Change]  # They follow the entries that name the labels.
    remarks: list[str]

    @classmethod
    def of(cls, history: History, names: Mapping[str, str], one_of: Sequence[Mapping[str, str]] = ()) -> "Placing":
        """`names` and each group map texts to descriptions. An empty group takes back all earlier ones."""
        given = [pair for described in (names, *one_of) for pair in described.items()]
        paths, before = Paths.read(dict(given), history.labels), history.taxonomy
        labels = {text: levels[-1] for text, levels in paths.levels.items()}
        descriptions = dict.fromkeys(paths.labels, "")
        descriptions |= {labels[text]: description for text, description in given if description not in ("", text)}
        groups = [[labels[text] for text in group] for group in one_of if group]
        after = (before if all(one_of) else Taxonomy(before.parents)).changed(paths.parents, groups)

        moved = {child: parent for child, parent in paths.parents.items() if before.parents.get(child) != parent}
        changes: list[Change] = [Placed(moved)] if moved else []
        if sorted(after.groups) != sorted(before.groups):
            changes.append(Grouped(after.groups))
        return cls(labels, descriptions, changes, paths.remarks + describe_change(before, after))


def describe_change(before: Taxonomy, after: Taxonomy) -> list[str]:
    """What the user may not expect: a parent or group that ends, and a group that does not cover every image."""
    remarks = [
        f"{child!r} is no longer below {parent!r}."
        for child, parent in before.parents.items()
        if after.parents.get(child) != parent
    ]
    kept = [set(group) for group in after.groups]
    remarks += [f"The one-of group {','.join(group)} ends." for group in before.groups if set(group) not in kept]
    for group in after.groups:
        if (parent := after.common_parent(group)) and (group not in before.groups or not before.common_parent(group)):
            remarks.append(f"{', '.join(group)} are all below {parent!r}, so only its images get one of them.")
    return remarks
