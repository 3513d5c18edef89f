"""An encoder in OpenVINO's format: from the cache, or converted again if it is not whole there."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from tagweave.errors import InputError, ItemError, TagweaveError
from tagweave.execution.pool import WorkerPool
from tagweave.features.encoder.cpu.silent_openvino import openvino
from tagweave.features.encoder.spec import EncoderSpec
from tagweave.files import PARTIAL_PREFIX, atomic, cache_folder, delete
from tagweave.progress import say

_MODEL_FILE, _EXAMPLE_FILE = "model.xml", "example.npz"


@dataclass(frozen=True)
class Converted:
    folder: Path
    model: Any
    pixels: NDArray[np.uint8]  # Some pictures,
    views: NDArray[np.float32]  # and the vectors that PyTorch gave them.


def converted(core: Any, spec: EncoderSpec, weight_bits: int | None) -> Converted:
    release = openvino.get_version().partition("-")[0]
    home = cache_folder() / "encoders" / spec.key
    folder = home / f"openvino-{release}-{f'int{weight_bits}' if weight_bits else 'float'}"
    if found := _if_whole(core, folder):
        return found
    spec.checkpoint()  # Any download happens here, where the user can see it.
    try:
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(home / "lock"):
            if found := _if_whole(core, folder):
                return found
            for remains in [folder, *home.glob(f"{PARTIAL_PREFIX}*")]:
                delete(remains)
            with atomic(folder) as draft:
                draft.mkdir()
                say("Preparing the encoder for this processor. This happens once.")
                _convert_in_worker(spec, weight_bits, draft)
            return _read(core, folder)
    except InputError:
        raise
    except (OSError, TagweaveError):  # The cache is read-only or full.
        say(f"Preparing the encoder for this run alone, since it cannot be kept in {cache_folder()}.")
    with TemporaryDirectory(prefix="tagweave-") as temporary:
        _convert_in_worker(spec, weight_bits, Path(temporary))
        core.set_property({"ENABLE_MMAP": False})  # The files are about to go.
        return _read(core, Path(temporary))


def _if_whole(core: Any, folder: Path) -> Converted | None:
    with suppress(Exception):  # OpenVINO, NumPy and zipfile each have their own errors for a cut file.
        return _read(core, folder)
    return None


def _read(core: Any, folder: Path) -> Converted:
    with (folder / _EXAMPLE_FILE).open("rb") as file, np.load(file) as example:
        return Converted(folder, core.read_model(folder / _MODEL_FILE), example["pixels"], example["views"])


def _convert_in_worker(spec: EncoderSpec, weight_bits: int | None, folder: Path) -> None:
    """So that PyTorch and its memory go away afterwards."""
    with WorkerPool(1, timeout=None) as pool:
        [failure] = pool.map(partial(_convert, spec, weight_bits), [folder])
    if failure:
        raise TagweaveError(f"Cannot prepare the encoder {spec.name}: {failure.detail}")


def _convert(spec: EncoderSpec, weight_bits: int | None, folder: Path) -> None:
    from tagweave.features.encoder.cpu.conversion import convert

    try:
        convert(spec, weight_bits, folder / _MODEL_FILE, folder / _EXAMPLE_FILE)
    except RuntimeError as error:  # How OpenVINO reports a full disk, and PyTorch a lack of memory.
        raise ItemError("conversion failed", f"are memory or {folder.parent} full? {error}") from error
