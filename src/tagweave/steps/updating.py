"""Keeping the stored fit in step with the sources and the verdicts."""

from dataclasses import replace

import numpy as np

from tagweave.errors import InputError
from tagweave.labels.identity import known_spelling
from tagweave.progress import say
from tagweave.steps.capacity import part_size
from tagweave.steps.freshness import source_state
from tagweave.steps.truth import read_truth
from tagweave.workspace.fits import Fit, FitSettings
from tagweave.workspace.store import Workspace


def fit_and_store(workspace: Workspace, settings: FitSettings, ray: str | None = None) -> Fit:
    from tagweave.steps.fitting import fit

    with workspace.writing():
        if not workspace.catalog.image_count:
            raise InputError("The sources hold no usable image.")
        truth, names = read_truth(workspace), workspace.verdicts.names()
        spelling = known_spelling(settings.names, [*names, *truth.labels])
        names = {spelling[label]: description for label, description in settings.names.items()} | names
        if not names and not truth.labels:
            raise InputError("There is nothing to learn. Give --names dog,bicycle, or run `tagweave label FILE`.")
        settings = replace(settings, names=names)
        if max_nodes := part_size(workspace, settings, truth):
            from tagweave.steps.partitioned import fit_in_parts

            fitted = fit_in_parts(workspace, settings, truth, max_nodes, ray)
        else:  # Never warm: the result must depend on the inputs alone, not on which fits came before.
            fitted = fit(workspace, settings, truth)
        workspace.save_fit(fitted, truth.revision)
    return fitted


def restate_names(workspace: Workspace, names: dict[str, str]) -> None:
    """A label that was named in review takes the description that it is given now."""
    stored = workspace.verdicts.names()
    for given, label in known_spelling(names, stored).items():
        if label in stored and names[given] not in (given, stored[label]):
            workspace.verdicts.set_name(label, names[given])


def current_fit(workspace: Workspace, rescan: bool, optional: bool = False) -> Fit:
    """The stored fit, redone first if it is stale. If `optional` and there is none, a fit with no labels."""
    if rescan:
        _rescan_changed_sources(workspace)
    else:
        warn_of_changed_sources(workspace)
    header, reason = workspace.fit_header(), workspace.stale_reason()
    if reason is None and (stored := workspace.load_fit()):
        return stored
    if header is None and optional and not workspace.verdicts.labels():
        return Fit([], np.empty((workspace.catalog.image_count, 0)), np.empty(0))
    if header or workspace.verdicts.labels():
        say(f"Fitting first, because {reason}.")
    return fit_and_store(workspace, header.settings if header else FitSettings())


def warn_of_changed_sources(workspace: Workspace) -> None:
    for source in workspace.manifest.sources.values():
        if (state := source_state(source)) != "current":
            say(f"The source {source.name} is {state}. The results describe it as it was when last added.")
    _warn_of_unfinished_add(workspace)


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
    if changed := [sources[identity].name for identity, state in states.items() if state == "changed"]:
        from tagweave.steps.adding import add_sources, choose_encoder, find_sources

        say(f"Reading {', '.join(changed)} again, because it has changed.")
        manifest = workspace.manifest
        add_sources(workspace, find_sources(manifest, [], None), choose_encoder(manifest, None, False))
