"""An encoder on the CPU, through OpenVINO."""

from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from tagweave.errors import ItemError, TagweaveError
from tagweave.features.encoder.processor import integer_weight_bits, native_float
from tagweave.features.encoder.silent_openvino import openvino
from tagweave.features.encoder.spec import EncoderSpec
from tagweave.files import PARTIAL_PREFIX, atomic, cache_folder, delete
from tagweave.progress import say
from tagweave.workers import WorkerPool, usable_cores

_MODEL_FILE, _EXAMPLE_FILE = "model.xml", "example.npz"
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
            folder = _converted(spec, weight_bits)
            self._load(core, folder, precision)
            if self._reproduces(folder / _EXAMPLE_FILE):
                return
            say("The encoder gave wrong answers with this processor's fast arithmetic. Trying a slower kind.")
        raise TagweaveError(f"OpenVINO gives wrong answers for {spec.name}. Delete {folder}, or upgrade OpenVINO.")

    def _load(self, core: Any, folder: Path, precision: str) -> None:
        try:
            model = core.read_model(folder / _MODEL_FILE)
        except RuntimeError as error:
            raise TagweaveError(f"The prepared encoder is damaged. Delete {folder} and try again.") from error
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

    def _reproduces(self, example_file: Path) -> bool:
        with np.load(example_file) as example:
            cosines = np.sum(self.encode(example["pixels"])[:, 0] * example["views"][:, 0], axis=1)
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


def _converted(spec: EncoderSpec, weight_bits: int | None) -> Path:
    """The folder of the model in OpenVINO's format, made on first use."""
    release = openvino.get_version().partition("-")[0]
    home = cache_folder() / "encoders" / spec.key
    folder = home / f"openvino-{release}-{f'int{weight_bits}' if weight_bits else 'float'}"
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
                    [failure] = pool.map(partial(_convert, spec, weight_bits), [draft])
                    if failure:
                        raise TagweaveError(f"Cannot prepare the encoder {spec.name}: {failure.detail}")
    return folder


def _convert(spec: EncoderSpec, weight_bits: int | None, folder: Path) -> None:
    from tagweave.features.encoder.conversion import convert

    folder.mkdir(exist_ok=True)
    try:
        convert(spec, weight_bits, folder / _MODEL_FILE, folder / _EXAMPLE_FILE)
    except RuntimeError as error:  # How OpenVINO reports a full disk, and PyTorch a lack of memory.
        raise ItemError("conversion failed", f"are memory or {folder.parent} full? {error}") from error
