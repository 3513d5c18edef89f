"""A model apart from its workspace, and its tags for other images."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tagweave.errors import InputError
from tagweave.features.mentions import find_mentions
from tagweave.features.names import match_regions
from tagweave.features.signals import Competitors, Signals, name_evidence
from tagweave.features.text import captions_only
from tagweave.labels.rules import Rules
from tagweave.learning.evidence import Evidence, NameEvidence
from tagweave.learning.weights import apply_weights
from tagweave.progress import shown
from tagweave.scoring.fitting import Fitter, fit_of, verdict_tables
from tagweave.scoring.model import Model
from tagweave.workspace.fits import Fit, FitSettings
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.standing import Targets, read_targets

if TYPE_CHECKING:
    from tagweave.features.embedding import Embedded


def model_of(
    workspace: Workspace, settings: FitSettings, targets: Targets | None = None, for_links: bool = True
) -> Model:
    """By default from the workspace's verdicts. A model for single images alone is quicker to make."""
    with shown(False):  # The fit has already made its remarks.
        return Fitter(workspace, settings).learn(targets or read_targets(workspace), portable=for_links)[1]


def score_workspace(model: Model, workspace: Workspace, targets: Targets | None = None) -> Fit:
    """Tag the workspace's images, with its own links, and with no verdicts but `targets`."""
    signals = Signals(workspace, model.settings.use, model.topics)
    if signals.encoder.key != model.encoder.key:
        raise InputError(
            f"The model needs the encoder {model.encoder.key}, and {workspace.path} has {signals.encoder.key}."
        )
    if not workspace.catalog.image_count:
        raise InputError("The sources hold no usable image.")
    if (given := signals.pixels.shape[1]) != (needed := model.names.directions.shape[1]):
        raise InputError(f"The model needs vectors of {needed} numbers, and these have {given}.")
    evidence = signals.evidence(with_text=model.topics is not None)
    names = signals.names(model.names, model.phrases, Rules(model.settings.taxonomy, model.labels))
    verdicts = verdict_tables(targets, model.labels, evidence.graph is not None) if targets else (None, None)
    return fit_of(apply_weights(model.weights, evidence, names, *verdicts), model)


def score_images(model: Model, images: Sequence["Embedded"], texts: Sequence[str]) -> Fit:
    """For images with a caption each and no links. None has any effect on another's score."""
    fields = captions_only(texts if "text" in model.settings.use else [""] * len(texts))
    pixels = np.stack([image.vector[: model.names.directions.shape[1]] for image in images])
    mentions = find_mentions(fields, model.phrases)
    names = NameEvidence.of_mentions(mentions)
    if model.names.directions.any():
        competitors = Competitors.of(model.names, Rules(model.settings.taxonomy, model.labels))
        windows = np.stack([np.frombuffer(image.windows, np.uint8) for image in images])
        names = name_evidence(
            match_regions(model.names, *competitors, pixels, windows), model.names, competitors, mentions
        )
    evidence = Evidence(pixels, None if model.topics is None else model.topics.transform(fields))
    return fit_of(apply_weights(model.weights, evidence, names), model)
