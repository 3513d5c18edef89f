"""Noticing sources that have changed or gone since they were added."""

from pathlib import Path

from tagweave.errors import InputError
from tagweave.sources.discovery import discover
from tagweave.workspace.manifest import Source


def source_state(source: Source) -> str:
    """One of "current", "changed" and "missing", from the files' names, sizes and times."""
    try:
        pieces = discover(source.argument, base=Path(source.base))
    except InputError:
        return "missing"
    return "current" if [piece.key for piece in pieces] == source.pieces else "changed"
