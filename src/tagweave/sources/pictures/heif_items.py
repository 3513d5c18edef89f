"""Where the coded images lie in a HEIC or AVIF file (ISO/IEC 14496-12: the `iinf` and `iloc` boxes)."""

from collections.abc import Iterator

from tagweave.errors import ItemError
from tagweave.sources.pictures.segments import MAX_SEGMENTS

_CODED_IMAGE_TYPES = {b"hvc1", b"av01", b"avc1", b"vvc1", b"jpeg", b"j2k1", b"unci"}


def boxes(data: bytes, position: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """Name, and start and end of the body, of each box in the range."""
    for _ in range(MAX_SEGMENTS):
        if position + 8 > end:
            return
        size, body = int.from_bytes(data[position : position + 4]), position + 8
        if size == 1:
            size, body = int.from_bytes(data[body : body + 8]), body + 8
        following = min(position + size, end) if size >= 8 else end
        yield data[position + 4 : position + 8], body, following
        position = following


def coded_image_spans(data: bytes) -> Iterator[tuple[int, int]]:
    meta = next(((start, end) for name, start, end in boxes(data, 0, len(data)) if name == b"meta"), (0, 0))
    inside = {name: (start, end) for name, start, end in boxes(data, meta[0] + 4, meta[1])}
    if b"iinf" in inside and b"iloc" in inside:
        images = set(_coded_image_ids(data, *inside[b"iinf"]))
        extents = _extents(data[slice(*inside[b"iloc"])])
        yield from ((start, end) for item, start, end in extents if item in images)


def _coded_image_ids(data: bytes, start: int, end: int) -> Iterator[int]:
    for _, entry, _ in boxes(data, start + (8 if data[start] else 6), end):
        after_id = entry + (8 if data[entry] >= 3 else 6)
        if data[after_id + 2 : after_id + 6] in _CODED_IMAGE_TYPES:
            yield int.from_bytes(data[entry + 4 : after_id])


def _extents(box: bytes) -> Iterator[tuple[int, int, int]]:
    """Item, start and end of each run of bytes that is addressed by its offset in the file."""
    position, fields_left = 6, MAX_SEGMENTS

    def read(size: int) -> int:
        nonlocal position, fields_left
        position, fields_left = position + size, fields_left - 1
        if position > len(box) or fields_left < 0:
            raise ItemError("damaged image", "its table of items is cut short or too long")
        return int.from_bytes(box[position - size : position])

    version = box[0]
    offset_size, length_size = divmod(box[4], 16)
    base_size, index_size = divmod(box[5], 16)
    id_size = 4 if version >= 2 else 2
    for _ in range(read(id_size)):
        item, method = read(id_size), read(2) & 15 if version else 0
        read(2)  # Data reference.
        base = read(base_size)
        for _ in range(read(2)):
            read(index_size if version else 0)
            start, length = base + read(offset_size), read(length_size)
            if method == 0:
                yield item, start, start + length
