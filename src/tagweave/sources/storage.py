"""Local paths and fsspec URLs, listed and opened alike."""

import io
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+(://|::)")
_SECRETS = re.compile(r"(?<=://)[^/:@]*:[^/]*@|\?[^/]*=.*")  # A login, or the query of a signed URL.
_STAMP_FIELDS = ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified", "updated", "created", "CRC")


class Listed(NamedTuple):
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


def is_remote(path: str) -> bool:
    return _URL.match(path) is not None


def without_secrets(path: str) -> str:
    """The form of a path that may go into messages and exports."""
    return _SECRETS.sub("", path) if is_remote(path) else path


def describe(path: str, is_link: bool = False) -> Listed:
    """Follows links. Raises OSError."""
    if is_remote(path):
        with remote_errors():
            system, inner = remote_system(path)
            return _from_info(path, system.info(inner))
    status = os.stat(path)  # noqa: PTH116 (a Path costs more than the call, and a mirror has many files)
    if stat.S_ISDIR(status.st_mode):
        return Listed(path, is_folder=True, is_link=is_link)
    if not stat.S_ISREG(status.st_mode):
        return Listed(path, problem="not a regular file")
    return Listed(path, False, status.st_size, str(status.st_mtime_ns), is_link)


def list_folder(path: str) -> list[Listed]:
    """The folder's children, by name. Raises OSError."""
    prefix = path.rstrip("/") + "/"
    if is_remote(path):
        with remote_errors():
            system, inner = remote_system(path)
            system.invalidate_cache(inner)
            listing = system.ls(inner, detail=True)
        infos = (info for info in listing if info["name"].rstrip("/") != inner.rstrip("/"))
        return sorted(_from_info(prefix + info["name"].rstrip("/").rpartition("/")[2], info) for info in infos)
    children = []
    with os.scandir(path) as entries:
        for entry in entries:
            try:
                children.append(describe(prefix + entry.name, entry.is_symlink()))
            except OSError as error:
                children.append(Listed(prefix + entry.name, problem=error.strerror or str(error)))
    return sorted(children)


def open_file(path: str) -> BinaryIO:
    if is_remote(path):
        return cast(BinaryIO, io.BufferedReader(_RemoteFile(path), 1 << 16))
    return Path(path).open("rb")


@contextmanager
def remote_errors() -> Iterator[None]:
    """Each fsspec backend has its own errors for a missing package, a refused login or a dropped connection."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        raise OSError(str(error) or type(error).__name__) from error


def remote_system(url: str) -> tuple[Any, str]:
    from fsspec import url_to_fs

    system, inner = url_to_fs(url)
    return system, inner


def _from_info(path: str, info: dict[str, Any]) -> Listed:
    if info["type"] == "directory":
        return Listed(path, is_folder=True)
    stamp = next((str(info[field]) for field in _STAMP_FIELDS if info.get(field)), "")
    return Listed(path, False, info.get("size") or 0, stamp)


class _RemoteFile(io.RawIOBase):
    _file: Any = None

    def __init__(self, url: str) -> None:
        with remote_errors():
            system, inner = remote_system(url)
            self._file = system.open(inner, "rb")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with remote_errors():
            self._file.seek(offset, whence)
            return int(self._file.tell())

    def readinto(self, buffer: Any) -> int:
        with remote_errors():
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        super().close()


class Window(io.RawIOBase):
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
