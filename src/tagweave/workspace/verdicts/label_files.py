"""Knowing an imported label file again, wherever the project has gone since."""

import os
from contextlib import suppress
from pathlib import Path

from tagweave.labels.entries import Imported
from tagweave.labels.history import History


def relative_path(file: Path, home: Path) -> str | None:
    """The way to `file` from the workspace folder `home`."""
    with suppress(ValueError):  # On another drive.
        return Path(os.path.relpath(file, home.resolve())).as_posix()
    return None


def places(imported: Imported, home: Path) -> list[Path]:
    """Where the file is if it has moved with the workspace, and where it is if it has not."""
    moved = [(home.resolve() / imported.relative).resolve()] if imported.relative else []
    return [*moved, Path(imported.path)]


def present_place(imported: Imported, home: Path) -> Path:
    candidates = places(imported, home)
    return next((path for path in candidates if path.exists()), candidates[0])


def find_file(history: History, path: Path, home: Path) -> int | None:
    """The number of the earlier import of `path`."""
    path = path.resolve()
    known = {file: places(imported, home) for file, (_, imported) in history.imports.items()}
    for place in 0, -1:
        for file, candidates in known.items():
            # Many file systems ignore letter case.
            if path == candidates[place] or _is_other_spelling(path, candidates[place]):
                return file
    return None


def _is_other_spelling(path: Path, other: Path) -> bool:
    return str(path).casefold() == str(other).casefold() and path.exists() and other.exists() and path.samefile(other)
