"""A file's decompressed bytes, with positions that can be found again."""

import os
import re
from collections import deque
from collections.abc import Iterator
from typing import BinaryIO

from tagweave.errors import ItemError
from tagweave.sources.archives.compression import GZIP, Chunk, chunks, codec_of

# The file offset of a compressed member (0 in a plain file), and a count of decompressed bytes from there.
Position = tuple[int, int]

_PLAIN_READ_BYTES = 1 << 16
_SEARCH_OVERLAP = 1 << 14


class Stream:
    """Parsers look at `data` from index `at` on, and call `need` for more.

    A damaged stretch looks like the end of the file, with `damage` set, until `resume` is called.
    """

    data: bytes
    at: int
    damage: ItemError | None
    _base: int  # How many decompressed bytes came before `data`.
    _members: deque[tuple[int, int]]  # Where each member in `data` starts: in decompressed bytes, and in the file.

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._codec = codec_of(file)
        self.is_compressed = self._codec is not None
        self.is_gzipped = self._codec is GZIP
        self._size = 0
        self._restart(0)

    def position(self) -> Position:
        cursor, members = self._base + self.at, self._members
        while len(members) > 1 and members[1][0] <= cursor:
            members.popleft()
        return members[0][1], cursor - members[0][0]

    def offset_of(self, position: Position) -> int | None:
        """The file offset from which other tools can read a record. A file gzipped whole has none."""
        if not self.is_compressed:
            return position[1]
        return None if position[1] else position[0]

    def file_offset(self) -> int:
        """How far the file has been read."""
        return self._file.tell()

    def move_to(self, position: Position) -> None:
        member, inside = self.position()
        # Going back in the file to a member that was read ahead is slow over a network, or inside a ZIP file.
        while member < position[0] < self._file.tell() and self._pass_member():
            member, inside = self.position()
        if member != position[0] or inside > position[1]:
            self._restart(position[0])
            inside = 0
        self.skip(position[1] - inside)

    def need(self, count: int) -> bool:
        """Makes `count` bytes available after `at`, if the file has them."""
        kept = len(self.data) - self.at
        if kept >= count:
            return True
        parts = [self.data[self.at :]] if kept else []
        end, have = self._base + len(self.data), kept
        # Doubling keeps the copying linear when records claim more bytes than they have.
        while have < max(count, 2 * kept) and (data := self._pull(end + have - kept)):
            parts.append(data)
            have += len(data)
        if have > kept:
            self._base, self.data, self.at = self._base + self.at, b"".join(parts), 0
        return have >= count

    def peek(self, count: int) -> bytes:
        self.need(count)
        return self.data[self.at : self.at + count]

    def read(self, count: int) -> bytes:
        data = self.peek(count)
        self.at += len(data)
        return data

    def skip(self, count: int, stop: re.Pattern[bytes] | None = None) -> bool:
        """Whether `count` bytes were passed. It stops short at a member whose start matches `stop`."""
        target = self._base + self.at + count
        if not self.is_compressed and target > self._base + len(self.data):
            size = self._size = self._size or self._file.seek(0, os.SEEK_END)
            self._base, self.data, self.at = self._file.seek(min(target, size)), b"", 0
            self._chunks = self._plain_chunks()
            return target <= size
        while True:
            for start, _ in self._members if stop else ():
                if self._base + self.at <= start < target and stop and stop.match(self.data, start - self._base):
                    self.at = start - self._base
                    return False
            self.at = min(target - self._base, len(self.data))
            self.position()
            if self._base + self.at == target:
                return True
            if not self.need(1):
                return False

    def find(self, pattern: re.Pattern[bytes]) -> bool:
        """Moves to the pattern's first group, or else to the end."""
        while not (match := pattern.search(self.data, self.at)):
            self.at = max(self.at, len(self.data) - _SEARCH_OVERLAP)
            self.position()
            if not self.need(len(self.data) - self.at + 1):
                self.at = len(self.data)
                return False
        self.at = match.start(1)
        return True

    def resume(self) -> ItemError | None:
        """Drops what is left before the damage, and returns the damage."""
        damage, self.damage, self.at = self.damage, None, len(self.data)
        return damage

    def _pass_member(self) -> bool:
        self.at = self._members[1][0] - self._base if len(self._members) > 1 else len(self.data)
        return self.need(1)

    def _restart(self, member: int) -> None:
        self.data, self.at, self._base = b"", 0, 0
        self.damage = None
        self._members = deque([(0, member)])
        self._file.seek(member)
        self._chunks = chunks(self._file, self._codec, member) if self._codec else self._plain_chunks()

    def _plain_chunks(self) -> Iterator[Chunk | ItemError]:
        while data := self._file.read(_PLAIN_READ_BYTES):
            yield Chunk(None, data)

    def _pull(self, start: int) -> bytes:
        chunk = None if self.damage else next(self._chunks, None)
        if not isinstance(chunk, Chunk):
            self.damage = self.damage or chunk
            return b""
        if chunk.member is not None:
            self._members.append((start, chunk.member))
        return chunk.data
