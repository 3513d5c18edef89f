"""An encoder on the CPU, through OpenVINO."""

import threading
from functools import partial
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
_CORES_A_SINGLE = 4
_LEAST_COSINE = 0.95


class CpuEncoder:
    """One stream a core. Every batch has the same shape, so no vector depends on the pictures around it.

    If it is `prompt`, a batch that is not full goes picture by picture, on several cores, in place of being padded.
    """

    def __init__(self, spec: EncoderSpec, cores: int | None = None, prompt: bool = False) -> None:
        self.streams, self._prompt = cores or usable_cores(), prompt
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
        compiled = partial(_Compiled, core, model, precision, self.streams)
        self._batches = compiled((self.batch_size, height, width, 3), streams=self.streams)
        self._singles = compiled((1, height, width, 3), streams=max(1, self.streams // _CORES_A_SINGLE))

    def _reproduces(self, found: Converted) -> bool:
        views = np.concatenate(
            [self.encode(part) for part in (found.pixels[:, None] if self._prompt else [found.pixels])]
        )
        return bool(np.all(np.sum(views[:, 0] * found.views[:, 0], axis=1) > _LEAST_COSINE))

    def encode(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        return (self._singles if self._prompt and len(pixels) < self.batch_size else self._batches).encode(pixels)


class _Compiled:
    """The model for one shape of input, compiled when it is first needed."""

    def __init__(self, core: Any, model: Any, precision: str, cores: int, shape: tuple[int, ...], streams: int) -> None:
        self._core, self._model, self._shape, self._streams = core, model, shape, streams
        self._settings = {
            "INFERENCE_PRECISION_HINT": precision,
            "NUM_STREAMS": str(streams),
            "INFERENCE_NUM_THREADS": cores,
            "ENABLE_CPU_PINNING": False,  # Decoders, and perhaps other encoders, share these cores.
        }
        self._idle: SimpleQueue[Any] = SimpleQueue()
        self._compiling = threading.Lock()

    def encode(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        self._compile()
        request = self._idle.get()
        try:
            results = []
            for start in range(0, len(pixels), self._shape[0]):
                batch = pixels[start : start + self._shape[0]]
                request.get_input_tensor().data[: len(batch)] = batch
                request.start_async()
                request.wait()
                results.append(request.get_output_tensor().data[: len(batch)].copy())
            return np.concatenate(results)
        finally:
            self._idle.put(request)

    def _compile(self) -> None:
        with self._compiling:
            if self._model is not None:
                model = self._model.clone()
                model.reshape(list(self._shape))
                compiled, self._model = self._core.compile_model(model, "CPU", self._settings), None
                for _ in range(self._streams):
                    request = compiled.create_infer_request()
                    request.get_input_tensor().data[:] = 0
                    self._idle.put(request)
