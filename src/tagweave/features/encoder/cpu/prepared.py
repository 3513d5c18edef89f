"""SigLIP, ready for OpenVINO: its int8 ranges and weights, and answers to check them by."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagweave.arrays import Singles
from tagweave.features.encoder.cpu.calibration import calibration_pixels
from tagweave.features.encoder.cpu.graph import siglip_model
from tagweave.features.encoder.cpu.quantisation import Int8Linear, product_names, quantise
from tagweave.features.encoder.cpu.silent_openvino import openvino
from tagweave.features.encoder.framing import read_framing
from tagweave.features.encoder.siglip.merging import merge_plan
from tagweave.features.encoder.siglip.tower import Tower
from tagweave.features.encoder.spec import EncoderSpec
from tagweave.features.encoder.stored import Arrays, cached, ship, shipped
from tagweave.progress import task

_SHIPPED = Path(__file__).with_name("calibration.safetensors")
_ANSWERS, _PICTURES_CHECKED = "answers", 2


class Prepared(NamedTuple):
    model: Callable[[tuple[int, ...]], Any]  # For a shape of input.
    pixels: NDArray[np.uint8]  # Some pictures,
    vectors: Singles  # and what float32 makes of them.


def prepared_siglip(spec: EncoderSpec, weight_bits: int | None) -> Prepared:
    tower = Tower(spec.checkpoint())
    measured = shipped(_SHIPPED, spec, _recipe(spec, tower)) or cached(spec, "calibration", lambda: _measure(spec))
    integers = _integers(spec, tower, measured, weight_bits) if weight_bits else {}
    pixels = calibration_pixels(read_framing(spec.checkpoint()), _PICTURES_CHECKED)
    return Prepared(partial(siglip_model, tower, spec, integers), pixels, measured[_ANSWERS])


def ship_calibration(spec: EncoderSpec) -> None:
    ship(_SHIPPED, spec, _recipe(spec, Tower(spec.checkpoint())), _measure(spec))


def _recipe(spec: EncoderSpec, tower: Tower) -> str:
    return str(merge_plan(len(tower.layers), tower.grid**2) if spec.is_fast else {})


def _measure(spec: EncoderSpec) -> Arrays:
    """In float32: the answers, and for a fast mode each product's ranges."""
    tower, framing = Tower(spec.checkpoint()), read_framing(spec.checkpoint())
    pixels = calibration_pixels(framing, None if spec.is_fast else _PICTURES_CHECKED)
    names = product_names(tower) if spec.is_fast else []
    answers, seen = [], {name: list[list[Singles]]() for name in names}
    with task("Measuring the encoder, once", len(pixels), "pictures") as advance:
        model = siglip_model(tower, spec, {}, pixels[:1].shape, names)
        run = openvino.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        for picture in pixels:
            views, *inputs = run(picture[None]).to_tuple()
            answers.append(views[0, 0])
            for name, (rows,) in zip(names, inputs, strict=True):
                seen[name].append([rows.min(axis=0), rows.max(axis=0), rows.mean(axis=0)])
            advance(1)
    ranges = {}
    for name, rows in seen.items():
        lows, highs, means = np.array(rows).swapaxes(0, 1)
        ranges[name] = np.stack([lows.min(axis=0), highs.max(axis=0), means.mean(axis=0)])
    return ranges | {_ANSWERS: np.stack(answers[:_PICTURES_CHECKED])}


def _integers(spec: EncoderSpec, tower: Tower, ranges: Arrays, bits: int) -> dict[str, Int8Linear]:
    def flat() -> Arrays:
        layers = quantise(tower, ranges, bits)
        return {f"{name}.{field}": array for name, layer in layers.items() for field, array in layer._asdict().items()}

    arrays = cached(spec, f"int{bits}", flat)
    names = {key.rpartition(".")[0] for key in arrays}
    return {name: Int8Linear._make(arrays[f"{name}.{field}"] for field in Int8Linear._fields) for name in names}
