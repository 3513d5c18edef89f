"""A scan's or a catalog's list of its own files, by which a cut or deleted one is noticed without reading any."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

_SEAL_FILE = "seal.json"
_PARQUET_MARK = b"PAR1"


@dataclass(frozen=True)
class Seal:
    sizes: dict[str, int]
    digest: str = ""  # Of a scan's tables.
    retry: bool = False  # The scan met a fault that may pass.
    version: int = 1  # Of a scan's tables.
    companions: str = ""  # A digest of the words in the files beside a scan's pictures.
    shards: dict[str, int] = field(default_factory=dict)  # The sizes of the vector shards that a catalog uses.
    members: dict[str, list[Any]] = field(default_factory=dict)  # A pack's scans, with the four fields after `sizes`.

    def write(self, folder: Path) -> None:
        (folder / _SEAL_FILE).write_text(json.dumps(asdict(self)), encoding="utf-8")


def file_sizes(folder: Path) -> dict[str, int]:
    files = (path for path in sorted(folder.glob("[!.]*")) if path.is_file() and path.name != _SEAL_FILE)
    return {path.name: path.stat().st_size for path in files}


def unbroken_seal(folder: Path) -> Seal | None:
    """The folder's seal, if every file in it is there and whole."""
    try:
        seal = Seal(**json.loads((folder / _SEAL_FILE).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None
    return seal if has_sizes(folder, seal.sizes) else None


def catalog_seal(folder: Path) -> Seal | None:
    """A catalog from before the table of captures has to be joined again."""
    seal = unbroken_seal(folder)
    return seal if seal and "captures.parquet" in seal.sizes else None


def has_sizes(folder: Path, sizes: Mapping[str, int]) -> bool:
    try:  # Building a Path costs more than the system call.
        return all(os.stat(f"{folder}/{name}").st_size == size for name, size in sizes.items())  # noqa: PTH116
    except FileNotFoundError:
        return False


def is_whole_parquet(path: Path) -> bool:
    """For a file that no seal lists. It begins and ends with the same mark, and has its footer's length between."""
    try:
        with path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - 8, 0))
            tail = file.read()
    except FileNotFoundError:
        return False
    return tail[4:] == _PARQUET_MARK and int.from_bytes(tail[:4], "little") + 12 <= size
