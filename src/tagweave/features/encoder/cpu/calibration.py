"""The fixed pictures on which int8 ranges are measured. They are the same for every user."""

from collections.abc import Iterator
from importlib.resources import files
from itertools import islice
from random import Random

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from tagweave.features.encoder.framing import Framing

_PAPERS_AND_INKS = [("white", "black"), ("#ddd", "#06c"), ("#333", "#eee"), ("white", "#c20")]


def calibration_pixels(framing: Framing, count: int | None = None) -> NDArray[np.uint8]:
    return np.stack([framing.apply(picture) for picture in islice(_pictures(), count)])


def _pictures() -> Iterator[Image.Image]:
    """Each sample photo, a detail of it, a collage, and a screenshot or an icon: the kinds that crawls hold."""
    samples = sorted((files(__package__) / "samples").iterdir(), key=lambda file: file.name)
    photos = [Image.open(file.open("rb")).convert("RGB") for file in samples if file.name.endswith(".jpg")]
    random = Random(0)
    for index, photo in enumerate(photos):
        left, top = photo.width * random.random() / 2, photo.height * random.random() / 2
        detail = photo.crop((left, top, left + photo.width / 2, top + photo.height / 2))
        collage = _collage([photos[(index + 3 * step) % len(photos)] for step in range(4)])
        paper, ink = _PAPERS_AND_INKS[index // 2 % len(_PAPERS_AND_INKS)]
        drawing = _screenshot(photo, paper, ink, 40 + 15 * index) if index % 2 else _icon(paper, ink, 3 + index)
        yield from (photo, detail, collage, drawing)


def _collage(photos: list[Image.Image]) -> Image.Image:
    collage = Image.new("RGB", (448, 448))
    for index, photo in enumerate(photos):
        collage.paste(photo.resize((224, 224)), (index % 2 * 224, index // 2 * 224))
    return collage


def _screenshot(photo: Image.Image, paper: str, ink: str, photo_side: int) -> Image.Image:
    screen = Image.new("RGB", (320, 320), paper)
    screen.paste(photo.resize((photo_side, photo_side)), (20, 20))
    pen = ImageDraw.Draw(screen)
    rows = ["File   Edit   View   Help", "Width: 1024 px", "Open a recent document", "Cancel        OK"] * 3
    for top, words in zip(range(photo_side + 30, 300, 28), rows, strict=False):
        pen.rectangle((10, top, 300, top + 24), outline="grey")
        pen.text((14, top + 2), words, fill=ink, font_size=17)
    return screen


def _icon(paper: str, ink: str, corners: int) -> Image.Image:
    icon = Image.new("RGB", (48, 48), paper)
    ImageDraw.Draw(icon).regular_polygon((24, 24, 26 - 2 * corners), corners, fill=ink)
    return icon
