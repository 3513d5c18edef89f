"""The segments of JPEG and PNG files, and their size and orientation.

Pillow reads any number of segments: on 32 MB of empty ones it takes 9 s and 1 GB, in the scan of a whole archive.
"""

import re
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tagweave.errors import ItemError

MAX_SEGMENTS = 1_000_000

JPEG_START_OF_SCAN = 0xDA
_JPEG_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_JPEG_MARKER_WITH_BODY = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
_EXIF_PREFIX = b"Exif\0\0"
_ORIENTATION_TAG = 0x0112


class Header(NamedTuple):
    width: int
    height: int
    orientation: int = 1

    @property
    def displayed_size(self) -> tuple[int, int]:
        return (self.height, self.width) if self.orientation >= 5 else (self.width, self.height)


def exif_orientation(exif: bytes) -> int:
    """The orientation flag, 1 to 8. Damaged metadata counts as 1, as it does in viewers."""
    exif = exif.removeprefix(_EXIF_PREFIX)
    order = "<" if exif[:2] == b"II" else ">"
    try:
        (directory,) = struct.unpack_from(order + "I", exif, 4)
        (count,) = struct.unpack_from(order + "H", exif, directory)
        for entry in range(directory + 2, directory + 2 + 12 * count, 12):
            tag, value_type = struct.unpack_from(order + "HH", exif, entry)
            if tag == _ORIENTATION_TAG:
                (value,) = struct.unpack_from(order + ("I" if value_type == 4 else "H"), exif, entry + 8)
                return int(value) if 1 <= value <= 8 else 1
    except struct.error:
        pass
    return 1


def jpeg_segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Marker, and start and end of the body, of each segment up to and with the first scan's header."""
    position = 2
    for _ in range(MAX_SEGMENTS):
        found = _JPEG_MARKER_WITH_BODY.search(data, position)  # Decoders skip stray bytes too.
        if found is None:
            raise ItemError("damaged image", "the JPEG file holds no pixels")
        start = found.end() + 2
        marker, position = data[start - 3], start + max(int.from_bytes(data[start - 2 : start]) - 2, 0)
        yield marker, start, position
        if marker == JPEG_START_OF_SCAN:
            return
    raise ItemError("image too large", f"more than {MAX_SEGMENTS:,} segments")


def png_chunks(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """Name, and start and end of the body, of each chunk."""
    position = 8
    for _ in range(MAX_SEGMENTS):
        if position + 8 > len(data):
            return
        length, name = struct.unpack_from(">I4s", data, position)
        if name == b"IEND":
            return
        yield name, position + 8, position + 8 + length
        position += length + 12
    raise ItemError("image too large", f"more than {MAX_SEGMENTS:,} chunks")


def _jpeg(data: bytes) -> Header:
    width = height = orientation = 0
    for marker, start, end in jpeg_segments(data):
        if marker in _JPEG_FRAME_MARKERS:
            height, width = struct.unpack_from(">HH", data, start + 1)
        elif marker == 0xE1 and not orientation and data.startswith(_EXIF_PREFIX, start):
            orientation = exif_orientation(data[start:end])
    return Header(width, height, orientation or 1)


def _png(data: bytes) -> Header:
    width = height = 0
    orientation = 1
    for name, start, end in png_chunks(data):
        if name == b"IHDR":
            width, height = struct.unpack_from(">II", data, start)
        elif name == b"eXIf":
            orientation = exif_orientation(data[start:end])
        elif name == b"IDAT":
            return Header(width, height, orientation)
    raise ItemError("damaged image", "the PNG file holds no pixels")


READERS: dict[str, Callable[[bytes], Header]] = {"JPEG": _jpeg, "PNG": _png}
