"""An encoder on the CPU, through OpenVINO."""

from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from tagweave.errors import ItemError, TagweaveError
from tagweave.features.encoder.silent_openvino import openvino
from tagweave.features.encoder.spec import EncoderSpec
from tagweave.files import PARTIAL_PREFIX, atomic, cache_folder, delete
from tagweave.progress import say
from tagweave.workers import WorkerPool, usable_cores

_MODEL_FILE = "model.xml"
_PIXELS_A_BATCH = 256 * 256


class CpuEncoder:
    """One stream a core. Every batch has the same shape, so no vector depends on the pictures around it."""

    def __init__(self, spec: EncoderSpec, cores: int | None = None) -> None:
        core = openvino.Core()
        model = core.read_model(_converted(spec))
        height, width = (model.input().partial_shape[axis].get_length() for axis in (1, 2))
        self.batch_size: int = max(1, _PIXELS_A_BATCH // (height * width))
        self.streams = cores or usable_cores()
        model.reshape([self.batch_size, height, width, 3])
        has_bfloat16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if has_bfloat16 and spec.mode != "full" else "f32",
            "NUM_STREAMS": str(self.streams),
            "INFERENCE_NUM_THREADS": self.streams,
            "ENABLE_CPU_PINNING": False,  # Decoders, and perhaps other encoders, share these cores.
        }
        compiled = core.compile_model(model, "CPU", settings)
        self._idle: SimpleQueue[Any] = SimpleQueue()
        for _ in range(self.streams):
            self._idle.put(compiled.create_infer_request())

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


def _converted(spec: EncoderSpec) -> Path:
    """The model in OpenVINO's format, made on first use."""
    release = openvino.get_version().partition("-")[0]
    home = cache_folder() / "encoders" / spec.key
    folder = home / f"openvino-{release}"
    if not folder.is_dir():
        spec.checkpoint()  # Any download happens here, where the user can see it.
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(home / "lock"):
            if not folder.is_dir():
                say("Preparing the encoder for this processor. This happens once.")
                for abandoned in home.glob(f"{PARTIAL_PREFIX}*"):
                    delete(abandoned)
                # In a worker, so that PyTorch and its memory go away afterwards.
                with atomic(folder) as draft, WorkerPool(1, timeout=None) as pool:
                    [failure] = pool.map(partial(_convert, spec), [draft / _MODEL_FILE])
                    if isinstance(failure, ItemError):
                        raise TagweaveError(f"Cannot prepare {spec.name}, perhaps for lack of memory: {failure.detail}")
    return folder / _MODEL_FILE


def _convert(spec: EncoderSpec, target: Path) -> None:
    from tagweave.features.encoder.conversion import convert

    target.parent.mkdir(exist_ok=True)
    convert(spec, target)
