"""The one-off conversion of the PyTorch module for OpenVINO."""

import logging
import warnings
from pathlib import Path

import torch
import transformers

from tagweave.errors import InputError
from tagweave.features.encoder.framing import read_framing
from tagweave.features.encoder.network import build_network
from tagweave.features.encoder.silent_openvino import openvino
from tagweave.features.encoder.spec import EncoderSpec


def convert(spec: EncoderSpec, target: Path) -> None:
    """Write the model to `target`, with its weights beside it. The batch size is left open."""
    transformers.logging.set_verbosity(logging.ERROR)  # Tracing touches properties that log.
    network = build_network(spec)
    width, height = read_framing(spec.checkpoint()).size
    example = torch.zeros((2, height, width, 3), dtype=torch.uint8)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():  # Tracing warns of each shape that it fixes.
            traced = torch.jit.trace(network, example, check_trace=False)  # type: ignore[no-untyped-call]
            model = openvino.convert_model(traced, example_input=example, input=[-1, height, width, 3])
    except Exception as error:
        raise InputError(f"Cannot run {spec.name} as an image encoder: {str(error).strip().splitlines()[0]}") from error
    openvino.save_model(model, target, compress_to_fp16=False)
