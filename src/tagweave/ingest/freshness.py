"""Noticing sources that have changed or gone since they were added."""

from typing import Literal

from tagweave.errors import InputError
from tagweave.sources.discovery import discover
from tagweave.workspace.manifest import Source

State = Literal["current", "changed", "missing", "needs login"]


def source_state(source: Source) -> State:
    """From the files' names, sizes and times. One that could not be read in full counts as changed."""
    try:
        pieces = discover(source.argument, source.base, source.move)
    except InputError:
        return "needs login" if source.has_login else "missing"
    return "current" if [piece.key for piece in pieces] == source.pieces and not source.retry else "changed"
