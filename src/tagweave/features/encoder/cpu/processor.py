"""What arithmetic this processor does well."""

import os
import platform
from typing import Any

import numpy as np

from tagweave.features.encoder.cpu.silent_openvino import openvino

_SETS_WITHOUT_BFLOAT16 = {"SSE41", "AVX", "AVX2", "AVX2_VNNI", "AVX2_VNNI_2", "AVX512_CORE", "AVX512_CORE_VNNI"}


def native_float(core: Any) -> str:
    """The fastest float type: bf16 on newer x86, f16 on most Arm, else f32."""
    # OpenVINO's kernels obey this cap on the instruction set, but its answer below does not.
    cap = (os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA") or "").upper()
    if cap in _SETS_WITHOUT_BFLOAT16:
        return "f32"
    return str(core.get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name())


def integer_weight_bits(core: Any) -> int | None:
    """How many bits an integer weight may have, or None where floats are the safe choice."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return None
    # Without VNNI, x86 adds pairs of products in 16 bits, which full weights overflow.
    return 8 if _adds_products_exactly(core) else 7


def _adds_products_exactly(core: Any) -> bool:
    ops, size = openvino.opset13, 128
    values = ops.parameter([size, size], np.float32)
    low, high = ops.constant(np.float32(0)), ops.constant(np.float32(255))
    codes = ops.convert(ops.constant(np.full((size, size), 127, np.int8)), np.float32)
    weights = ops.multiply(codes, ops.constant(np.full((size, 1), 0.5, np.float32)))
    product = ops.matmul(ops.fake_quantize(values, low, high, low, high, 256), weights, False, True)
    probe = core.compile_model(openvino.Model([product], [values]), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return bool(np.allclose(probe(np.full((size, size), 255, np.float32))[0], size * 255 * 127 * 0.5))
