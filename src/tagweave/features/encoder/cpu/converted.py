"""An encoder other than SigLIP in OpenVINO's format: from the cache, or converted again if it is not whole there."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from filelock import FileLock

from tagweave.errors import InputError, ItemError, TagweaveError
from tagweave.execution.pool import WorkerPool
from tagweave.features.encoder.cpu.prepared import Prepared
from tagweave.features.encoder.cpu.silent_openvino import openvino
from tagweave.features.encoder.pytorch import require_pytorch
from tagweave.features.encoder.spec import EncoderSpec
from tagweave.files import PARTIAL_PREFIX, atomic, cache_folder, delete
from tagweave.progress import say

_MODEL_FILE, _EXAMPLE_FILE = "model.xml", "example.npz"


def converted(core: Any, spec: EncoderSpec) -> Prepared:
    release = openvino.get_version().partition("-")[0]
    home = spec.cache
    folder = home / f"openvino-{release}-float"
    if found := _if_whole(core, folder):
        return found
    require_pytorch(f"The encoder {spec.name}")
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
                _convert_in_worker(spec, draft)
            return _read(core, folder)
    except InputError:
        raise
    except (OSError, TagweaveError):  # The cache is read-only or full.
        say(f"Preparing the encoder for this run alone, since it cannot be kept in {cache_folder()}.")
    with TemporaryDirectory(prefix="tagweave-") as temporary:
        _convert_in_worker(spec, Path(temporary))
        core.set_property({"ENABLE_MMAP": False})  # The files are about to go.
        return _read(core, Path(temporary))


def _if_whole(core: Any, folder: Path) -> Prepared | None:
    with suppress(Exception):  # OpenVINO, NumPy and zipfile each have their own errors for a cut file.
        return _read(core, folder)
    return None


def _read(core: Any, folder: Path) -> Prepared:
    with (folder / _EXAMPLE_FILE).open("rb") as file, np.load(file) as example:
        model = core.read_model(folder / _MODEL_FILE)
        return Prepared(partial(_reshaped, model), example["pixels"], example["views"][:, 0])


def _reshaped(model: Any, shape: tuple[int, ...]) -> Any:
    (copy := model.clone()).reshape(list(shape))
    return copy


def _convert_in_worker(spec: EncoderSpec, folder: Path) -> None:
    """So that PyTorch and its memory go away afterwards."""
    with WorkerPool(1, timeout=None) as pool:
        [failure] = pool.map(partial(_convert, spec), [folder])
    if failure:
        raise TagweaveError(f"Cannot prepare the encoder {spec.name}: {failure.detail}")


def _convert(spec: EncoderSpec, folder: Path) -> None:
    from tagweave.features.encoder.cpu.conversion import convert

    try:
        convert(spec, folder / _MODEL_FILE, folder / _EXAMPLE_FILE)
    except RuntimeError as error:  # How OpenVINO reports a full disk, and PyTorch a lack of memory.
        raise ItemError("conversion failed", f"are memory or {folder.parent} full? {error}") from error
