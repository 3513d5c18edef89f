"""A graph beyond memory: learn on a sample, then solve the scores one part at a time, and keep them on disk."""

import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from tagweave import progress
from tagweave.arrays import Array
from tagweave.execution.capacity import nodes_a_solve
from tagweave.execution.partitions import Part, Partitioning
from tagweave.execution.runners import open_runner
from tagweave.execution.scattering import Put, scattered
from tagweave.files import atomic, scratch
from tagweave.scoring.fitting import Fitter
from tagweave.scoring.model import Model
from tagweave.scoring.predicting import score_workspace
from tagweave.workspace.excerpts import excerpt, split_tables
from tagweave.workspace.fits import SCORE_FOLDER, Fit, large_arrays, with_large_arrays
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.standing import Targets

_BYTES_A_JOB = 3 << 30


@dataclass(frozen=True)
class _PartJob:
    workspace: Path
    vector_folder: Path
    part: Part
    tables: dict[str, pl.LazyFrame]
    targets: Targets | None  # Without them, only the probabilities are wanted.
    model: Model


def fit_any_size(workspace: Workspace, fitter: Fitter, targets: Targets, ray: str | None = None) -> Fit:
    """Whole if the graph is small enough, and otherwise in parts. `targets` are sparse."""
    settings, catalog = fitter.settings, workspace.catalog
    partitioning = _partitioning(workspace, len({*settings.names, *targets.labels}), settings.max_nodes)
    if partitioning is None:
        return fitter.fit(targets.for_all(catalog))
    assert targets.nodes
    sample = partitioning.sample(np.r_[targets.nodes.images, catalog.image_count + targets.nodes.pages])
    parts = partitioning.parts()
    del partitioning
    progress.say(f"Learning on a sample of {len(sample.images):,} images, then scoring all in {len(parts):,} parts.")
    topics = fitter.signals.topics if targets.labels and "text" in settings.use else None  # Reasons use them too.
    with excerpt(workspace, sample) as small:
        on_sample, model = Fitter(small, settings, topics).learn(targets.within(sample))
    with atomic(folder := workspace.path / SCORE_FOLDER / secrets.token_hex(6)) as partial:
        partial.mkdir()
        with scattered(partial / "held_out.npy", (catalog.image_count, len(model.labels)), np.float32, np.nan) as put:
            put(sample.images, np.asarray(on_sample.held_out))
        _score_parts(workspace, parts, model, targets, partial, ray)
    return with_large_arrays(replace(on_sample, sample=sample, folder=folder.name), folder)


@contextmanager
def scored_at_any_size(model: Model, workspace: Workspace, max_nodes: int | None, ray: str | None) -> Iterator[Fit]:
    """With no verdicts, and for as long as the block lasts."""
    if (partitioning := _partitioning(workspace, len(model.labels), max_nodes)) is None:
        yield score_workspace(model, workspace)
        return
    parts = partitioning.parts()
    del partitioning
    with scratch(workspace.cache) as folder:
        thresholds = _score_parts(workspace, parts, model, None, folder, ray)
        yield with_large_arrays(Fit(model.labels, np.empty(0), thresholds, settings=model.settings), folder)


@contextmanager
def sample_of(workspace: Workspace, fit: Fit) -> Iterator[tuple[Workspace, Fit]]:
    """The sample that a fit learnt on, with its verdicts and its rows of the fit. That may be everything."""
    if fit.sample is None or fit.held_out is None:
        yield workspace, fit
        return
    with excerpt(workspace, fit.sample) as small:
        workspace.verdicts.copy_to(small.verdicts)
        probabilities, held_out = (table[fit.sample.images] for table in (fit.probabilities, fit.held_out))
        yield small, Fit(fit.labels, probabilities, fit.thresholds, None, held_out, fit.settings)


def _partitioning(workspace: Workspace, labels: int, max_nodes: int | None) -> Partitioning | None:
    catalog = workspace.catalog
    nodes = catalog.image_count + catalog.page_count
    most = max_nodes or nodes_a_solve(nodes, labels, workspace.vectors.matrix().shape[1])
    return (
        None
        if nodes <= most or not catalog.image_count
        else Partitioning(catalog.images, catalog.pages, catalog.shows, most)
    )


def _score_parts(
    workspace: Workspace, parts: list[Part], model: Model, targets: Targets | None, folder: Path, ray: str | None
) -> Array:
    """Writes the `large_arrays` into `folder`. Returns the thresholds of the parts that hold most images."""
    catalog, puts, images_by_thresholds = workspace.catalog, dict[str, Put](), Counter[tuple[float, ...]]()
    with ExitStack() as stack:
        tables = stack.enter_context(split_tables(workspace, parts))
        jobs = [
            _PartJob(workspace.path, workspace.vector_folder, part, own, targets and targets.among(part), model)
            for part, own in zip(parts, tables, strict=True)
            if len(part.images)
        ]
        runner = stack.enter_context(open_runner(ray, workspace.path))
        advance = stack.enter_context(progress.task("Scoring", catalog.image_count, "images"))
        for index, (arrays, thresholds) in (
            runner.map(_score, jobs, _BYTES_A_JOB) if runner else enumerate(map(_score, jobs))
        ):
            part = jobs[index].part
            for name, rows in arrays.items():
                ids, count = (part.pages, catalog.page_count) if "page" in name else (part.images, catalog.image_count)
                if name not in puts:
                    shape = count, *rows.shape[1:]
                    puts[name] = stack.enter_context(scattered(folder / f"{name}.npy", shape, rows.dtype.type))
                puts[name](ids, rows)
            images_by_thresholds[tuple(thresholds)] += len(part.images)
            advance(len(part.images))
    return np.array(max(sorted(images_by_thresholds), key=images_by_thresholds.__getitem__))


def _score(job: _PartJob) -> tuple[dict[str, Array], Array]:
    workspace = Workspace(job.workspace, vector_folder=job.vector_folder)
    with excerpt(workspace, job.part, job.tables) as small, progress.shown(False):
        fit = score_workspace(job.model, small, job.targets and job.targets.within(job.part))
    return large_arrays(replace(fit, effects=fit.effects if job.targets else None)), fit.thresholds
