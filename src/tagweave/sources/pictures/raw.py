"""Camera raw files, through LibRaw: the largest embedded preview, or else a quick development."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from PIL import ExifTags, Image

from tagweave.errors import ItemError
from tagweave.sources.pictures import raster
from tagweave.sources.pictures.formats import check_size

_SMALLEST_PREVIEW = 320  # The shorter side. Anything less is a thumbnail.
_JPEG_START = re.compile(rb"\xff\xd8\xff[\xc4\xdb\xe0-\xef]")
_MOST_JPEGS = 64
_NUMBERS = {
    ExifTags.Base[name] for name in ("ImageWidth", "ImageLength", "Compression", "Orientation", "NewSubfileType")
}
_REDUCED_RESOLUTION = 1
_ORIENTATION_OF_FLIP = {3: 3, 5: 8, 6: 6}  # From LibRaw's code to Exif's.


def is_raw(data: bytes, kind: str) -> bool:
    """Most are TIFF files in form, whose first page is a thumbnail."""
    if kind != "TIFF":
        return kind == "RAW"
    tags = _first_tags(data)
    has_more = ExifTags.Base.SubIFDs in tags or tags.get(ExifTags.Base.Compression, 0) in (32767, 65535)
    is_a_cameras = ExifTags.Base.Make in tags or tags.get(ExifTags.Base.NewSubfileType, 0) == _REDUCED_RESOLUTION
    return data[8:10] == b"CR" or ExifTags.Base.DNGVersion in tags or (has_more and is_a_cameras)


def displayed_size(data: bytes, kind: str) -> tuple[int, int]:
    """The sensor's, if LibRaw can read the file."""
    if (raw := _opened(data)) is None:
        picture, own_kind, orientation = _without_libraw(data, kind)
        return raster.displayed_size(picture, own_kind, orientation)
    with raw:
        sizes = raw.sizes
        check_size(sizes.width, sizes.height, "JPEG")
        return (sizes.height, sizes.width) if sizes.flip in (5, 6) else (sizes.width, sizes.height)


def decode(data: bytes, kind: str, at_least: int) -> Image.Image:
    import rawpy

    if (raw := _opened(data)) is None:
        picture, own_kind, orientation = _without_libraw(data, kind)
        return raster.decode(picture, own_kind, at_least, orientation)
    with raw:
        check_size(raw.sizes.width, raw.sizes.height, "JPEG")
        preview = None
        with suppress(rawpy.LibRawError, ItemError, OSError, SyntaxError):
            orientation, found = _ORIENTATION_OF_FLIP.get(raw.sizes.flip, 1), raw.extract_thumb().data
            if isinstance(found, bytes):
                preview, size = (
                    raster.decode(found, "JPEG", at_least, orientation),
                    raster.displayed_size(found, "JPEG"),
                )
            else:
                preview, size = raster.turned(Image.fromarray(found).convert("RGB"), orientation), found.shape[:2]
            if min(size) >= _SMALLEST_PREVIEW:
                return preview
        try:
            return Image.fromarray(raw.postprocess(half_size=True, use_camera_wb=True)).convert("RGB")
        except rawpy.LibRawError as error:
            if preview is None:
                raise ItemError("damaged image", "the raw file has no preview, and cannot be developed") from error
            return preview


def _opened(data: bytes) -> Any:
    import rawpy

    raw = rawpy.RawPy()
    try:
        raw.open_buffer(io.BytesIO(data))
    except rawpy.LibRawError:
        return None
    return raw if min(raw.sizes.width, raw.sizes.height) >= _SMALLEST_PREVIEW else None  # Else it took the thumbnail.


def _without_libraw(data: bytes, kind: str) -> tuple[bytes, str, int]:
    """A picture, its kind and its orientation: for a camera newer than LibRaw, or a TIFF that only looks raw."""
    if (jpeg := _bare_preview(data)) is not None:
        return jpeg, "JPEG", _first_tags(data).get(ExifTags.Base.Orientation, 1)
    if kind == "TIFF":
        return data, kind, 1
    raise ItemError("damaged image", "LibRaw cannot read the raw file, and it has no preview")


def _bare_preview(data: bytes) -> bytes | None:
    """The largest JPEG anywhere in the file, if that is larger than its first page."""
    tags = _first_tags(data)
    first_page = tags.get(ExifTags.Base.ImageWidth, 0) * tags.get(ExifTags.Base.ImageLength, 0)
    pixels, start = max(_jpegs(data), default=(0, 0))
    return data[start:] if pixels and pixels >= first_page else None


def _jpegs(data: bytes) -> Iterator[tuple[int, int]]:
    for match in islice(_JPEG_START.finditer(data), _MOST_JPEGS):
        with suppress(Exception):  # Sensor data has such bytes by chance.
            image = raster.image_file(io.BytesIO(data[match.start() : match.start() + (1 << 18)]), "JPEG")
            yield image.width * image.height, match.start()


def _first_tags(data: bytes) -> dict[int, Any]:
    with suppress(Exception):
        (exif := Image.Exif()).load(data)
        return {tag: int(exif[tag]) if tag in _NUMBERS else None for tag in exif}
    return {}
