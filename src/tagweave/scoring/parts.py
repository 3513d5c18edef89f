"""A fit beyond one machine's memory: learn on a sample, then solve the scores one part of the graph at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tagweave import progress
from tagweave.arrays import Array
from tagweave.execution.partitions import Partitioning
from tagweave.execution.runners import open_runner
from tagweave.scoring.fitting import Fitter
from tagweave.scoring.model import SavedModel
from tagweave.scoring.predicting import predict
from tagweave.workspace.excerpts import Part, excerpt
from tagweave.workspace.fits import Fit, FitSettings
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.standing import Truth


@dataclass(frozen=True)
class _PartJob:
    workspace: Path
    vector_folder: Path
    part: Part
    truth: Truth
    model: SavedModel


def fit_in_parts(workspace: Workspace, settings: FitSettings, truth: Truth, max_nodes: int, ray: str | None) -> Fit:
    catalog = workspace.catalog
    partitioning = Partitioning(catalog, max_nodes)
    tables = [table for table in (truth.y, truth.page_y) if table is not None]
    sample = partitioning.sample(np.flatnonzero(np.concatenate([~np.isnan(table).all(axis=1) for table in tables])))
    parts = partitioning.parts()
    progress.say(f"Learning on a sample of {len(sample.images):,} images, then scoring all in {len(parts):,} parts.")
    with excerpt(workspace, sample) as small:
        on_sample, model = Fitter(small, settings).learn(_within(truth, sample))

    labels = len(model.labels)
    images, pages = (np.zeros((count, labels), np.float32) for count in (catalog.image_count, catalog.page_count))
    jobs = [_PartJob(workspace.path, workspace.vector_folder, part, _within(truth, part), model) for part in parts]
    with open_runner(ray, workspace.path) as runner, progress.task("Scoring", len(images), "images") as advance:
        for index, (of_images, of_pages) in runner.map_large(_score, jobs):
            images[parts[index].images], pages[parts[index].pages] = of_images, of_pages
            advance(len(parts[index].images))

    held_out = np.full(images.shape, np.nan, np.float32)
    held_out[sample.images] = on_sample.arrays["held_out"]
    arrays = {"held_out": held_out, "sample.images": sample.images, "sample.pages": sample.pages}
    details = on_sample.details | {"parts": len(parts)}
    return replace(on_sample, probabilities=images, page_probabilities=pages, arrays=arrays, details=details)


@contextmanager
def sample_of(workspace: Workspace, fit: Fit) -> Iterator[tuple[Workspace, Fit]]:
    """The sample that a fit learnt on, with its verdicts and its rows of the fit. That may be everything."""
    if not fit.is_in_parts:
        yield workspace, fit
        return
    sample = Part(fit.arrays["sample.images"], fit.arrays["sample.pages"])
    with excerpt(workspace, sample) as small:
        workspace.verdicts.copy_to(small.verdicts)
        arrays = {"held_out": fit.arrays["held_out"][sample.images]}
        yield (
            small,
            replace(fit, probabilities=fit.probabilities[sample.images], page_probabilities=None, arrays=arrays),
        )


def _score(job: _PartJob) -> tuple[Array, Array | float]:
    """The probabilities of a part's images and pages."""
    if not len(job.part.images):
        return np.empty((0, len(job.model.labels))), 0.0
    with excerpt(Workspace(job.workspace, vector_folder=job.vector_folder), job.part) as small, progress.shown(False):
        fit = predict(job.model, small, job.truth)
    return fit.probabilities, 0.0 if fit.page_probabilities is None else fit.page_probabilities


def _within(truth: Truth, part: Part) -> Truth:
    return replace(truth, y=truth.y[part.images], page_y=None if truth.page_y is None else truth.page_y[part.pages])
