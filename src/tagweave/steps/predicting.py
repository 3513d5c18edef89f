"""A model apart from its workspace: its file, and its tags for other images."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file

from tagweave.errors import InputError
from tagweave.features.encoder import EncoderSpec
from tagweave.features.mentions import find_mentions
from tagweave.features.names import best_region
from tagweave.features.text import caption_only
from tagweave.features.topics import Topics
from tagweave.files import atomic
from tagweave.learning.evidence import Evidence, NameEvidence
from tagweave.learning.portable import PortableModel, make_portable
from tagweave.learning.stored import from_arrays, to_arrays
from tagweave.learning.webgraph.arrays import Array
from tagweave.steps.fitting import annotation_of
from tagweave.steps.signals import Signals
from tagweave.workspace.fits import Fit, FitSettings
from tagweave.workspace.store import Workspace

if TYPE_CHECKING:
    from tagweave.features.embedding import Embedded

FORMAT = 1
_HEADER = "tagweave-model"


@dataclass(frozen=True)
class Model:
    labels: list[str]
    encoder: EncoderSpec
    settings: FitSettings
    phrases: list[str]  # What to look for in text, for each label.
    directions: Array  # (K, d): the names among the image vectors.
    topics: Topics | None
    weights: PortableModel

    @property
    def thresholds(self) -> Array:
        """For the probabilities of `predict_one`."""
        return self.weights.alone.calibration.thresholds


def model_of(workspace: Workspace, fit: Fit) -> Model:
    signals, annotation = Signals(workspace, fit.settings.use), annotation_of(fit)
    phrases, directions = fit.details["phrases"], fit.arrays["directions"]
    evidence, names = signals.evidence(annotation.reads_text), signals.names(directions, phrases)
    weights = make_portable(annotation, evidence, names, fit.settings.precision)
    topics = signals.topics if annotation.reads_text else None
    return Model(fit.labels, signals.encoder, fit.settings, phrases, directions, topics, weights)


def predict(model: Model, workspace: Workspace) -> Fit:
    """Tag the workspace's images, with its own links and none of its verdicts."""
    signals = Signals(workspace, model.settings.use, model.topics)
    if signals.encoder.key != model.encoder.key:
        raise InputError(
            f"The model needs the encoder {model.encoder.key}, and {workspace.path} has {signals.encoder.key}."
        )
    if not workspace.catalog.image_count:
        raise InputError("The sources hold no usable image.")
    evidence = signals.evidence(with_text=model.topics is not None)
    result = model.weights.apply(evidence, signals.names(model.directions, model.phrases))
    return Fit(
        model.labels, result.probabilities, result.thresholds, result.page_probabilities, settings=model.settings
    )


def predict_one(model: Model, embedded: "Embedded", text: str = "") -> Array:
    """(K,): the probabilities of one image with its caption. Compare them with `model.thresholds`."""
    fields = caption_only(text if "text" in model.settings.use else "")
    pixels = embedded.vector[None, : model.directions.shape[1]]
    looks = np.zeros((1, len(model.labels)), np.float32)
    if model.directions.any():
        looks = best_region(model.directions, pixels, np.frombuffer(embedded.windows, np.uint8)[None])
    evidence = Evidence(pixels, None if model.topics is None else model.topics.transform(fields))
    names = NameEvidence(looks, find_mentions(fields, model.phrases))
    return np.asarray(model.weights.apply(evidence, names).probabilities[0])


def write_model(model: Model, path: Path) -> None:
    """One safetensors file, with all that is not an array as JSON in its header."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file for the model, such as {path / 'tags.model'}.")
    header = {
        "format": FORMAT,
        "labels": model.labels,
        "encoder": model.encoder.to_json(),
        "settings": asdict(model.settings),
        "phrases": model.phrases,
    }
    arrays = to_arrays(model.weights) | {"directions": model.directions}
    if model.topics is not None:
        arrays |= {name: np.ascontiguousarray(array) for name, array in model.topics.to_arrays().items()}
    with atomic(path) as partial:
        save_file(arrays, partial, metadata={_HEADER: json.dumps(header)})


def load_model(path: Path) -> Model:
    if not path.is_file():
        raise InputError(f"There is no model file {path}. Make one with `tagweave fit --save {path}`.")
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()[_HEADER])
        if (found := header["format"]) <= FORMAT:
            arrays, settings = load_file(path), header["settings"]
            topics = Topics.from_arrays(arrays) if "topics.idf" in arrays else None
            return Model(
                header["labels"], EncoderSpec.from_json(header["encoder"]),
                FitSettings.from_json(settings), header["phrases"], arrays["directions"],
                topics, from_arrays(PortableModel, arrays),
            )  # fmt: skip
    except (SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a model from `tagweave fit --save`, or is damaged ({error}).") from error
    raise InputError(f"{path} has model format {found}, and this tagweave reads up to {FORMAT}. Upgrade tagweave.")
