"""Where an image's bytes are. The workspace stores this as JSON, in place of the bytes."""

import json
from functools import lru_cache
from typing import NamedTuple

from isal.isal_zlib import crc32

from tagweave.sources.folders.moves import Move

SIZE_IN_LOCATION = r"(\d+), ?\d+, ?[01](?:, ?\"[^\"]*\")?\]$"


class Container(NamedTuple):
    """A file. Its `member` is a WARC inside a WACZ, a Parquet file's column, or the size of a video in a tar."""

    format: str
    path: str
    member: str = ""


class Location(NamedTuple):
    """`position` is a stream position, or a row group and a row. An inline image is a data URI in the page there."""

    container: Container
    position: tuple[int, int] = (0, 0)
    length: int = 0
    checksum: int = 0
    is_inline: bool = False
    mark: str = ""  # Of a frame in the video there.


def write_location(
    container: Container, position: tuple[int, int], data: bytes, is_inline: bool = False, mark: str = ""
) -> str:
    frame = f',"{mark}"' if mark else ""
    return f"{_prefix(container)},{position[0]},{position[1]},{len(data)},{crc32(data)},{int(is_inline)}{frame}]"


def read_location(text: str) -> Location:
    kind, path, member, first, second, length, checksum, is_inline, *mark = json.loads(text)
    return Location(Container(kind, path, member), (first, second), length, checksum, bool(is_inline), *mark)


def moved_location(text: str, move: Move) -> str:
    kind, path, *rest = json.loads(text)
    return json.dumps([kind, move.path(path), *rest])


def holds(location: Location, data: bytes) -> bool:
    return len(data) == location.length and crc32(data) == location.checksum


@lru_cache(maxsize=1)
def _prefix(container: Container) -> str:
    return json.dumps(container, separators=(",", ":"))[:-1]
