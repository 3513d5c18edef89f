"""Decoding with Pillow: the right frame, at a useful size, the right way up."""

import io
import warnings
from contextlib import suppress
from importlib import import_module
from typing import BinaryIO, cast

from PIL import ExifTags, Image, ImageFile

from tagweave.errors import ItemError
from tagweave.sources.pictures import colours, segments
from tagweave.sources.pictures.formats import EXTENT, check_size

MAX_JPEG_SCANS = 100  # Each scan is a pass over the whole image. Encoders write about ten.
_FRAMES_SEARCHED = 30
_LOST_SHARE_ALLOWED = 0.1
_JPEG_END = b"\xff\xd9"

# Only these decoders ever run. `Image.open` would offer the bytes to all, and some start other programs.
_PLUGINS = {
    "AVIF": "Avif", "BMP": "Bmp", "GIF": "Gif", "JPEG": "Jpeg", "JPEG2000": "Jpeg2K", "PNG": "Png", "PPM": "Ppm",
    "PSD": "Psd", "TIFF": "Tiff", "WEBP": "WebP",
}  # fmt: skip
_ANIMATED = {"AVIF", "GIF", "PNG", "WEBP"}
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_QUARTER_TURNS = 5, 6, 7, 8

# Pillow remarks on damaged metadata without naming the file, and a crawl has thousands of them.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg|Png)ImagePlugin")


def image_file(stream: BinaryIO, kind: str) -> ImageFile.ImageFile:
    """Reads the headers and the metadata."""
    if kind == "HEIF":
        from pillow_heif import HeifImageFile

        return HeifImageFile(stream)  # type: ignore[no-untyped-call]
    plugin = import_module(f"PIL.{_PLUGINS[kind]}ImagePlugin")
    return cast(ImageFile.ImageFile, getattr(plugin, f"{_PLUGINS[kind]}ImageFile")(stream))


def open_image(data: bytes, kind: str) -> Image.Image:
    """Not yet decoded. Pillow alone would take 9 s and 1 GB for 32 MB of empty segments, so they are counted first."""
    for _ in segments.jpeg_segments(data) if kind == "JPEG" else segments.png_chunks(data) if kind == "PNG" else ():
        pass
    if kind == "ICO":
        from PIL.IcoImagePlugin import IcoFile

        return IcoFile(io.BytesIO(data)).frame(0)  # The largest.
    return image_file(io.BytesIO(data), kind)


def displayed_size(data: bytes, kind: str, otherwise: int = 1) -> tuple[int, int]:
    """`otherwise` is the orientation of a picture that states none."""
    image = open_image(data, kind)
    check_size(image.width, image.height, kind)
    return (image.height, image.width) if _orientation(image, kind, otherwise) in _QUARTER_TURNS else image.size


def decode(data: bytes, kind: str, at_least: int, otherwise: int = 1) -> Image.Image:
    image = open_image(data, kind)
    check_size(image.width, image.height, kind)
    orientation, whole = _orientation(image, kind, otherwise), image.size
    if kind == "PNG":
        _scale_transparent_colour(image, depth=data[24])
    if kind == "JPEG":
        shown = _decode_jpeg(image, data, at_least)
    elif kind in _ANIMATED:
        shown = _first_frame_with_content(image, at_least)
    else:
        image.draft(None, (at_least, at_least))  # A HEIC file may hold a preview that is large enough.
        shown = colours.to_rgb(image, at_least)
    shown.info[EXTENT] = _extent(whole, shown.size, orientation)
    return turned(shown, orientation)


def _extent(whole: tuple[int, int], shrunk: tuple[int, int], orientation: int) -> tuple[float, ...] | None:
    """Shrinking by a whole factor rounds the size up, so the last row and column reach beyond the picture."""
    factor = max(round(max(whole) / max(shrunk)), 1)
    if shrunk != tuple(-(-side // factor) for side in whole):
        return None
    sides = [(own / factor, float(side)) for own, side in zip(whole, shrunk, strict=True)]
    (width, right), (height, bottom) = sides[::-1] if orientation in _QUARTER_TURNS else sides
    left, right = (right - width, right) if orientation in (2, 3, 6, 7) else (0, width)
    top, bottom = (bottom - height, bottom) if orientation in (3, 4, 7, 8) else (0, height)
    return left, top, right, bottom


def turned(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def _orientation(image: Image.Image, kind: str, otherwise: int) -> int:
    """The turn that is left to do: the TIFF and HEIF decoders do their own. Viewers ignore damaged metadata."""
    if kind not in ("TIFF", "HEIF") and image.info.get("exif"):
        with suppress(Exception):
            (exif := Image.Exif()).load(image.info["exif"])
            return int(exif[ExifTags.Base.Orientation])
    return otherwise


def _scale_transparent_colour(image: Image.Image, depth: int) -> None:
    """Pillow brings a PNG's pixels to 8 bits, but not the colour that stands for transparent."""
    key = image.info.get("transparency")
    if image.mode == "L" and isinstance(key, int) and 0 < depth < 8 and key < 2**depth:
        image.info["transparency"] = key * 255 // (2**depth - 1)
    elif isinstance(key, tuple) and depth == 16:
        image.info["transparency"] = tuple(sample >> 8 for sample in key)


def _decode_jpeg(image: Image.Image, data: bytes, at_least: int) -> Image.Image:
    if image.info.get("progressive") and _scan_count(data) > MAX_JPEG_SCANS:
        raise ItemError("image too large", f"more than {MAX_JPEG_SCANS} JPEG scans")
    image.draft(None, (at_least, at_least))
    try:
        image.load()
    except OSError:
        image = _decode_truncated_jpeg(data, at_least)
    return colours.to_rgb(image, at_least)


def _scan_count(data: bytes) -> int:
    *_, (_, start, _) = segments.jpeg_segments(data)
    end = data.find(_JPEG_END, start)  # A motion photo's video follows the end marker.
    return 1 + data.count(b"\xff\xda", start, end if end >= 0 else None)


def _decode_truncated_jpeg(data: bytes, at_least: int) -> Image.Image:
    """Keep a file that lost only its last rows, or only fine detail. The decoder paints lost rows flat grey."""
    image = open_image(data + _JPEG_END, "JPEG")
    image.draft(None, (at_least, at_least))
    bottom = image.crop((0, int(image.height * (1 - _LOST_SHARE_ALLOWED)), image.width, image.height))
    if all(127 <= value <= 128 for band in bottom.split() for value in band.getextrema()):  # type: ignore[operator]
        raise ItemError("damaged image", "the JPEG file is cut short")
    return image


def _first_frame_with_content(image: Image.Image, at_least: int) -> Image.Image:
    """Banners often fade in from a blank frame, which says nothing about them."""
    if image.info.get("default_image"):  # An APNG's stand-in for viewers that cannot animate.
        image.seek(1)
    shown = colours.to_rgb(image, at_least)
    if not _is_blank(shown) or not getattr(image, "is_animated", False):
        return shown
    first = shown.copy()
    frames = min(_FRAMES_SEARCHED, 50_000_000 // (image.width * image.height))
    try:
        for _ in range(frames):
            image.seek(image.tell() + 1)
            check_size(image.width, image.height, "GIF")  # A GIF frame can enlarge the canvas.
            if not _is_blank(shown := colours.to_rgb(image, at_least)):
                return shown
    except (EOFError, OSError):
        pass
    return first


def _is_blank(image: Image.Image) -> bool:
    return image.getcolors(1) is not None
