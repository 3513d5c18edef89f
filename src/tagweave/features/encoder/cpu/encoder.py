"""An encoder on the CPU, through OpenVINO."""

import math
import threading
from functools import partial
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagweave.errors import TagweaveError
from tagweave.execution.pool import usable_cores
from tagweave.features.encoder.cpu.converted import converted
from tagweave.features.encoder.cpu.prepared import Prepared, prepared_siglip
from tagweave.features.encoder.cpu.processor import integer_weight_bits, native_float
from tagweave.features.encoder.cpu.silent_openvino import openvino
from tagweave.features.encoder.sizes import framings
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
        self._sizes = [framing.size for framing in framings(spec)]
        core = openvino.Core()
        bits = integer_weight_bits(core) if spec.is_fast else None
        floats = "f32" if spec.mode == "full" else native_float(core)
        # A kernel that overflows or is miscompiled on this processor raises no error, so its answers are checked.
        for weight_bits, precision in dict.fromkeys([(bits, floats), (None, floats), (None, "f32")]):
            found = prepared_siglip(spec, weight_bits) if spec.checkpoint().is_siglip else converted(core, spec)
            self._load(core, found, precision)
            if self._reproduces(found):
                return
            say("The encoder gave wrong answers with this processor's fast arithmetic. Trying a slower kind.")
        raise TagweaveError(f"OpenVINO gives wrong answers for {spec.name}. Delete {spec.cache}, or upgrade OpenVINO.")

    def _load(self, core: Any, found: Prepared, precision: str) -> None:
        compiled = partial(_Compiled, core, found.model, precision, self.streams)
        self._batches = {(w, h): compiled((self.batch_size((w, h)), h, w, 3), self.streams) for w, h in self._sizes}
        streams = max(1, self.streams // _CORES_A_SINGLE)
        self._singles = {(w, h): compiled((1, h, w, 3), streams) for w, h in self._sizes}

    def _reproduces(self, found: Prepared) -> bool:
        views = np.concatenate(
            [self.encode(part) for part in (found.pixels[:, None] if self._prompt else [found.pixels])]
        )
        return bool(np.all(np.sum(views[:, 0] * found.vectors, axis=1) > _LEAST_COSINE))

    def batch_size(self, size: tuple[int, int]) -> int:
        return max(1, round(_PIXELS_A_BATCH / math.prod(size)))

    def encode(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        size = pixels.shape[2], pixels.shape[1]
        by_size = self._singles if self._prompt and len(pixels) < self.batch_size(size) else self._batches
        return by_size[size].encode(pixels)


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
                compiled, self._model = self._core.compile_model(self._model(self._shape), "CPU", self._settings), None
                for _ in range(self._streams):
                    request = compiled.create_infer_request()
                    request.get_input_tensor().data[:] = 0
                    self._idle.put(request)
