"""WebDataset shards: tar files in which the members that share a stem make one sample."""

import json
import re
import tarfile
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from tagweave.errors import ItemError
from tagweave.sources import limits
from tagweave.sources.archives.stream import Position, Stream
from tagweave.sources.printable import header_text, printable_name

_BLOCK = tarfile.BLOCKSIZE
_PAX_PATH = re.compile(rb"(?:\A|\n)\d+ path=([^\n]*)\n")
_NAME_TYPES = (tarfile.GNUTYPE_LONGNAME, tarfile.XHDTYPE)
_DESCRIPTION_BYTES = limits.MIB


class Member(NamedTuple):
    """`data` is the reason why, if the member cannot be read."""

    name: str
    position: Position
    data: bytes | ItemError


def read_members(stream: Stream) -> Iterator[Member]:
    """The regular files, less the companions that macOS adds.

    `tarfile` would end silently at a bad header, and has no limit on a name's size.
    """
    long_name, is_lost = "", False
    while len(header := stream.read(_BLOCK)) == _BLOCK:
        if header.count(0) == _BLOCK:
            continue
        try:
            info = tarfile.TarInfo.frombuf(header, "utf-8", "surrogateescape")
            if info.size < 0:
                raise tarfile.HeaderError
        except tarfile.HeaderError:
            if not is_lost:
                yield Member("", stream.position(), ItemError("damaged record", "a tar header is invalid"))
            long_name, is_lost = "", True
            continue
        name, position, size = long_name or printable_name(info.name), stream.position(), info.size
        long_name, is_lost = "", False
        data: bytes | ItemError
        if size > limits.RECORD_BYTES:
            data, is_whole = ItemError("record too large", limits.over(limits.RECORD_BYTES)), stream.skip(size)
        else:
            data = stream.read(size)
            is_whole = len(data) == size
        if not is_whole:
            yield Member(name, position, stream.resume() or ItemError("truncated archive", "it ends inside this file"))
            return
        stream.skip(-size % _BLOCK)
        if info.type in _NAME_TYPES and isinstance(data, bytes):
            path = _PAX_PATH.search(data) if info.type == tarfile.XHDTYPE else re.match(rb"([^\0]*)", data)
            long_name = header_text(path[1][: limits.URL_CHARACTERS]) if path else ""
        elif info.isreg() and not name.rpartition("/")[2].startswith("._"):
            yield Member(name.removeprefix("./"), position, data)
    if stream.damage or header.strip(b"\0"):
        yield Member("", stream.position(), stream.resume() or ItemError("truncated archive", "it ends in a header"))


def samples(members: Iterator[Member]) -> Iterator[Iterator[Member]]:
    return (sample for _, sample in groupby(members, lambda member: sample_key(member.name)))


def sample_key(name: str) -> str:
    folder, slash, base = name.rpartition("/")
    return folder + slash + base.partition(".")[0]


def description(member: Member) -> dict[str, str]:
    """The `url` and `caption` that a sample's .json or .txt member gives."""
    if not isinstance(member.data, bytes) or len(member.data) > _DESCRIPTION_BYTES:
        return {}
    text = member.data.decode("utf-8-sig", "replace")
    if member.name.endswith(".txt"):
        return {"caption": text}
    try:
        fields = json.loads(text) if member.name.endswith(".json") else None
    except (ValueError, RecursionError):
        return {}
    if not isinstance(fields, dict):
        return {}
    return {name: printable_name(fields[name]) for name in ("url", "caption") if isinstance(fields.get(name), str)}
