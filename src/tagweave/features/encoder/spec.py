"""Which encoder made a vector: all that a workspace or a saved model must remember about it."""

import hashlib
import math
import re
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, Literal, Self, get_args

from tagweave.errors import InputError
from tagweave.features.encoder.checkpoint import Checkpoint, Tensors
from tagweave.features.encoder.framing import read_framing
from tagweave.features.encoder.hub import hub_checkpoint

DEFAULT_ENCODER = "google/siglip2-base-patch16-224"

_COLUMN = "the column "
_BASE_VISION = {"hidden_size": 768, "num_hidden_layers": 12, "image_size": 224, "patch_size": 16}
_SIGLIP2_VOCABULARY = 256_000

# full: float32. half: 16-bit floats where the device has them. fast: merged tokens, and int8 on x86.
# A mode's vectors must never change: a better recipe needs a new name.
# given: the user's own vectors, from a table.
Mode = Literal["full", "half", "fast", "given"]


@dataclass(frozen=True)
class EncoderSpec:
    """`name` is a hub name or an absolute folder, and `revision` its commit or the hash of its files.

    Nothing here depends on the machine: any device can add vectors to those of a stored spec.
    """

    name: str
    revision: str
    mode: Mode
    has_text: bool
    logit_scale: float = 1.0
    logit_bias: float = 0.0

    @classmethod
    def of_column(cls, column: str) -> Self:
        return cls(f"{_COLUMN}{column}", hashlib.sha256(column.encode()).hexdigest(), "given", has_text=False)

    @property
    def column(self) -> str | None:
        """Where the vectors are, if no encoder makes them."""
        return self.name.removeprefix(_COLUMN) if self.mode == "given" else None

    @property
    def key(self) -> str:
        """A folder name that two specs share only if their vectors agree."""
        family = "folder" if self._is_folder else re.sub(r"[^a-z0-9]+", "-", self.name.lower().rpartition("/")[2])
        return f"{family}-{self.revision[:16]}-{self.mode}"

    @property
    def _is_folder(self) -> bool:
        return PurePosixPath(self.name).is_absolute() or PureWindowsPath(self.name).is_absolute()

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        try:
            spec = cls(**fields)
            if isinstance(spec.name, str) and spec.mode in get_args(Mode) and re.fullmatch("[0-9a-f]+", spec.revision):
                return spec
        except TypeError:
            pass
        raise InputError(f"This version of tagweave does not know the encoder setting {fields}. Upgrade tagweave.")

    def checkpoint(self) -> Checkpoint:
        """The very files that this spec was made from."""
        if self.column is not None:
            raise InputError(f"The vectors are your own, from {self.name}, so there is no encoder for other pictures.")
        if not self._is_folder:
            return _complete(hub_checkpoint(self.name, self.revision), self.name)
        checkpoint = _complete(Checkpoint(Path(self.name)), self.name)
        if checkpoint.digest() != self.revision:
            raise InputError(f"The encoder in {self.name} has changed since it was used. Restore it, or start afresh.")
        return checkpoint


def resolve_encoder(name: str = DEFAULT_ENCODER, full_precision: bool = False) -> EncoderSpec:
    """The spec of a model folder or a hub name. Downloads the model on first use."""
    name = str(name)
    folder = Path(name).expanduser()
    if folder.is_dir() or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name):
        name = str(folder.resolve())
        checkpoint = _complete(Checkpoint(Path(name)), name)
        revision = checkpoint.digest()
    else:
        checkpoint = _complete(hub_checkpoint(name), name)
        revision = checkpoint.folder.name
    read_framing(checkpoint)  # Refuses a model that takes no pictures before any work is done.
    weights = Tensors(checkpoint)
    mode: Mode = "full" if full_precision else "fast" if _is_siglip2_base(checkpoint) else "half"
    if not checkpoint.has_text:
        return EncoderSpec(name, revision, mode, has_text=False)
    scale, bias = weights.get("logit_scale").item(), weights.get("logit_bias").item()
    return EncoderSpec(name, revision, mode, has_text=True, logit_scale=math.exp(scale), logit_bias=bias)


def _is_siglip2_base(checkpoint: Checkpoint) -> bool:
    """Whether this is the default model, or a copy or fine-tune of it. The fast mode was measured on no other."""
    config = checkpoint.settings()
    vision, text = config.get("vision_config", {}), config.get("text_config", {})
    is_base = all(vision.get(name, size) == size for name, size in _BASE_VISION.items())
    return checkpoint.has_text and is_base and text.get("vocab_size") == _SIGLIP2_VOCABULARY


def _complete(checkpoint: Checkpoint, name: str) -> Checkpoint:
    if not checkpoint.folder.is_dir():
        raise InputError(f"There is no encoder folder {name}.")
    if missing := checkpoint.missing_files():
        raise InputError(f"{name} is not an image encoder in the transformers format: it lacks {', '.join(missing)}.")
    return checkpoint
