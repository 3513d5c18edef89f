"""What a video is to tagweave, and how one is recognised."""

import re
from typing import NamedTuple

# By FFmpeg's names for them. Pictures in the same kind of box are recognised first.
_CONTAINERS = {
    "mov": re.compile(rb"(?s).{4}(?:ftyp(?!M4[ABP] )|moov|mdat|wide\0|free.{0,64}mdat)"),
    "matroska": re.compile(rb"\x1a\x45\xdf\xa3"),
    "avi": re.compile(rb"(?s)RIFF.{4}AVI "),
}


class Still(NamedTuple):
    """A frame. Its `mark` finds it again: its time stamp, and a hash of its pixels."""

    seconds: float
    mark: str
    jpeg: bytes


class Clip(NamedTuple):
    title: str
    seconds: float
    stills: list[Still]
    problem: str = ""  # Why the rest of it could not be read.


def container_of(head: bytes) -> str | None:
    return next((name for name, start in _CONTAINERS.items() if start.match(head)), None)
