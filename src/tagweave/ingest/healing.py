"""Making a workspace usable before a command: after an upgrade of tagweave, a move, or the loss of derived files."""

import errno
from dataclasses import replace

from tagweave.errors import InputError
from tagweave.ingest.updating import kept_encoder, update
from tagweave.progress import say
from tagweave.workspace.damage import damaged_parts
from tagweave.workspace.format_1.upgrading import upgrade
from tagweave.workspace.relocation import counterparts
from tagweave.workspace.store import BusyError, Workspace


def heal_workspace(workspace: Workspace) -> None:
    """What cannot be made again stops only the commands that need it."""
    try:
        with workspace.writing():
            upgrade(workspace)
            if workspace.manifest.encoder is None:
                return
            spec = kept_encoder(workspace)
            if waiting := workspace.manifest.waiting.scans:
                say("Joining what was added with the rest of the workspace.")
            if waiting or damaged_parts(workspace) or counterparts(workspace.stored, workspace.home):
                update(workspace, workspace.manifest.sources, {}, spec)
            elif workspace.has_moved:
                workspace.settle(replace(workspace.manifest, encoder=spec.to_json()))
    except (InputError, BusyError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise
        damage = [] if workspace.is_old else damaged_parts(workspace)
        # A catalog from before a move would lead sidecars and thumbnails to the old place.
        is_astray = workspace.manifest != workspace.stored and not isinstance(error, OSError)
        if "catalog" in damage or is_astray:
            workspace.catalog_problem = error
        elif isinstance(error, InputError):
            say(str(error))
        elif workspace.manifest.waiting.scans:
            say(f"The latest additions are left out, as they cannot be joined now: {error}")
