"""Files and folders that appear whole or not at all, and the cache folder."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL_PREFIX = ".partial-"


def cache_folder() -> Path:
    """Where converted encoders and shared vectors live. Anything in it can be made again."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("TAGWEAVE_CACHE") or user_cache_path("tagweave"))


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a free path beside `target`. The file or folder made there becomes `target` if the block succeeds.

    A file replaces an existing one and keeps its permissions. A folder needs `target` to be absent or empty.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{PARTIAL_PREFIX}{secrets.token_hex(6)}{target.suffix}")
    try:
        yield partial
        for path in [*partial.rglob("*"), partial]:
            _sync(path)
        if target.is_file():
            shutil.copymode(target, partial)
        partial.replace(target)
        _sync(target.parent)
    finally:
        delete(partial)


def delete(path: Path) -> None:
    """Remove a file or a folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _sync(path: Path) -> None:
    on_windows = os.name == "nt"
    if on_windows and path.is_dir():  # Windows cannot open a folder, and syncs only writable files.
        return
    descriptor = os.open(path, os.O_RDWR if on_windows else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
