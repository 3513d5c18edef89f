"""Keeping the stored fit in step with the sources and the verdicts."""

from tagweave.errors import InputError
from tagweave.ingest.rescanning import rescan_changed_sources, warn_of_changed_sources
from tagweave.labels.entries import Change
from tagweave.progress import say
from tagweave.scoring.settings import FitRequest, settings_of
from tagweave.workspace.fits import Fit
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.standing import Standing


def fit_and_store(workspace: Workspace, request: FitRequest | None = None, ray: str | None = None) -> Fit:
    """Without a `request`, the names and options are those of the last one."""
    from tagweave.scoring.fitting import Fitter
    from tagweave.scoring.parts import fit_any_size

    with workspace.writing():
        if not workspace.catalog.image_count:
            raise InputError("The sources hold no usable image.")
        standing = Standing.read(workspace)
        history = standing.history
        changes = request.changes(history) if request else []
        settings = settings_of(history.after(changes))
        targets = standing.sparse_targets(taxonomy=settings.taxonomy)
        del standing
        if not settings.names and not targets.labels:
            raise InputError(
                "There is nothing to learn. Give --names dog,bicycle, or run `tagweave label FILE`. "
                "`tagweave discover` suggests names."
            )
        if request:
            request.remark_on(history)
        fitted = fit_any_size(workspace, Fitter(workspace, settings), targets, ray)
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


def current_fit(workspace: Workspace, rescan: bool, optional: bool = False, ray: str | None = None) -> Fit:
    """The stored fit, redone first if it is stale. If `optional` and there are no labels, a fit with none."""
    if rescan:
        rescan_changed_sources(workspace)
    else:
        warn_of_changed_sources(workspace)
    reason = workspace.stale_reason()
    if reason is None and (stored := workspace.load_fit()):
        return stored
    if workspace.verdicts.history().labels:
        say(f"Fitting first, because {reason}.")
    elif optional:
        return Fit.empty(workspace.catalog.image_count)
    return fit_and_store(workspace, ray=ray)
