"""A fit beyond one machine's memory: learn on a sample, then solve the scores one part of the graph at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tagweave import progress
from tagweave.arrays import Array
from tagweave.execution.capacity import largest_graph
from tagweave.execution.partitions import Part, Partitioning
from tagweave.execution.runners import open_runner
from tagweave.scoring.fitting import Fitter
from tagweave.scoring.model import Model
from tagweave.scoring.predicting import score_workspace
from tagweave.workspace.excerpts import excerpt
from tagweave.workspace.fits import Fit, FitSettings
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.standing import Targets


@dataclass(frozen=True)
class _PartJob:
    workspace: Path
    vector_folder: Path
    part: Part
    targets: Targets
    model: Model


def fit_any_size(workspace: Workspace, fitter: Fitter, targets: Targets, ray: str | None = None) -> Fit:
    """Whole if the graph is small enough, and otherwise in parts."""
    settings, catalog = fitter.settings, workspace.catalog
    labels, dimensions = len({*settings.names, *targets.labels}), workspace.vectors.matrix().shape[1]
    max_nodes = settings.max_nodes or largest_graph(labels, dimensions)
    if catalog.image_count + catalog.page_count <= max_nodes:
        return fitter.fit(targets)
    return _fit_in_parts(workspace, settings, targets, max_nodes, ray)


def _fit_in_parts(
    workspace: Workspace, settings: FitSettings, targets: Targets, max_nodes: int, ray: str | None
) -> Fit:
    catalog = workspace.catalog
    partitioning = Partitioning(catalog.images, catalog.pages, catalog.shows, max_nodes)
    tables = [table for table in (targets.y, targets.page_y) if table is not None]
    sample = partitioning.sample(np.flatnonzero(np.concatenate([~np.isnan(table).all(axis=1) for table in tables])))
    parts = partitioning.parts()
    progress.say(f"Learning on a sample of {len(sample.images):,} images, then scoring all in {len(parts):,} parts.")
    with excerpt(workspace, sample) as small:
        on_sample, model = Fitter(small, settings).learn(_within(targets, sample))

    labels = len(model.labels)
    images, pages = (np.zeros((count, labels), np.float32) for count in (catalog.image_count, catalog.page_count))
    jobs = [_PartJob(workspace.path, workspace.vector_folder, part, _within(targets, part), model) for part in parts]
    with open_runner(ray, workspace.path) as runner, progress.task("Scoring", len(images), "images") as advance:
        for index, (of_images, of_pages) in runner.map(_score, jobs) if runner else enumerate(map(_score, jobs)):
            images[parts[index].images], pages[parts[index].pages] = of_images, of_pages
            advance(len(parts[index].images))

    held_out = np.full(images.shape, np.nan, np.float32)
    held_out[sample.images] = on_sample.held_out
    return Fit(model.labels, images, on_sample.thresholds, pages, held_out, settings, sample=sample)


@contextmanager
def sample_of(workspace: Workspace, fit: Fit) -> Iterator[tuple[Workspace, Fit]]:
    """The sample that a fit learnt on, with its verdicts and its rows of the fit. That may be everything."""
    if fit.sample is None or fit.held_out is None:
        yield workspace, fit
        return
    with excerpt(workspace, fit.sample) as small:
        workspace.verdicts.copy_to(small.verdicts)
        rows = fit.sample.images
        yield small, Fit(fit.labels, fit.probabilities[rows], fit.thresholds, None, fit.held_out[rows], fit.settings)


def _score(job: _PartJob) -> tuple[Array, Array | float]:
    """The probabilities of a part's images and pages."""
    if not len(job.part.images):
        return np.empty((0, len(job.model.labels))), 0.0
    with excerpt(Workspace(job.workspace, vector_folder=job.vector_folder), job.part) as small, progress.shown(False):
        fit = score_workspace(job.model, small, job.targets)
    return fit.probabilities, 0.0 if fit.page_probabilities is None else fit.page_probabilities


def _within(targets: Targets, part: Part) -> Targets:
    return replace(
        targets, y=targets.y[part.images], page_y=None if targets.page_y is None else targets.page_y[part.pages]
    )
