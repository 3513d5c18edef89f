"""The one file that says what a workspace holds. Replacing it commits a change."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tagweave.errors import InputError
from tagweave.files import atomic
from tagweave.sources.storage import without_secrets

MANIFEST_NAME = "tagweave-workspace.json"
FORMAT = 1


@dataclass(frozen=True)
class Source:
    """A SOURCE argument as it was added."""

    argument: str
    base: str  # The folder that a relative argument starts from.
    min_size: int
    pieces: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        """For messages."""
        return without_secrets(self.argument)

    @property
    def scans(self) -> list[str]:
        return [scan_name(piece, self.min_size) for piece in self.pieces]


def scan_name(piece_key: str, min_size: int) -> str:
    return f"{piece_key}-{min_size}"


@dataclass(frozen=True)
class Manifest:
    sources: dict[str, Source] = field(default_factory=dict)  # By absolute path or URL.
    encoder: dict[str, Any] | None = None
    catalog: str | None = None
    summary: dict[str, Any] = field(default_factory=dict)  # The catalog's counts, so that `status` reads no table.
    unfinished: list[str] = field(default_factory=list)  # The arguments of an `add` that is running or was stopped.

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / MANIFEST_NAME
        try:
            stored = json.loads(path.read_bytes())
            if (found := stored.pop("format")) <= FORMAT:
                return cls(**stored | {"sources": {key: Source(**value) for key, value in stored["sources"].items()}})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is damaged: {error}") from error
        raise InputError(
            f"{folder} was written by a newer tagweave (workspace format {found}; this one reads up to {FORMAT}). "
            "Upgrade tagweave to open it."
        )

    def write(self, folder: Path) -> None:
        with atomic(folder / MANIFEST_NAME) as partial:
            partial.write_text(json.dumps({"format": FORMAT, **asdict(self)}, indent=1), encoding="utf-8")
