"""Opening a workspace for a command or for the review server."""

from contextlib import suppress
from pathlib import Path

from tagweave.workspace.damage import damaged_parts
from tagweave.workspace.manifest import MANIFEST_NAME
from tagweave.workspace.store import Workspace


def existing_workspace(path: Path) -> Workspace | None:
    """As it is, for checks that come before any change."""
    return open_workspace(path, heal=False) if (path / MANIFEST_NAME).exists() else None


def open_workspace(path: Path, *, heal: bool = True) -> Workspace:
    """With `heal`, it is first upgraded, brought in line with its new place, mended and joined, as needed."""
    workspace = Workspace(path)
    if heal and (
        workspace.is_old or workspace.has_moved or workspace.manifest.waiting.scans or damaged_parts(workspace)
    ):
        from tagweave.ingest.healing import heal_workspace

        heal_workspace(workspace)
    elif workspace.is_old:
        from tagweave.workspace.format_1.manifest import urls_with_logins

        if urls_with_logins(workspace.stored):
            from tagweave.workspace.format_1.upgrading import upgrade

            with suppress(OSError), workspace.writing():  # It may be read-only.
                upgrade(workspace)
    return workspace
