"""How a picture becomes the pixels that a model expects, as its transformers processor does it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tagweave.errors import InputError
from tagweave.features.encoder.checkpoint import Checkpoint

if TYPE_CHECKING:
    from PIL.Image import Image

_BILINEAR = 2
_CONVNEXT_STRETCHES_FROM = 384


@dataclass(frozen=True)
class Framing:
    """Scale to `scaled` (width, height), or the shorter side to `shorter_side`, then keep the central `size`."""

    size: tuple[int, int]
    resample: int
    scaled: tuple[int, int] | None = None
    shorter_side: int = 0

    @property
    def detail(self) -> int:
        """The shorter side that a picture needs for nothing to be enlarged."""
        return max(self.scaled) if self.scaled else self.shorter_side

    def apply(self, image: "Image") -> NDArray[np.uint8]:
        width, height = self.scaled or (side * self.shorter_side // min(image.size) for side in image.size)
        left, top = (width - self.size[0]) // 2, (height - self.size[1]) // 2
        # Only the part that is kept is resampled, so a long thin strip costs no more than a square.
        box = (
            max(left, 0) * image.width / width,
            max(top, 0) * image.height / height,
            min(left + self.size[0], width) * image.width / width,
            min(top + self.size[1], height) * image.height / height,
        )
        return np.asarray(image.resize(self.size, self.resample, box))


def framing_for(size: tuple[int, int], choices: list[Framing]) -> Framing:
    """The smallest that loses no pixel, or else the first."""
    return next((framing for framing in choices[:0:-1] if max(size) <= framing.detail), choices[0])


def read_framing(checkpoint: Checkpoint) -> Framing:
    settings = checkpoint.preprocessor()
    resample = int(settings.get("resample", _BILINEAR))
    size, crop = settings.get("size"), settings.get("crop_size")
    crop = _pair(crop) if settings.get("do_center_crop", True) else None
    edge = size.get("shortest_edge") if isinstance(size, dict) else size
    if edge and (kept := settings.get("crop_pct")) and edge < _CONVNEXT_STRETCHES_FROM:
        return Framing((edge, edge), resample, shorter_side=int(edge / kept))
    if edge and crop:
        return Framing(crop, resample, shorter_side=edge)
    if scaled := _pair(edge or size):
        return Framing(crop or scaled, resample, scaled=scaled)
    raise InputError(f"The encoder in {checkpoint.folder} states no fixed picture size, which tagweave needs.")


def _pair(size: int | dict[str, int] | None) -> tuple[int, int] | None:
    if isinstance(size, dict):
        return (size["width"], size["height"]) if size.get("width") and size.get("height") else None
    return (size, size) if size else None
