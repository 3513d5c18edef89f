"""A model with all that it needs apart from its workspace, to and from the arrays of its file."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path, PurePath
from typing import Any

from tagweave.estimators.kernel_map import KernelMap
from tagweave.features.encoder import EncoderSpec
from tagweave.features.names import NameVectors
from tagweave.features.topics import Topics
from tagweave.learning.signals.classes import Classes
from tagweave.learning.signals.few_shot import FewShot
from tagweave.learning.signals.zero_shot import ZeroShot
from tagweave.learning.weights import Mix, Weights
from tagweave.workspace.fits import FitSettings
from tagweave.workspace.models.file import Arrays, read_model_file, write_model_file
from tagweave.workspace.models.schema import SCHEMA


@dataclass(frozen=True)
class Model:
    labels: list[str]
    encoder: EncoderSpec
    settings: FitSettings
    phrases: list[str]  # What to look for in text, for each label.
    names: NameVectors
    topics: Topics | None
    weights: Weights


def write_model(model: Model, path: Path) -> None:
    header = {"labels": model.labels, "phrases": model.phrases, "settings": asdict(model.settings)}
    encoder = {"encoder": model.encoder.to_json(), "encoder_route": _route(path, model.encoder)}
    write_model_file(path, header | encoder, _arrays(model))


def read_model(path: Path) -> Model:
    def build(header: Mapping[str, Any], arrays: Arrays) -> Model:
        settings, encoder = FitSettings.from_json(header["settings"]), _encoder(header, path)
        names = NameVectors(**_group(arrays, "names"))
        topics = Topics.from_arrays(arrays) if _group(arrays, "topics") else None
        return Model(header["labels"], encoder, settings, header["phrases"], names, topics, _weights(arrays))

    return read_model_file(path, build)


def _route(path: Path, encoder: EncoderSpec) -> str | None:
    """The way from the model's file to its encoder, if that is a folder."""
    if Path(encoder.name).is_absolute():
        with suppress(ValueError):  # It lies on another drive.
            return PurePath(os.path.relpath(encoder.name, path.resolve().parent)).as_posix()
    return None


def _encoder(header: Mapping[str, Any], path: Path) -> EncoderSpec:
    """A folder that is gone may have moved along with the model. Loading it checks that its files are the same."""
    encoder, route = EncoderSpec.from_json(header["encoder"]), header.get("encoder_route")
    if route and not os.access(encoder.name, os.F_OK) and os.access(place := path.resolve().parent / route, os.F_OK):
        return replace(encoder, name=str(place.resolve()))
    return encoder


def _arrays(model: Model) -> dict[str, Any]:
    weights, zero_shot, few_shot = model.weights, model.weights.zero_shot, model.weights.few_shot
    groups = {
        "names": model.names, "name_classes": zero_shot.classes, "zero_shot": zero_shot, "pixels": few_shot.pixels,
        "example_classes": few_shot.classes, "few_shot": few_shot, "content": weights.content, "links": weights.links,
    }  # fmt: skip
    arrays = {"is_learnt": weights.is_learnt} | ({} if model.topics is None else model.topics.to_arrays())
    for name in SCHEMA:
        group, _, field = name.partition(".")
        if groups.get(group) is not None:
            arrays[name] = getattr(groups[group], field)
    return arrays


def _weights(arrays: Arrays) -> Weights:
    pixels, links = _group(arrays, "pixels"), _group(arrays, "links")
    kernel = KernelMap(**pixels | {"sharpness": pixels["sharpness"].item()}) if pixels else None
    zero_shot = ZeroShot(Classes(**_group(arrays, "name_classes")), **_group(arrays, "zero_shot"))
    few_shot = FewShot(kernel, classes=Classes(**_group(arrays, "example_classes")), **_group(arrays, "few_shot"))
    content = Mix(**_group(arrays, "content"))
    return Weights(zero_shot, few_shot, content, Mix(**links) if links else None, arrays["is_learnt"])


def _group(arrays: Arrays, group: str) -> dict[str, Any]:
    names = [name for name in SCHEMA if name.startswith(f"{group}.") and name in arrays]
    return {name.partition(".")[2]: arrays[name] for name in names}
