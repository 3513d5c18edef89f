"""An encoder on the CPU, through OpenVINO."""

from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagweave.errors import TagweaveError
from tagweave.execution.pool import usable_cores
from tagweave.features.encoder.cpu.converted import Converted, converted
from tagweave.features.encoder.cpu.processor import integer_weight_bits, native_float
from tagweave.features.encoder.cpu.silent_openvino import openvino
from tagweave.features.encoder.spec import EncoderSpec
from tagweave.progress import say

# Four pictures share one pass over the weights and still fit the processor's cache.
_PIXELS_A_BATCH = 4 * 224 * 224
_LEAST_COSINE = 0.95


class CpuEncoder:
    """One stream a core. Every batch has the same shape, so no vector depends on the pictures around it."""

    def __init__(self, spec: EncoderSpec, cores: int | None = None) -> None:
        self.streams = cores or usable_cores()
        core = openvino.Core()
        bits = integer_weight_bits(core) if spec.mode == "fast" else None
        floats = "f32" if spec.mode == "full" else native_float(core)
        # A kernel that overflows or is miscompiled on this processor raises no error, so its answers are checked.
        for weight_bits, precision in dict.fromkeys([(bits, floats), (None, floats), (None, "f32")]):
            found = converted(core, spec, weight_bits)
            self._load(core, found.model, precision)
            if self._reproduces(found):
                return
            say("The encoder gave wrong answers with this processor's fast arithmetic. Trying a slower kind.")
        raise TagweaveError(
            f"OpenVINO gives wrong answers for {spec.name}. Delete {found.folder}, or upgrade OpenVINO."
        )

    def _load(self, core: Any, model: Any, precision: str) -> None:
        height, width = (model.input().partial_shape[axis].get_length() for axis in (1, 2))
        self.batch_size: int = max(1, _PIXELS_A_BATCH // (height * width))
        model.reshape([self.batch_size, height, width, 3])
        settings = {
            "INFERENCE_PRECISION_HINT": precision,
            "NUM_STREAMS": str(self.streams),
            "INFERENCE_NUM_THREADS": self.streams,
            "ENABLE_CPU_PINNING": False,  # Decoders, and perhaps other encoders, share these cores.
        }
        compiled = core.compile_model(model, "CPU", settings)
        self._idle: SimpleQueue[Any] = SimpleQueue()
        for _ in range(self.streams):
            request = compiled.create_infer_request()
            request.get_input_tensor().data[:] = 0
            self._idle.put(request)

    def _reproduces(self, found: Converted) -> bool:
        cosines = np.sum(self.encode(found.pixels)[:, 0] * found.views[:, 0], axis=1)
        return bool(np.all(cosines > _LEAST_COSINE))

    def encode(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        request = self._idle.get()
        try:
            results = []
            for start in range(0, len(pixels), self.batch_size):
                batch = pixels[start : start + self.batch_size]
                request.get_input_tensor().data[: len(batch)] = batch
                request.start_async()
                request.wait()
                results.append(request.get_output_tensor().data[: len(batch)].copy())
            return np.concatenate(results)
        finally:
            self._idle.put(request)
