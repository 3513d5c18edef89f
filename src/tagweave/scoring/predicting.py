"""A model apart from its workspace, and its tags for other images."""

from typing import TYPE_CHECKING

import numpy as np

from tagweave.errors import InputError
from tagweave.features.mentions import find_mentions
from tagweave.features.names import match_regions
from tagweave.features.signals import Competitors, Signals, name_evidence
from tagweave.features.text import caption_only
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
    evidence = signals.evidence(with_text=model.topics is not None)
    names = signals.names(model.names, model.phrases, Rules(model.settings.taxonomy, model.labels))
    verdicts = verdict_tables(targets, model.labels, evidence.graph is not None) if targets else (None, None)
    return fit_of(apply_weights(model.weights, evidence, names, *verdicts), model)


def score_image(model: Model, embedded: "Embedded", text: str = "") -> Fit:
    """For one image with its caption."""
    fields = caption_only(text if "text" in model.settings.use else "")
    pixels, mentions = embedded.vector[None, : model.names.directions.shape[1]], find_mentions(fields, model.phrases)
    names = NameEvidence.of_mentions(mentions)
    if model.names.directions.any():
        competitors = Competitors.of(model.names, Rules(model.settings.taxonomy, model.labels))
        regions = match_regions(model.names, *competitors, pixels, np.frombuffer(embedded.windows, np.uint8)[None])
        names = name_evidence(regions, model.names, competitors, mentions)
    evidence = Evidence(pixels, None if model.topics is None else model.topics.transform(fields))
    return fit_of(apply_weights(model.weights, evidence, names), model)
