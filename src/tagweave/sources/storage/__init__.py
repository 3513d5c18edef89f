"""Local paths and fsspec URLs, listed and opened alike."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple, cast

from tagweave import logins
from tagweave.errors import ItemError
from tagweave.sources.storage import remote

UNREADABLE = "unreadable file"
DENIED = " denied"  # Ends the stamp of a file that may not be read, so that it counts as changed once it may.

_STAMP_FIELDS = ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified", "updated", "created", "CRC")


class FileInfo(NamedTuple):
    """A file or folder. `stamp` changes when the file does; `problem` says why it cannot be read."""

    path: str
    is_folder: bool = False
    size: int = 0
    stamp: str = ""
    is_link: bool = False
    problem: str = ""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


def describe(path: str, is_link: bool = False) -> FileInfo:
    """Follows links. Raises OSError."""
    if logins.is_url(path):
        return _from_info(path, remote.call(path, lambda system, inner: system.info(inner)))
    status = os.stat(path)  # noqa: PTH116 (a Path costs more than the call, and a mirror has many files)
    if stat.S_ISDIR(status.st_mode):
        return FileInfo(path, is_folder=True, is_link=is_link)
    if not stat.S_ISREG(status.st_mode):
        return FileInfo(path, problem="not a regular file")
    may_read = status.st_mode & 0o444 == 0o444 or os.access(path, os.R_OK)
    return FileInfo(path, False, status.st_size, f"{status.st_mtime_ns}{'' if may_read else DENIED}", is_link)


def list_folder(path: str) -> list[FileInfo]:
    """The folder's children, by name. Raises OSError."""
    prefix = path.rstrip("/") + "/"
    if logins.is_url(path):
        infos = remote.call(path, _children)
        return sorted(_from_info(prefix + info["name"].rstrip("/").rpartition("/")[2], info) for info in infos)
    children = []
    with os.scandir(path) as entries:
        for entry in entries:
            try:
                children.append(describe(prefix + entry.name, entry.is_symlink()))
            except OSError as error:
                children.append(FileInfo(prefix + entry.name, problem=error.strerror or str(error)))
    return sorted(children)


@contextmanager
def open_file(path: str) -> Iterator[BinaryIO]:
    """A failed read is raised as such, even if a parser in the block took it for damage in the file."""
    raw = _RemoteFile(path) if logins.is_url(path) else _LocalFile(path)
    with io.BufferedReader(raw, 1 << 16 if logins.is_url(path) else io.DEFAULT_BUFFER_SIZE) as file:
        try:
            yield cast(BinaryIO, file)
        except ItemError:
            if raw.failure is None:
                raise
    if raw.failure:
        raise raw.failure


def _children(system: Any, inner: str) -> list[dict[str, Any]]:
    system.invalidate_cache(inner)
    return [info for info in system.ls(inner, detail=True) if info["name"].rstrip("/") != inner.rstrip("/")]


def _from_info(path: str, info: dict[str, Any]) -> FileInfo:
    if info["type"] == "directory":
        return FileInfo(path, is_folder=True)
    stamp = next((str(info[field]) for field in _STAMP_FIELDS if info.get(field)), "")
    return FileInfo(path, False, info.get("size") or 0, stamp)


class _LocalFile(io.FileIO):
    failure: OSError | None = None

    def readinto(self, buffer: Any) -> int:
        try:
            return super().readinto(buffer) or 0
        except OSError as error:
            self.failure = error
            raise


class _RemoteFile(io.RawIOBase):
    failure: OSError | None = None
    _file: Any = None

    def __init__(self, url: str) -> None:
        self._url = url
        self._file = remote.call(url, lambda system, inner: system.open(inner, "rb"))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        try:
            self._file.seek(offset, whence)
        except ValueError as error:  # Before the start, or in a stream.
            raise OSError(logins.scrubbed(str(error))) from None
        return int(self._file.tell())

    def readinto(self, buffer: Any) -> int:
        start = self._file.tell()
        try:
            data = self._read(start, len(buffer))
        except Exception:
            data = self._read_again(start, len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _read(self, start: int, size: int) -> bytes:
        self._file.seek(start)
        return bytes(self._file.read(size))

    def _read_again(self, start: int, size: int) -> bytes:
        def reopen_and_read(system: Any, inner: str) -> bytes:
            # After a failed read, fsspec's cache may hold the bytes of another range.
            self._file = system.open(inner, "rb")
            return self._read(start, size)

        try:
            return remote.call(self._url, reopen_and_read)
        except OSError as error:
            self.failure = error
            raise error from None

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        super().close()
