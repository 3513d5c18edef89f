"""Image bytes to sizes, pixels and identities. Every failure is an `ItemError`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tagweave.errors import ItemError
from tagweave.sources.pictures import identity
from tagweave.sources.pictures.formats import HEAD_BYTES, format_of, require_format

if TYPE_CHECKING:
    from PIL.Image import Image

__all__ = ["HEAD_BYTES", "OUT_OF_MEMORY", "content_id", "decode", "is_picture", "probe"]

OUT_OF_MEMORY = "out of memory"


def is_picture(head: bytes) -> bool:
    """Whether a file that starts with these bytes is an image. Pass at least its first `HEAD_BYTES`."""
    return format_of(head) is not None


def probe(data: bytes) -> tuple[int, int]:
    """Width and height as displayed, without decoding any pixel."""
    from tagweave.sources.pictures import jpeg_xl, raster, raw

    with _as_item_error():
        if (kind := require_format(data)) == "SVG":
            from tagweave.sources.pictures import svg

            return svg.displayed_size(svg.parse(data))
        if kind == "JPEG_XL":
            return jpeg_xl.displayed_size(data)
        return raw.displayed_size(data, kind) if raw.is_raw(data, kind) else raster.displayed_size(data, kind)


def decode(data: bytes, at_least: int) -> "Image":
    """The RGB image that a viewer shows. A large one is shrunk, but its shorter side never below `at_least`."""
    from tagweave.sources.pictures import jpeg_xl, raster, raw

    with _as_item_error():
        kind = require_format(data)
        if kind == "SVG":
            from tagweave.sources.pictures import svg

            data, kind = svg.render_png(data, at_least, probe), "PNG"
        if kind == "JPEG_XL":
            return jpeg_xl.decode(data, at_least)
        return raw.decode(data, kind, at_least) if raw.is_raw(data, kind) else raster.decode(data, kind, at_least)


def content_id(data: bytes) -> str:
    """A hash of the coded pixels. Editing keywords, dates or the orientation flag leaves it the same."""
    with _as_item_error():
        return identity.content_hash(data, require_format(data))


@contextmanager
def _as_item_error() -> Iterator[None]:
    try:
        yield
    except ItemError:
        raise
    except MemoryError:
        raise ItemError("image too large", OUT_OF_MEMORY) from None
    except Exception as error:  # Decoders raise every kind of error on damaged input.
        reason = "image too large" if type(error).__name__ == "DecompressionBombError" else "damaged image"
        raise ItemError(reason, str(error).strip()[:200] or type(error).__name__) from error
