"""Local paths and fsspec URLs, listed and opened alike."""

import errno
import io
import os
import stat
import time
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache
from typing import Any, BinaryIO, NamedTuple, cast

from tagweave import logins
from tagweave.errors import ItemError
from tagweave.sources.storage import remote
from tagweave.sources.storage.zips import ZipFolder, places_in

CHANGED = "source changed"
UNREADABLE = "unreadable file"
DENIED = " denied"  # Ends the stamp of a file that may not be read, so that it counts as changed once it may.

_STAMP_FIELDS = (
    "ETag",
    "etag",
    "generation",
    "mtime",
    "LastModified",
    "Last-Modified",
    "last_modified",
    "updated",
    "created",
    "CRC",
)
_BYTES_AN_END = 4096
_SECONDS_TRUSTED = 10
_LEAST_FETCH, _MOST_FETCH = 1 << 14, 1 << 23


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
    """Follows links. A zip file is a folder. Raises OSError."""
    if found := _in_a_zip(path):
        if found[1] in found[0].folders:
            return FileInfo(path, is_folder=True, is_link=is_link)
        if (member := found[0].files.get(found[1])) is None:
            raise FileNotFoundError(errno.ENOENT, "No such file in the zip file")
        return FileInfo(path, False, member.file_size, str(member.CRC))
    return _describe_plainly(path, is_link)


def _describe_plainly(path: str, is_link: bool = False) -> FileInfo:
    if logins.is_url(path):
        return _describe_remote(path)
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
    if found := _in_a_zip(path):
        return sorted(describe(prefix + name) for name in found[0].folders.get(found[1], ()))
    if logins.is_url(path):
        infos = remote.call(path, _children)
        files = (_from_info(prefix + info["name"].rstrip("/").rpartition("/")[2], info) for info in infos)
        return sorted(describe(file.path) if file.name.lower().endswith(".zip") else file for file in files)
    children = []
    with os.scandir(path) as entries:
        for entry in entries:
            try:
                children.append(describe(prefix + entry.name, entry.is_symlink()))
            except OSError as error:
                children.append(FileInfo(prefix + entry.name, problem=error.strerror or str(error)))
    return sorted(children)


def names_in(folder: str) -> list[str]:
    """Quicker than `list_folder`. Empty if it cannot be listed, as on a web server."""
    with suppress(OSError):
        if folder.startswith(("http://", "https://")):
            return []
        if logins.is_url(folder) or _in_a_zip(folder):
            return [child.name for child in list_folder(folder)]
        return os.listdir(folder or "/")  # noqa: PTH208
    return []


def is_in_a_zip(path: str) -> bool:
    return bool((found := _in_a_zip(path)) and found[1])


def open_file(path: str) -> AbstractContextManager[BinaryIO]:
    return found[0].open(found[1]) if (found := _in_a_zip(path)) and found[1] else _open_plainly(path)


def _in_a_zip(path: str) -> tuple[ZipFolder, str] | None:
    for outer, inner in places_in(path):
        # Asking a server about the zip file for each of its members would cost more than reading them.
        file = (
            _recently(outer, time.monotonic() // _SECONDS_TRUSTED) if logins.is_url(outer) else _describe_plainly(outer)
        )
        if not file.is_folder:
            folder = None if file.problem or file.stamp.endswith(DENIED) else _zip_folder(file)
            return (folder, inner) if folder and folder.is_folder else None
    return None


@lru_cache(4)
def _zip_folder(file: FileInfo) -> ZipFolder:
    return ZipFolder(_open_plainly(file.path))


@lru_cache(4)
def _recently(path: str, period: float) -> FileInfo:
    return _describe_plainly(path)


def _describe_remote(path: str) -> FileInfo:
    """Where a server gives no sign of a change, the file's two ends must do."""
    info = remote.call(path, lambda system, inner: system.info(inner))
    if (file := _from_info(path, info)).stamp or file.is_folder or not file.size or info.get("mimetype") == "text/html":
        return file
    with _open_plainly(path) as opened:
        head = opened.read(_BYTES_AN_END)
        opened.seek(max(file.size - _BYTES_AN_END, len(head)))
        return file._replace(stamp=str(zlib.crc32(head + opened.read(_BYTES_AN_END))))


@contextmanager
def _open_plainly(path: str) -> Iterator[BinaryIO]:
    """A failed read is raised as such, even if a parser in the block took it for damage in the file."""
    raw = _RemoteFile(path) if logins.is_url(path) else _LocalFile(path)
    with io.BufferedReader(raw) as file:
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
    """Fetches little at first, and more and more while the reading goes straight on."""

    failure: OSError | None = None
    _file: Any = None

    def __init__(self, url: str) -> None:
        self._url = url
        self._at, self._fetched, self._fetched_at = 0, b"", 0
        self._file = remote.call(url, lambda system, inner: system.open(inner, "rb", cache_type="none"))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        try:
            self._file.seek(*((self._at + offset,) if whence == os.SEEK_CUR else (offset, whence)))
        except ValueError as error:  # Before the start, or in a stream.
            raise OSError(logins.scrubbed(str(error))) from None
        self._at = int(self._file.tell())
        return self._at

    def readinto(self, buffer: Any) -> int:
        if not 0 <= (inside := self._at - self._fetched_at) < len(self._fetched):
            goes_on = 0 <= inside <= 2 * len(self._fetched)
            size = max(len(buffer), _LEAST_FETCH, min(2 * len(self._fetched) * goes_on, _MOST_FETCH))
            try:
                self._fetched = self._read(self._at, size)
            except Exception:
                self._fetched = self._read_again(self._at, size)
            self._fetched_at, inside = self._at, 0
        data = self._fetched[inside : inside + len(buffer)]
        buffer[: len(data)], self._at = data, self._at + len(data)
        return len(data)

    def _read(self, start: int, size: int) -> bytes:
        self._file.seek(start)
        return bytes(self._file.read(size))

    def _read_again(self, start: int, size: int) -> bytes:
        def reopen_and_read(system: Any, inner: str) -> bytes:
            self._file = system.open(inner, "rb", cache_type="none")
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
