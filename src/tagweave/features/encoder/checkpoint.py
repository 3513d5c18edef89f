"""A transformers model folder, read without transformers."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagweave.arrays import Array, Singles
from tagweave.errors import InputError, TagweaveError
from tagweave.files import atomic, cache_folder

CONFIG = "config.json"
PREPROCESSOR = "preprocessor_config.json"
PROCESSOR = "processor_config.json"
TOKENIZER = "tokenizer.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
WEIGHTS = "model.safetensors"
WEIGHTS_INDEX = "model.safetensors.index.json"
FILE_PATTERNS = [CONFIG, PREPROCESSOR, PROCESSOR, TOKENIZER, TOKENIZER_CONFIG, WEIGHTS_INDEX, "model*.safetensors"]

_STORAGE_TYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
# What SiglipVisionConfig assumes where config.json is silent.
_SIGLIP_VISION: dict[str, Any] = {
    "hidden_size": 768,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "image_size": 224,
    "patch_size": 16,
    "layer_norm_eps": 1e-6,
    "hidden_act": "gelu_pytorch_tanh",
}


@dataclass(frozen=True)
class Checkpoint:
    folder: Path

    def settings(self, name: str = CONFIG) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / name).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"Cannot read the encoder's file {self.folder / name}: {error}") from None

    def preprocessor(self) -> dict[str, Any]:
        if (self.folder / PREPROCESSOR).is_file():
            return self.settings(PREPROCESSOR)
        return dict(self.settings(PROCESSOR).get("image_processor", {}))

    def pixel_scaling(self) -> tuple[Singles, Singles]:
        """The gain and the offset that bring each channel's bytes to what the model expects."""
        settings = self.preprocessor()
        normalises = settings.get("do_normalize", True)
        mean = np.full(3, settings.get("image_mean", 0.5) if normalises else 0, np.float32)
        deviation = np.full(3, settings.get("image_std", 0.5) if normalises else 1, np.float32)
        return settings.get("rescale_factor", 1 / 255) / deviation, -mean / deviation

    @property
    def is_siglip(self) -> bool:
        return self.settings().get("model_type") in ("siglip", "siglip_vision_model")

    def vision_settings(self) -> dict[str, Any]:
        """Of a SigLIP model."""
        config = self.settings()
        return _SIGLIP_VISION | dict(config.get("vision_config", {}) if config["model_type"] == "siglip" else config)

    @property
    def has_tokenizer(self) -> bool:
        return all((self.folder / name).is_file() for name in (TOKENIZER, TOKENIZER_CONFIG))

    def weight_files(self) -> list[str]:
        if (self.folder / WEIGHTS_INDEX).is_file():
            return sorted(set(self.settings(WEIGHTS_INDEX)["weight_map"].values()))
        return [WEIGHTS]

    def needed_files(self) -> list[str]:
        has_text = (
            self.has_tokenizer and (self.folder / CONFIG).is_file() and self.settings().get("model_type") == "siglip"
        )
        # transformers 5 saves a processor's image settings inside the processor's file.
        is_nested = (self.folder / PROCESSOR).is_file() and not (self.folder / PREPROCESSOR).is_file()
        tokenizer = [TOKENIZER, TOKENIZER_CONFIG] if has_text else []
        return [CONFIG, PROCESSOR if is_nested else PREPROCESSOR, *self.weight_files(), *tokenizer]

    def missing_files(self) -> list[str]:
        return [name for name in self.needed_files() if not (self.folder / name).is_file()]

    def digest(self) -> str:
        """A hash of the files' contents. It is remembered for as long as no file is touched."""
        paths = [self.folder / name for name in self.needed_files()]
        return _digest(
            tuple((path, (stat := path.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path in paths)
        )


@cache
def _digest(state: tuple[tuple[Path, int, int, int], ...]) -> str:
    note = cache_folder() / "digests" / hashlib.sha256(repr(list(state)).encode()).hexdigest()
    with suppress(OSError, ValueError):
        if re.fullmatch("[0-9a-f]{64}", noted := note.read_text()):
            return noted
    digest = hashlib.sha256()
    for path, *_ in state:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    with suppress(OSError, TagweaveError), atomic(note) as partial:
        partial.write_text(digest.hexdigest())
    return digest.hexdigest()


class Tensors:
    """A checkpoint's tensors as float32, mapped from disk. The safetensors library would copy each one whole."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._folder = checkpoint.folder
        self._tensors: dict[str, Array] = {}
        for name in checkpoint.weight_files():
            try:
                self._map(checkpoint.folder / name)
            except (OSError, ValueError, KeyError) as error:
                raise InputError(f"{checkpoint.folder / name} is cut short or is no safetensors file.") from error

    def _map(self, path: Path) -> None:
        content = np.asarray(np.memmap(path, np.uint8, mode="r"))
        start = 8 + int.from_bytes(content[:8].tobytes(), "little")
        if start > len(content):
            raise ValueError("the header is longer than the file")
        for name, entry in json.loads(content[8:start].tobytes()).items():
            if storage := _STORAGE_TYPES.get(entry.get("dtype")):
                first, last = entry["data_offsets"]
                self._tensors[name] = content[start + first : start + last].view(storage).reshape(entry["shape"])

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def get(self, name: str, rows: Any = ...) -> NDArray[np.float32]:
        if name not in self._tensors:
            raise InputError(f"The encoder in {self._folder} lacks the weights {name}.")
        values = self._tensors[name][rows]
        if values.dtype == np.uint16:  # bfloat16 is the upper half of float32.
            values = (values.astype(np.uint32) << 16).view(np.float32)
        return np.require(values, np.float32, ["ALIGNED"])
