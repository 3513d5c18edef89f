"""What the server asks of the model. Each job runs in a worker process, which keeps what it loaded for the next."""

import os
import sys
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from tagweave.arrays import Array
from tagweave.errors import InputError, ItemError, TagweaveError
from tagweave.review.session import fit_version
from tagweave.scoring.settings import settings_of
from tagweave.workspace.fits import FitSettings
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.standing import Standing, Targets

if TYPE_CHECKING:
    from tagweave.features.embedding import Embedder
    from tagweave.features.encoder import EncoderSpec
    from tagweave.scoring.fitting import Fitter
    from tagweave.scoring.model import Model

_NICENESS = 10
_SUGGESTIONS = 30


def refit(path: Path) -> Literal["stored", "nothing to learn", "overtaken", "busy"]:
    """Fit to the verdicts as they are now, with the workspace's names and options."""
    from tagweave.scoring.parts import fit_any_size

    _give_way_to_the_server()
    workspace = Workspace(path)
    try:
        with workspace.writing():
            pass
    except TagweaveError:  # An `add` may run for hours, and a fit could not be stored until it ends.
        return "busy"
    started_from = workspace.manifest.catalog, fit_version(workspace)
    standing = Standing.read(workspace)
    settings, revision, targets = settings_of(standing.history), standing.history.revision, standing.sparse_targets()
    del standing
    fitter = _fitter(path, workspace.catalog.version, settings.use)
    fitter.settings = settings
    try:
        fit = fit_any_size(workspace, fitter, targets)
    except InputError:
        if _has_a_lead(fitter, targets):
            raise
        return "nothing to learn"
    try:
        with workspace.writing():
            if (workspace.manifest.catalog, fit_version(workspace)) != started_from:
                return "overtaken"
            workspace.save_fit(fit, revision)
    except TagweaveError:
        return "busy"
    return "stored"


def reasons(path: Path, question: tuple[int, str]) -> dict[str, Any]:
    from tagweave.scoring.reasons import reasons

    (image, label), loaded = question, _latest(path)
    if loaded.fit.effects is None:
        raise InputError("This fit keeps no reasons: it was made by an earlier version.")
    found: dict[str, Any] = reasons(loaded.workspace, loaded.fit, [image], [label])[0][label]
    return found


def tag(path: Path, uploads: list[tuple[bytes, str]]) -> tuple[list[str], Array, list[Array | ItemError]]:
    """The labels, their thresholds, and each upload's probabilities."""
    from tagweave.scoring.tagger import Upload, score_uploads

    model = _latest(path).model
    results = score_uploads(model, _embedder(model.encoder), map(Upload._make, uploads))
    return model.labels, model.weights.content.thresholds, list(results)


def suggestions(path: Path) -> list[tuple[str, int]]:
    from tagweave.scoring.discovery import discover_labels

    _give_way_to_the_server()
    return [(each.label, each.images) for each in discover_labels(Workspace(path), _SUGGESTIONS).suggestions]


def _has_a_lead(fitter: "Fitter", targets: Targets) -> bool:
    """Whether any label has a yes, or a name that can be matched to pixels."""
    from tagweave.features.signals import wording

    if any(table is not None and (table == 1).any() for table in (targets.y, targets.page_y)):
        return True
    descriptions, _ = wording([*fitter.settings.names, *targets.labels], fitter.settings.names)
    return bool(fitter.signals.name_vectors(descriptions).directions.any())


class _Loaded:
    def __init__(self, path: Path) -> None:
        self.workspace = Workspace(path)
        if (fit := self.workspace.load_fit()) is None:
            raise InputError("The sources have changed, and the model has not caught up yet.")
        self.fit = fit

    @cached_property
    def model(self) -> "Model":
        from tagweave.scoring.parts import sample_of
        from tagweave.scoring.predicting import model_of

        with sample_of(self.workspace, self.fit) as (sample, fit):
            return model_of(sample, fit.settings, for_links=False)


def _latest(path: Path) -> _Loaded:
    return _load(path, fit_version(Workspace(path)))


@lru_cache(1)
def _load(path: Path, version: str) -> _Loaded:
    return _Loaded(path)


@lru_cache(1)
def _fitter(path: Path, catalog_version: str, use: tuple[str, ...]) -> "Fitter":
    from tagweave.scoring.fitting import Fitter

    return Fitter(Workspace(path), FitSettings(use=use))


@lru_cache(1)
def _embedder(spec: "EncoderSpec") -> "Embedder":
    from tagweave.features.embedding import Embedder

    return Embedder(spec, prompt=True)


@cache
def _give_way_to_the_server() -> None:
    if sys.platform != "win32":
        os.nice(_NICENESS)
