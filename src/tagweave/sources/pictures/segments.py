"""The segments of JPEG files and the chunks of PNG files, up to a limit that Pillow lacks."""

import re
import struct
from collections.abc import Iterator

from tagweave.errors import ItemError

MAX_SEGMENTS = 1_000_000

JPEG_START_OF_SCAN = 0xDA
_JPEG_MARKER_WITH_BODY = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")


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
