"""Before results are given: reading changed sources again, or saying that they have changed."""

from collections.abc import Collection

import polars as pl

from tagweave import logins
from tagweave.errors import InputError
from tagweave.ingest.freshness import source_state
from tagweave.progress import say
from tagweave.sources.storage import UNREADABLE
from tagweave.workspace.manifest import Source
from tagweave.workspace.store import Workspace


def warn_of_changed_sources(workspace: Workspace, just_added: Collection[str] = ()) -> None:
    for identity, source in workspace.manifest.sources.items():
        if identity not in just_added and (state := source_state(source)) != "current":
            _warn(source, state)
    _warn_of_unfinished_add(workspace)


def _warn(source: Source, state: str) -> None:
    cause = "cannot be checked without its login" if state == "needs login" else f"is {state}"
    advice = f" {logins.ADVICE}" if state == "needs login" else ""
    say(f"The source {source.name} {cause}. The results describe it as it was when last added.{advice}")


def _warn_of_unfinished_add(workspace: Workspace) -> None:
    if unfinished := workspace.manifest.unfinished:
        say(f"Adding {', '.join(unfinished)} has not finished, so what was new in it is left out.")


def rescan_changed_sources(workspace: Workspace) -> None:
    sources = workspace.manifest.sources
    states = {identity: source_state(source) for identity, source in sources.items()}
    if missing := [sources[identity].name for identity, state in states.items() if state == "missing"]:
        raise InputError(
            f"The source {missing[0]} is missing, so the fit may be stale. Bring it back, take it out with "
            "`tagweave remove`, or give --no-rescan to export it as it was."
        )
    _warn_of_unfinished_add(workspace)
    for source in (locked := [sources[identity] for identity, state in states.items() if state == "needs login"]):
        _warn(source, "needs login")
    if changed := [sources[identity] for identity, state in states.items() if state == "changed"]:
        cause = "a part could not be read" if all(source.retry for source in changed) else "it has changed"
        say(f"Reading {', '.join(source.name for source in changed)} again, because {cause}.")
    if changed or (not locked and _has_unread_images(workspace)):
        from tagweave.ingest.updating import add_sources, find_pieces, kept_encoder

        add_sources(workspace, find_pieces(changed), kept_encoder(workspace))


def _has_unread_images(workspace: Workspace) -> bool:
    """Whether a source stopped answering between its scan and its embedding."""
    if UNREADABLE not in workspace.manifest.summary.get("skipped", {}):
        return False
    return not workspace.catalog.failures.filter(pl.col("reason") == UNREADABLE).collect().is_empty()
