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
from tagweave.features.encoder.pytorch import require_pytorch
from tagweave.files import cache_folder

DEFAULT_ENCODER = "google/siglip2-base-patch16-224"

_COLUMN = "the column "
_BASE_WIDTH, _BASE_GRID = 768, 14

# full: float32. half: 16-bit floats where the device has them. fast: merged tokens, and int8 on x86.
# lean: like fast, with fewer tokens for small pictures.
# A mode's vectors must never change: a better recipe needs a new name.
# given: the user's own vectors, from a table.
Mode = Literal["full", "half", "fast", "lean", "given"]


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
    def is_fast(self) -> bool:
        return self.mode in ("fast", "lean")

    @property
    def key(self) -> str:
        """A folder name that two specs share only if their vectors agree."""
        family = "folder" if self._is_folder else re.sub(r"[^a-z0-9]+", "-", self.name.lower().rpartition("/")[2])
        return f"{family}-{self.revision[:16]}-{self.mode}"

    @property
    def cache(self) -> Path:
        """For what takes long to work out from this encoder."""
        return cache_folder() / "encoders" / self.key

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
    if not checkpoint.is_siglip:
        require_pytorch(f"The encoder {name}")
    weights = Tensors(checkpoint)
    mode: Mode = "full" if full_precision else "lean" if _gains_by_shortcuts(checkpoint) else "half"
    if not (checkpoint.is_siglip and checkpoint.has_tokenizer and "text_model.head.weight" in weights):
        return EncoderSpec(name, revision, mode, has_text=False)
    scale, bias = weights.get("logit_scale").item(), weights.get("logit_bias").item()
    return EncoderSpec(name, revision, mode, has_text=True, logit_scale=math.exp(scale), logit_bias=bias)


def _gains_by_shortcuts(checkpoint: Checkpoint) -> bool:
    """A SigLIP of at least the base size. A smaller one has too few tokens and channels to spare."""
    if not checkpoint.is_siglip:
        return False
    vision = checkpoint.vision_settings()
    return bool(vision["hidden_size"] >= _BASE_WIDTH and vision["image_size"] // vision["patch_size"] >= _BASE_GRID)


def _complete(checkpoint: Checkpoint, name: str) -> Checkpoint:
    if not checkpoint.folder.is_dir():
        raise InputError(f"There is no encoder folder {name}.")
    if missing := checkpoint.missing_files():
        raise InputError(f"{name} is not an image encoder in the transformers format: it lacks {', '.join(missing)}.")
    return checkpoint
