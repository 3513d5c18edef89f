"""Opening a workspace for a command or for the review server."""

from pathlib import Path

from tagweave.workspace.store import Workspace


def open_workspace(path: Path, *, create: bool = False, vector_folder: Path | None = None) -> Workspace:
    return Workspace(path, create=create, vector_folder=vector_folder)
