"""Decompresses a file member by member, and carries on with the next member after a damaged one."""

import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import BinaryIO, NamedTuple, Protocol, cast

from isal import igzip_lib

from tagweave.errors import ItemError
from tagweave.sources import limits

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

GZIP_MAGIC = b"\x1f\x8b\x08"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# ISA-L's type stubs declare its error class as an instance.
DECOMPRESSION_ERRORS = cast(tuple[type[Exception], ...], (igzip_lib.IsalError, zstd.ZstdError))

_MEMBER_ERRORS: tuple[type[Exception], ...] = (*DECOMPRESSION_ERRORS, EOFError, ItemError)
_DICTIONARY_MAGIC = b"\x5d\x2a\x4d\x18"
_DICTIONARY_BYTES = 16 * limits.MIB
_READ_BYTES = 1 << 15
_CHUNK_BYTES = 1 << 18
_TRIAL_BYTES = 1 << 18  # A zstd frame gives nothing until a whole block, of up to 128 KiB, has been read.
_MOST_FALSE_STARTS = 10_000
_RECORD_START = re.compile(rb"\s*(WARC/|[a-z]+:\S+ )")


class Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


class Codec(NamedTuple):
    magic: bytes
    decompressor: Callable[[], Decompressor]


class Chunk(NamedTuple):
    """`member` is the file offset of the member that this chunk begins, or None if it continues one."""

    member: int | None
    data: bytes


GZIP = Codec(GZIP_MAGIC, partial(igzip_lib.IgzipDecompressor, igzip_lib.DECOMP_GZIP))
ZSTD = Codec(ZSTD_MAGIC, zstd.ZstdDecompressor)


def codec_of(file: BinaryIO) -> Codec | None:
    file.seek(0)
    head = file.read(8)
    if head.startswith(GZIP_MAGIC):
        return GZIP
    if head.startswith(_DICTIONARY_MAGIC):
        return _with_dictionary(file.read(min(int.from_bytes(head[4:], "little"), _DICTIONARY_BYTES)))
    is_skippable_frame = head[1:4] == _DICTIONARY_MAGIC[1:]
    return ZSTD if head.startswith(ZSTD_MAGIC) or is_skippable_frame else None


def chunks(file: BinaryIO, codec: Codec, offset: int) -> Iterator[Chunk | ItemError]:
    """The file's content from the member at `offset` on, with an error in the place of each damaged stretch."""
    file.seek(offset)
    pending, read_to = b"", offset
    while True:
        if len(pending) < 1024:  # ISA-L needs a member's header in one piece.
            more = file.read(_READ_BYTES)
            pending, read_to = pending + more, read_to + len(more)
        if not pending:
            return
        if pending[0] == 0:  # Tapes and preallocated files pad with zeros.
            pending = pending.lstrip(b"\0")
            continue
        start = read_to - len(pending)
        member: int | None = start
        decompressor, held, expanded = codec.decompressor(), b"", 0
        try:
            while True:
                data = decompressor.decompress(pending, _CHUNK_BYTES)
                expanded += len(data)
                # The last bytes are held back until the checksum after them has been read.
                if data and len(held) >= _CHUNK_BYTES:
                    yield Chunk(member, held)
                    member, held = None, b""
                    if limits.is_bomb(read_to - start, expanded):
                        raise ItemError("decompression bomb", f"the data at byte {start:,} expands beyond the limit")
                held += data
                if decompressor.eof:
                    break
                pending = file.read(_READ_BYTES) if decompressor.needs_input else b""
                read_to += len(pending)
                if not pending and not data and decompressor.needs_input:
                    raise EOFError
        except _MEMBER_ERRORS as error:
            following = _next_member(file, codec, start + 1)
            if isinstance(error, EOFError) and following is None:
                if held:
                    yield Chunk(member, held)
                yield ItemError("truncated archive", f"the file ends inside the data that starts at byte {start:,}")
            else:
                yield error if isinstance(error, ItemError) else ItemError("damaged record", f"at byte {start:,}")
            if following is None:
                return
            pending, read_to = b"", file.seek(following)
            continue
        if held:
            yield Chunk(member, held)
        pending = decompressor.unused_data


def _with_dictionary(dictionary: bytes) -> Codec:
    try:
        if dictionary.startswith(ZSTD_MAGIC):
            dictionary = zstd.ZstdDecompressor().decompress(dictionary, _DICTIONARY_BYTES)
        return Codec(ZSTD_MAGIC, partial(zstd.ZstdDecompressor, zstd.ZstdDict(dictionary)))
    except (zstd.ZstdError, ValueError):
        return ZSTD  # Every frame that needs the dictionary is then reported as damaged.


def _next_member(file: BinaryIO, codec: Codec, offset: int) -> int | None:
    """Where the next member that begins a record starts. The magic bytes alone also occur by chance."""
    false_starts = 0
    while false_starts < _MOST_FALSE_STARTS:
        file.seek(offset)
        block = file.read(_READ_BYTES)
        if len(block) < len(codec.magic):
            return None
        found = block.find(codec.magic)
        if found < 0:
            offset += len(block) - len(codec.magic) + 1
            continue
        file.seek(offset + found)
        try:
            if _RECORD_START.match(codec.decompressor().decompress(file.read(_TRIAL_BYTES), 8192)):
                return offset + found
        except DECOMPRESSION_ERRORS:
            pass
        offset, false_starts = offset + found + 1, false_starts + 1
    return None
