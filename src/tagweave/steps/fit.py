"""`tagweave fit`: score every image, store the scores, and perhaps save the model."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from tagweave.ingest.rescanning import warn_of_changed_sources
from tagweave.outputs.rows import image_tags
from tagweave.progress import say
from tagweave.review.audits.tallying import count_table, precision_notes
from tagweave.review.audits.thresholds import read_thresholds
from tagweave.scoring.model import write_model
from tagweave.scoring.parts import sample_of
from tagweave.scoring.predicting import model_of
from tagweave.scoring.refitting import fit_and_store
from tagweave.scoring.settings import FitRequest
from tagweave.workspace.fits import Fit
from tagweave.workspace.last_export import tag_changes
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.standing import Standing


def fit(
    workspace: Workspace, request: FitRequest, save: Path | None, ray: str | None, just_added: Collection[str] = ()
) -> Fit:
    warn_of_changed_sources(workspace, just_added)
    fitted = fit_and_store(workspace, request, ray)
    if save is not None:
        with sample_of(workspace, fitted) as (sample, _):
            write_model(model_of(sample, fitted.settings), save)
        say(f"Saved the model to {save}.")
    return fitted


def announce(workspace: Workspace, fit: Fit) -> Fit:
    """Say what an export would tag. Returns the fit with its images, and the thresholds that it would use."""
    standing = Standing.read(workspace)
    in_force = read_thresholds(workspace, fit, standing)
    thresholds = np.array([found.value for found in in_force.values()])
    tagged = image_tags(standing, fit, thresholds).tagged
    say("\n".join([count_table(in_force, tagged), *precision_notes(in_force, fit.settings.precision)]))
    if changes := tag_changes(workspace, fit.labels, tagged):
        say(f"{changes} `export --changed` writes only those.")
    fit = replace(fit, thresholds=thresholds, catalog=workspace.catalog)
    if fit.sample is None:
        _ = fit.images  # While the catalog is surely there. Those of a fit in parts could fill the memory.
    return fit
