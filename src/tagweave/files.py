"""Files and folders that appear whole or not at all, and the cache folder."""

import errno
import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tagweave import logins
from tagweave.errors import InputError, TagweaveError

PARTIAL_PREFIX = ".partial-"
_BYTES_OF_A_FULL_DISK = 1 << 16


def local_path(name: str | os.PathLike[str]) -> Path:
    """`Path` would make a folder name of a URL, with its login, which messages and the disk would then show."""
    if logins.split(text := os.fspath(name))[0]:
        raise InputError(f"{logins.shown(text)} is a URL, and only a source can be one. Give a path on this machine.")
    return Path(name)


def cache_folder() -> Path:
    """Where converted encoders and shared vectors live. Anything in it can be made again."""
    from platformdirs import user_cache_path

    return private_folder(Path(os.environ.get("TAGWEAVE_CACHE") or user_cache_path("tagweave")))


def private_folder(folder: Path) -> Path:
    """Make `folder` its owner's alone, as far as we may. In one that is everybody's, such as /tmp, make our own."""
    with suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        mode = folder.stat().st_mode
        if mode & stat.S_ISVTX and mode & stat.S_IWOTH:
            return private_folder(folder / f"tagweave-{os.getuid()}")
        if mode & 0o077:
            folder.chmod(mode & 0o700)
    return folder


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a free path beside `target`. The file or folder made there becomes `target` if the block succeeds.

    A file replaces an existing one and keeps its permissions. A folder needs `target` to be absent or empty.
    """
    partial = target.with_name(f"{PARTIAL_PREFIX}{secrets.token_hex(6)}{target.suffix}")
    try:
        with _noticing_a_full_disk(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            yield partial
            for path in [*partial.rglob("*"), partial]:
                _sync(path)
            if target.is_file():
                shutil.copymode(target, partial)
            partial.replace(target)
            _sync(target.parent)
    finally:
        delete(partial)


@contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    """Yield a folder for large passing files: in `parent`, or if that is read-only, in the system's place for them."""
    try:
        parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=PARTIAL_PREFIX, dir=parent))
    except OSError:
        folder = Path(tempfile.mkdtemp(prefix="tagweave-"))
    try:
        with _noticing_a_full_disk(folder):
            yield folder
    finally:
        delete(folder)


@contextmanager
def _noticing_a_full_disk(target: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # Each library reports a full disk in its own way, some only as a short write.
        if os.strerror(errno.ENOSPC) in str(error) or _is_full(target.parent):
            raise disk_full(target) from error
        raise


def check_free_folder(folder: Path) -> None:
    if any(not child.name.startswith(PARTIAL_PREFIX) and child.name != ".DS_Store" for child in folder.glob("*")):
        raise InputError(f"{folder} holds other files, which are left alone. Choose a new or empty folder.")


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files move into the new or empty `folder` if the block succeeds.

    Unlike `atomic`, this keeps a folder that exists, with its permissions.
    """
    partial, is_new = folder / f"{PARTIAL_PREFIX}files", not folder.exists()
    try:
        delete(partial)  # Left by a kill.
        partial.mkdir(parents=True)
        yield partial
        check_free_folder(folder)
        for child in list(partial.iterdir()):
            child.rename(folder / child.name)
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise disk_full(folder) from error
        raise
    finally:
        delete(partial)
        if is_new:
            with suppress(OSError):  # It holds the result.
                folder.rmdir()


def disk_full(path: Path) -> TagweaveError:
    return TagweaveError(f"Cannot write {path}: the disk is full. Make room, then run the same command again.")


def delete(path: Path) -> None:
    """Remove a file or a folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def discard(path: Path) -> None:
    """Like `delete`, but renames first, so that a kill cannot leave half a folder under its real name."""
    with suppress(FileNotFoundError):
        delete(path.rename(path.with_name(f"{PARTIAL_PREFIX}{secrets.token_hex(6)}")))


def discard_all_but(folder: Path, used: Collection[str | None]) -> None:
    for path in [path for path in folder.glob("*") if path.name not in used]:
        discard(path)


def _is_full(folder: Path) -> bool:
    return folder.is_dir() and shutil.disk_usage(folder).free < _BYTES_OF_A_FULL_DISK


def _sync(path: Path) -> None:
    on_windows = os.name == "nt"
    if on_windows and path.is_dir():  # Windows cannot open a folder, and syncs only writable files.
        return
    descriptor = os.open(path, os.O_RDWR if on_windows else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
