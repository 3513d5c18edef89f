"""The one file that says what a workspace holds. Replacing it commits a change."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tagweave import logins
from tagweave.errors import InputError
from tagweave.files import atomic
from tagweave.sources.discovery import is_relative, source_identity
from tagweave.sources.folders.moves import NO_MOVE, Move

MANIFEST_NAME = "tagweave-workspace.json"
FORMAT = 2


@dataclass(frozen=True)
class Source:
    """A SOURCE argument as it was added, without any login."""

    argument: str
    base: str  # The folder that a relative argument starts from.
    min_size: int
    pieces: list[str] = field(default_factory=list)
    origin: str = ""  # Its identity when it was first added. Its scans and its sample hold the paths of that place.
    route: str = ""  # The way to it from the workspace.
    sample: list[str] = field(default_factory=list)  # The locations of a few images, to recognise it by.
    above: str = ""  # The start of its addresses that says where it lies, and nothing of its pictures.
    has_login: bool = False
    retry: bool = False  # A part could not be read, for a cause that may pass.

    @property
    def identity(self) -> str:
        return source_identity(self.argument, self.base)

    @property
    def move(self) -> Move:
        if logins.is_url(self.origin):
            return NO_MOVE
        return Move.between(self.origin, self.identity, changes_addresses=not is_relative(self.argument))

    @property
    def name(self) -> str:
        """For messages."""
        return logins.shown(self.argument)

    @property
    def scans(self) -> list[str]:
        return [scan_name(piece, self.min_size) for piece in self.pieces]


def scan_name(piece_key: str, min_size: int) -> str:
    return f"{piece_key}-{min_size}"


@dataclass(frozen=True)
class Waiting:
    """What was added since the catalog was joined."""

    scans: list[str] = field(default_factory=list)
    images: int = 0
    skipped: int = 0


@dataclass(frozen=True)
class Manifest:
    sources: dict[str, Source] = field(default_factory=dict)  # By absolute path or URL.
    encoder: dict[str, Any] | None = None
    catalog: str | None = None
    summary: dict[str, Any] = field(default_factory=dict)  # The catalog's counts, so that `status` reads no table.
    unfinished: list[str] = field(default_factory=list)  # The arguments of an `add` that is running or was stopped.
    home: str = ""  # The workspace's real path when its sources were last found.
    format: int = FORMAT
    waiting: Waiting = field(default_factory=Waiting)

    @property
    def counts(self) -> dict[str, Any]:
        """The summary, with the images that are waiting."""
        return self.summary | {"images": self.summary.get("images", 0) + self.waiting.images}

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / MANIFEST_NAME
        try:
            stored = json.loads(path.read_bytes())
            if (found := stored["format"]) <= FORMAT:
                sources = {key: Source(**{"origin": key} | value) for key, value in stored["sources"].items()}
                stored["waiting"] = Waiting(**stored.get("waiting", {}))
                return cls(**stored | {"sources": sources, "unfinished": [*map(logins.shown, stored["unfinished"])]})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is damaged: {error}") from error
        raise InputError(
            f"{folder} was written by a newer tagweave (workspace format {found}; this one reads up to {FORMAT}). "
            "Upgrade tagweave to open it."
        )

    def write(self, folder: Path) -> None:
        with atomic(folder / MANIFEST_NAME) as partial:
            partial.write_text(json.dumps({"format": self.format} | asdict(self), indent=1), encoding="utf-8")
