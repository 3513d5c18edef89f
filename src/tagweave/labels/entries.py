"""The changes that the verdict log records. Their fields are stored by name, so they are part of its format."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tagweave.spreadsheets import Subject

Source = Literal["file", "review", "audit"]


class Verdict(NamedTuple):
    kind: Subject
    subject: str  # An image's SHA-256, a page's address, or a host.
    label: str | None  # None, in a file that lists all of a subject's labels, is a no for the file's others.
    value: bool | None  # None clears earlier verdicts. In a file it says nothing, not even that no.
    content_id: str | None = None  # Finds an image after its metadata was edited.
    name: str | None = None  # What a label file called the subject.


@dataclass(frozen=True)
class Given:
    """The entry that verdicts belong to."""

    labels: list[str]
    source: Source
    chosen: str | None = None  # How the subjects came before the user: a queue's name, "search" or "similar".
    file: int | None = None


@dataclass(frozen=True)
class Imported:
    """A label file as it is now. What changed in it follows as `Given`, and what left it is withdrawn."""

    file: int
    path: str
    relative: str | None  # From the workspace, so that the file is known after both have moved.
    read_as: dict[str, str]  # Each label in the file's spelling, and in the workspace's.
    parents: dict[str, str | None] = field(default_factory=dict)  # By child, in the workspace's spelling.


@dataclass(frozen=True)
class Undone:
    entries: list[int]


@dataclass(frozen=True)
class Named:
    label: str
    description: str | None  # None takes the name back. The label stays if it has verdicts.
    source: Literal["command", "review"]


@dataclass(frozen=True)
class Placed:
    parents: dict[str, str | None]  # By child. None is no parent.


@dataclass(frozen=True)
class Grouped:
    groups: list[list[str]]  # All the one-of groups from now on.


@dataclass(frozen=True)
class Renamed:
    old: str
    new: str


@dataclass(frozen=True)
class LabelForgotten:
    label: str
    imported: bool = True  # Whether the verdicts from files go too.


@dataclass(frozen=True)
class FileForgotten:
    file: int


@dataclass(frozen=True)
class PagesMoved:
    addresses: dict[str, str]


@dataclass(frozen=True)
class ThresholdChosen:
    label: str
    threshold: float | None


@dataclass(frozen=True)
class AuditPlanned:
    """The entry's data is the plan."""

    label: str


@dataclass(frozen=True)
class FitOptions:
    use: list[str] | None = None  # None is every signal.
    precision: float | None = None
    max_nodes: int | None = None


Change = (
    Given
    | Imported
    | Undone
    | Named
    | Placed
    | Grouped
    | Renamed
    | LabelForgotten
    | FileForgotten
    | PagesMoved
    | ThresholdChosen
    | AuditPlanned
    | FitOptions
)


class Entry(NamedTuple):
    id: int
    time: str  # UTC, in ISO 8601.
    author: str | None
    revision: int  # Grows with each entry that calls for a refit.
    change: Change
