"""Zip files as folders: `photos.zip/2024/a.jpg` is read in place. One inside another is not opened."""

import errno
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import BinaryIO, cast

from tagweave.errors import ItemError
from tagweave.sources import limits
from tagweave.sources.suffixes import WEB_ARCHIVE_IN_A_ZIP

MOST_MEMBERS = 2_000_000
_MOST_DEPTH = 64
_IN_A_ZIP = re.compile(r"\.zip(?=/|\Z)", re.IGNORECASE)
_ERRORS = zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError, OverflowError


def places_in(path: str) -> Iterator[tuple[str, str]]:
    """Each way to read `path` as a zip file and a name inside it."""
    return ((path[: found.end()], path[found.end() + 1 :]) for found in _IN_A_ZIP.finditer(path))


class ZipFolder:
    def __init__(self, opened: AbstractContextManager[BinaryIO]) -> None:
        self._stack = ExitStack()
        self.files: dict[str, zipfile.ZipInfo] = {}
        self.folders: dict[str, set[str]] = defaultdict(set, {"": set()})
        try:
            self._zip = zipfile.ZipFile(self._stack.enter_context(opened))
        except _ERRORS:
            self.is_folder = False  # Its scan lists it as damaged.
            return
        members = self._zip.infolist()
        is_package = any(WEB_ARCHIVE_IN_A_ZIP.search(member.filename) for member in members)
        self.is_folder = len(members) <= MOST_MEMBERS and not is_package
        for member in members if self.is_folder else ():
            parts = [part for part in _name_of(member).replace("\\", "/").split("/") if part not in ("", ".", "..")]
            if parts and not member.filename.endswith(("/", "\\")) and len(parts) <= _MOST_DEPTH:
                self.files["/".join(parts)] = member
                for depth, part in enumerate(parts):
                    self.folders["/".join(parts[:depth])].add(part)

    def __del__(self) -> None:
        with suppress(OSError):
            self._stack.close()

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        if (member := self.files.get(name)) is None:
            raise FileNotFoundError(errno.ENOENT, "No such file in the zip file")
        if limits.is_bomb(member.compress_size, member.file_size):
            raise ItemError("decompression bomb", f"{member.compress_size:,} bytes expand to {member.file_size:,}")
        if member.flag_bits & 1:
            raise ItemError("encrypted file", "unpack the zip file with its password")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # Others have no bound on memory.
            raise ItemError("damaged archive", "only stored and deflated files are read; unpack the zip file")
        try:
            with self._zip.open(member) as file:
                yield cast(BinaryIO, file)
        except _ERRORS as error:
            raise ItemError("damaged archive", str(error)[:200]) from error
        except OSError as error:
            if error.errno != errno.EINVAL:  # A seek to a damaged offset.
                raise
            raise ItemError("damaged archive", "an offset in the zip file's directory is wrong") from error


def _name_of(member: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 without saying so."""
    with suppress(UnicodeError):
        return member.filename if member.flag_bits & 0x800 else member.filename.encode("cp437").decode()
    return member.filename
