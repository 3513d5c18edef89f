"""WACZ packages: ZIP files with WARC files inside."""

import errno
import io
import os
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, cast

from tagweave.errors import ItemError
from tagweave.sources import limits
from tagweave.sources.suffixes import WEB_ARCHIVE_IN_A_ZIP

_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError, struct.error)

_LOCAL_HEADER = struct.Struct("<26xHH")


@contextmanager
def zip_errors() -> Iterator[None]:
    try:
        yield
    except (*_ZIP_ERRORS, KeyError, OverflowError) as error:
        raise ItemError("damaged archive", str(error)[:200]) from error
    except OSError as error:
        if error.errno != errno.EINVAL:  # A seek to a damaged offset.
            raise
        raise ItemError("damaged archive", "an offset in the ZIP directory is wrong") from error


def is_package(file: BinaryIO) -> bool:
    try:
        with zip_errors():
            return bool(archive_members(file))
    except ItemError:
        return False


def archive_members(file: BinaryIO) -> list[str]:
    return sorted({name for name in zipfile.ZipFile(file).namelist() if WEB_ARCHIVE_IN_A_ZIP.search(name)})


def open_member(file: BinaryIO, name: str) -> BinaryIO:
    """A stored member, as the format recommends, is read in place and so can be entered at any offset."""
    package = zipfile.ZipFile(file)
    member = package.getinfo(name)
    if limits.is_bomb(member.compress_size, member.file_size):
        raise ItemError("decompression bomb", f"{member.compress_size:,} bytes expand to {member.file_size:,}")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or member.flag_bits & 1:
        raise ItemError("damaged archive", "a WACZ member must be stored or deflated, and not encrypted")
    if member.compress_type == zipfile.ZIP_DEFLATED:
        return cast(BinaryIO, package.open(member))
    file.seek(member.header_offset)
    name_and_extra = sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size)))
    return cast(
        BinaryIO, _StoredMember(file, member.header_offset + _LOCAL_HEADER.size + name_and_extra, member.file_size)
    )


class _StoredMember(io.RawIOBase):
    """A range of another file's bytes, as a file."""

    def __init__(self, file: BinaryIO, start: int, size: int) -> None:
        self._file, self._start, self._size, self._at = file, start, size, 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def read(self, size: int = -1) -> bytes:
        left = max(self._size - self._at, 0)
        self._file.seek(self._start + self._at)
        data = self._file.read(left if size < 0 else min(size, left))
        self._at += len(data)
        return data
