"""A picture as Python hands it over: a path, bytes, a PIL image, or Hugging Face's `{bytes, path}`."""

import io
import os
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

from tagweave.errors import ItemError
from tagweave.sources import limits, storage
from tagweave.sources.archives.http import unzipped
from tagweave.sources.pictures import is_picture

_PNG_MODES = "1", "L", "LA", "I;16", "P", "RGB", "RGBA"


def is_in_memory(picture: object) -> bool:
    is_record = isinstance(picture, dict) and "bytes" in picture
    return is_record or isinstance(picture, Image.Image) or (isinstance(picture, bytes) and is_picture(picture))


def picture_bytes(picture: Any) -> bytes | ItemError:
    """Or why there are none."""
    if isinstance(picture, dict):
        picture = picture.get("bytes") or picture.get("path")
    try:
        if isinstance(picture, bytes | bytearray | memoryview):
            return bytes(picture)
        if isinstance(picture, Image.Image):
            return _encoded(ImageOps.exif_transpose(picture))
        if isinstance(picture, str | os.PathLike):
            return _read(Path(picture).expanduser())
    except (OSError, ValueError) as error:
        return ItemError(storage.UNREADABLE, getattr(error, "strerror", None) or str(error))
    except ItemError as error:
        return error
    kind = "it is missing" if picture is None else f"it is a {type(picture).__name__}, not a path, bytes or a PIL image"
    return ItemError("not an image", kind)


def _read(path: Path) -> bytes:
    file = storage.describe(path.as_posix())
    if file.problem or file.is_folder:
        raise ItemError(storage.UNREADABLE, file.problem or "it is a folder")
    if file.size > limits.FILE_BYTES:
        raise ItemError("file too large", limits.over(limits.FILE_BYTES))
    return unzipped(path.read_bytes())


def _encoded(image: Image.Image) -> bytes:
    """Without loss."""
    image.save(file := io.BytesIO(), "PNG" if image.mode in _PNG_MODES else "TIFF", compress_level=1)
    return file.getvalue()
