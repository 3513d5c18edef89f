"""Keeping the stored fit in step with the sources and the verdicts."""

import numpy as np
import polars as pl

from tagweave import logins
from tagweave.errors import InputError
from tagweave.execution.capacity import part_size
from tagweave.ingest.freshness import source_state
from tagweave.labels.entries import Change
from tagweave.progress import say
from tagweave.scoring.settings import FitRequest, settings_of
from tagweave.sources.storage import UNREADABLE
from tagweave.workspace.fits import Fit
from tagweave.workspace.manifest import Source
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.standing import Standing


def fit_and_store(workspace: Workspace, request: FitRequest | None = None, ray: str | None = None) -> Fit:
    """Without a `request`, the names and options are those of the last one."""
    from tagweave.scoring.fitting import Fitter

    with workspace.writing():
        if not workspace.catalog.image_count:
            raise InputError("The sources hold no usable image.")
        standing = Standing.read(workspace)
        history = standing.history
        changes = request.changes(history) if request else []
        settings = settings_of(history.after(changes))
        truth = standing.truth(taxonomy=settings.taxonomy)
        del standing
        if not settings.names and not truth.labels:
            raise InputError("There is nothing to learn. Give --names dog,bicycle, or run `tagweave label FILE`.")
        if request:
            request.remark_on(history)
        if max_nodes := part_size(workspace, settings, truth):
            from tagweave.scoring.parts import fit_in_parts

            fitted = fit_in_parts(workspace, settings, truth, max_nodes, ray)
        else:
            fitted = Fitter(workspace, settings).fit(truth)
        workspace.save_fit(fitted, _log(workspace, changes, history.revision))
    return fitted


def _log(workspace: Workspace, changes: list[Change], revision: int) -> int:
    """Only a request that could be met is kept. Returns the fit's revision, which is old if a verdict slipped in."""
    store = workspace.verdicts
    with store.writing():
        is_current = store.revision() == revision
        for change in changes:
            store.append(change)
        return store.revision() if is_current else revision


def current_fit(workspace: Workspace, rescan: bool, optional: bool = False) -> Fit:
    """The stored fit, redone first if it is stale. If `optional` and there are no labels, a fit with none."""
    if rescan:
        _rescan_changed_sources(workspace)
    else:
        warn_of_changed_sources(workspace)
    reason = workspace.stale_reason()
    if reason is None and (stored := workspace.load_fit()):
        return stored
    if workspace.verdicts.history().labels:
        say(f"Fitting first, because {reason}.")
    elif optional:
        return Fit([], np.empty((workspace.catalog.image_count, 0)), np.empty(0))
    return fit_and_store(workspace)


def warn_of_changed_sources(workspace: Workspace) -> None:
    for source in workspace.manifest.sources.values():
        if (state := source_state(source)) != "current":
            _warn(source, state)
    _warn_of_unfinished_add(workspace)


def _warn(source: Source, state: str) -> None:
    cause = "cannot be checked without its login" if state == "needs login" else f"is {state}"
    advice = f" {logins.ADVICE}" if state == "needs login" else ""
    say(f"The source {source.name} {cause}. The results describe it as it was when last added.{advice}")


def _warn_of_unfinished_add(workspace: Workspace) -> None:
    if unfinished := workspace.manifest.unfinished:
        say(f"Adding {', '.join(unfinished)} has not finished, so what was new in it is left out.")


def _rescan_changed_sources(workspace: Workspace) -> None:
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
        from tagweave.ingest.updating import add_sources, choose_encoder, find_pieces, kept_encoder

        add_sources(workspace, find_pieces(changed), choose_encoder(kept_encoder(workspace), None, False))


def _has_unread_images(workspace: Workspace) -> bool:
    """Whether a source stopped answering between its scan and its embedding."""
    if UNREADABLE not in workspace.manifest.summary.get("skipped", {}):
        return False
    return not workspace.catalog.failures.filter(pl.col("reason") == UNREADABLE).collect().is_empty()
