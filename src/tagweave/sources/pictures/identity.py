"""The parts of an image file that hold its pixels, as opposed to its metadata."""

import hashlib
import re
import struct
from collections.abc import Callable, Iterator

from tagweave.sources.pictures import heif_items, segments

Spans = Iterator[tuple[int, int]]

FRAME_COMMENT = b"tagweave frame "  # A video's frame says what it was made from, since its JPEG may differ by version.
_FRAME = re.compile(rb"\xff\xfe.." + FRAME_COMMENT + rb"(-?\d+ [0-9a-f]{32})", re.DOTALL)
_PNG_PIXEL_CHUNKS = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"fdAT"}
_WEBP_PIXEL_CHUNKS = {b"VP8 ", b"VP8L", b"ALPH", b"ANMF"}
_TIFF_OFFSET_AND_LENGTH_TAGS = ((273, 279), (324, 325))  # Strips, tiles.
_TIFF_LAYOUT_TAGS = (256, 257, 258, 262, 320)  # Width, height, depth, colour model, palette.


def is_frame(data: bytes) -> bool:
    return _FRAME.search(data, 0, 256) is not None


def content_hash(data: bytes, kind: str) -> str:
    digest, view = hashlib.sha256(kind.encode()), memoryview(data)
    hashed = 0
    if kind == "JPEG" and (frame := _FRAME.search(data, 0, 256)):
        return hashlib.sha256(frame[1]).hexdigest()
    if kind == "TIFF":
        layout, spans = _tiff(data)
        digest.update(layout)
    else:
        spans = _SPANS[kind](data) if kind in _SPANS else iter(())
    for start, end in spans:
        part = view[start:end]
        digest.update(part)
        hashed += len(part)
        if hashed > len(data):  # The spans overlap, and could go on for terabytes.
            break
    if not 0 < hashed <= len(data):
        digest.update(data)
    return digest.hexdigest()


def _jpeg(data: bytes) -> Spans:
    for marker, start, end in segments.jpeg_segments(data):
        if marker == segments.JPEG_START_OF_SCAN:
            end = data.find(b"\xff\xd9", end)  # Previews and makers' notes follow the end marker.
            yield start, end if end >= 0 else len(data)
        elif marker < 0xE0:
            yield start, end


def _png(data: bytes) -> Spans:
    return ((start, end) for name, start, end in segments.png_chunks(data) if name in _PNG_PIXEL_CHUNKS)


def _gif(data: bytes) -> Spans:
    """All but the version, and the comments and application blocks before the first frame."""
    position = 13 + (3 << (data[10] & 7) + 1 if data[10] & 0x80 else 0)
    yield 6, position
    for _ in range(segments.MAX_SEGMENTS):
        if data[position : position + 2] not in (b"!\xfe", b"!\xff"):
            break
        position += 2
        while length := data[position]:
            position += length + 1
        position += 1
    yield position, len(data)


def _webp(data: bytes) -> Spans:
    position = 12
    for _ in range(segments.MAX_SEGMENTS):
        if position + 8 > len(data):
            return
        name, length = struct.unpack_from("<4sI", data, position)
        if name in _WEBP_PIXEL_CHUNKS:
            yield position + 8, position + 8 + length
        position += 8 + length + length % 2


def _jpeg2000(data: bytes) -> Spans:
    return ((start, end) for name, start, end in heif_items.boxes(data, 0, len(data)) if name == b"jp2c")


def _jpeg_xl(data: bytes) -> Spans:
    from tagweave.sources.pictures.jpeg_xl import code_spans

    return iter(code_spans(data))


def _tiff(data: bytes) -> tuple[bytes, Spans]:
    from tagweave.sources.pictures.raster import open_image

    try:
        tags = open_image(data, "TIFF").tag_v2  # type: ignore[attr-defined]
    except SyntaxError:  # The first page of some raw files is no picture.
        return b"", iter(())
    spans = (
        (start, start + length)
        for offsets, lengths in _TIFF_OFFSET_AND_LENGTH_TAGS
        for start, length in zip(tags.get(offsets, ()), tags.get(lengths, ()), strict=False)
    )
    return repr([tags.get(tag) for tag in _TIFF_LAYOUT_TAGS]).encode(), spans


_SPANS: dict[str, Callable[[bytes], Spans]] = {
    "JPEG": _jpeg,
    "PNG": _png,
    "GIF": _gif,
    "WEBP": _webp,
    "JPEG2000": _jpeg2000,
    "JPEG_XL": _jpeg_xl,
    "AVIF": heif_items.coded_image_spans,
    "HEIF": heif_items.coded_image_spans,
}


def salted_hash(salt: bytes, data: bytes) -> bytes:
    (digest := hashlib.sha256(salt)).update(data)
    return digest.digest()
