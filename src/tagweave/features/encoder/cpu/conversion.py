"""The one-off conversion of an encoder other than SigLIP for OpenVINO."""

import logging
import warnings
from pathlib import Path

import numpy as np
import torch
import transformers

from tagweave.errors import InputError
from tagweave.features.encoder.cpu.calibration import calibration_pixels
from tagweave.features.encoder.cpu.silent_openvino import openvino
from tagweave.features.encoder.framing import read_framing
from tagweave.features.encoder.pytorch.backbones import Backbone
from tagweave.features.encoder.spec import EncoderSpec


@torch.no_grad()
def convert(spec: EncoderSpec, model_file: Path, example_file: Path) -> None:
    """Write the model, with its batch size left open, and some pictures with the vectors that they should get."""
    transformers.logging.set_verbosity(logging.ERROR)  # Tracing touches properties that log.
    network = Backbone(spec)
    example = torch.from_numpy(calibration_pixels(read_framing(spec.checkpoint()), 2))
    try:
        np.savez(example_file, pixels=example.numpy(), views=network(example).numpy())
    except (TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise InputError(f"Cannot run {spec.name} as an image encoder: {str(error).strip().splitlines()[0]}") from error
    with warnings.catch_warnings(action="ignore"):  # Tracing warns of each shape that it fixes.
        traced = torch.jit.trace(network, example, check_trace=False)  # type: ignore[no-untyped-call]
        try:
            model = openvino.convert_model(traced, example_input=example, input=[-1, *example.shape[1:]])
        except Exception as error:  # OpenVINO's conversion errors share no narrower class.
            raise InputError(f"OpenVINO cannot convert the encoder {spec.name}. Choose another.") from error
    openvino.save_model(model, model_file, compress_to_fp16=False)
