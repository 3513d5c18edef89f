"""A fit beyond one machine's memory: learn on a sample, then solve the scores one part of the graph at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tagweave import progress
from tagweave.features.topics import Topics
from tagweave.learning.probabilities import Calibration
from tagweave.learning.scorer import Scorer, apply_model
from tagweave.learning.webgraph.arrays import Array
from tagweave.steps.fitting import Fitter, annotation_of, verdict_tables
from tagweave.steps.partitions import Partitioning
from tagweave.steps.runners import open_runner
from tagweave.steps.signals import Signals
from tagweave.steps.truth import Truth
from tagweave.workspace.excerpts import Part, excerpt
from tagweave.workspace.fits import Fit, FitSettings
from tagweave.workspace.store import Workspace

_SAMPLE = "sample."


@dataclass(frozen=True)
class _Learnt:
    labels: list[str]
    use: tuple[str, ...]
    scorer: Scorer
    calibration: Calibration
    topics: Topics | None
    directions: Array
    phrases: list[str]


@dataclass(frozen=True)
class _PartJob:
    workspace: Path
    vector_folder: Path
    part: Part
    truth: Truth
    learnt: _Learnt


def fit_in_parts(workspace: Workspace, settings: FitSettings, truth: Truth, max_nodes: int, ray: str | None) -> Fit:
    catalog = workspace.catalog
    partitioning = Partitioning(catalog, max_nodes)
    tables = [table for table in (truth.y, truth.page_y) if table is not None]
    sample = partitioning.sample(np.flatnonzero(np.concatenate([~np.isnan(table).all(axis=1) for table in tables])))
    parts = partitioning.parts()
    progress.say(f"Learning on a sample of {len(sample.images):,} images, then scoring all in {len(parts):,} parts.")
    on_sample, learnt = _learn(workspace, settings, truth, sample)

    labels = len(learnt.labels)
    images, pages = (np.zeros((count, labels), np.float32) for count in (catalog.image_count, catalog.page_count))
    jobs = [_PartJob(workspace.path, workspace.vector_folder, part, _within(truth, part), learnt) for part in parts]
    with open_runner(ray, workspace.path) as runner, progress.task("Scoring", len(images), "images") as advance:
        for index, (of_images, of_pages) in runner.map_large(_score, jobs):
            images[parts[index].images], pages[parts[index].pages] = of_images, of_pages
            advance(len(parts[index].images))

    held_out = np.full(images.shape, np.nan, np.float32)
    held_out[sample.images] = on_sample.arrays["held_out"]
    kept = on_sample.arrays | {"probabilities": on_sample.probabilities, "images": sample.images, "pages": sample.pages}
    arrays = {_SAMPLE + name: array for name, array in kept.items()}
    arrays |= {"held_out": held_out, "directions": learnt.directions}
    details = on_sample.details | {"parts": len(parts)}
    return replace(on_sample, probabilities=images, page_probabilities=pages, arrays=arrays, details=details)


@contextmanager
def sample_of(workspace: Workspace, fit: Fit) -> Iterator[tuple[Workspace, Fit]]:
    """The sample that a fit learnt on, with its verdicts, and the ordinary fit to it. That may be everything."""
    if not fit.is_in_parts:
        yield workspace, fit
        return
    arrays = {name.removeprefix(_SAMPLE): array for name, array in fit.arrays.items() if name.startswith(_SAMPLE)}
    details = {name: value for name, value in fit.details.items() if name != "parts"}
    with excerpt(workspace, Part(arrays.pop("images"), arrays.pop("pages"))) as small:
        own = Fit(fit.labels, arrays.pop("probabilities"), fit.thresholds, None, arrays, details, fit.settings)
        workspace.verdicts.copy_to(small.verdicts)
        small.save_fit(own, small.verdicts.revision())
        yield small, own


def _learn(workspace: Workspace, settings: FitSettings, truth: Truth, sample: Part) -> tuple[Fit, _Learnt]:
    with excerpt(workspace, sample) as small:
        fitter = Fitter(small, settings)
        fit = fitter.fit(_within(truth, sample))
        annotation = annotation_of(fit)
        topics = fitter.signals.topics if annotation.reads_text else None
    names = fit.arrays["directions"], fit.details["phrases"]
    return fit, _Learnt(fit.labels, settings.use, annotation.scorer, annotation.calibration, topics, *names)


def _score(job: _PartJob) -> tuple[Array, Array | float]:
    """The probabilities of a part's images and pages."""
    learnt = job.learnt
    if not len(job.part.images):
        return np.empty((0, len(learnt.labels))), 0.0
    with excerpt(Workspace(job.workspace, vector_folder=job.vector_folder), job.part) as small, progress.shown(False):
        signals = Signals(small, learnt.use, learnt.topics)
        evidence = signals.evidence(with_text=learnt.topics is not None)
        y, page_y, _ = verdict_tables(job.truth, learnt.labels, evidence.graph is not None)
        names = signals.names(learnt.directions, learnt.phrases)
        scores = apply_model(learnt.scorer, learnt.calibration, evidence, names, y, page_y)
    return scores.probabilities, 0.0 if scores.page_probabilities is None else scores.page_probabilities


def _within(truth: Truth, part: Part) -> Truth:
    page_y = None if truth.page_y is None else truth.page_y[part.pages]
    queued = None if truth.queued is None else truth.queued[part.images]
    return replace(truth, y=truth.y[part.images], page_y=page_y, queued=queued)
