"""Turns a SOURCE argument into pieces of work. Light to import: `status` runs it to notice changed sources."""

import errno
import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any

from tagweave import logins
from tagweave.errors import InputError
from tagweave.sources import storage
from tagweave.sources.folders import walking
from tagweave.sources.folders.moves import NO_MOVE, Move
from tagweave.sources.pieces import Piece, SourceEntry, split_into_pieces
from tagweave.sources.printable import printable_name
from tagweave.sources.storage import FileInfo, remote
from tagweave.sources.suffixes import ARCHIVE_NAME, PAGE_NAME, PICTURE_NAME, TABLE_NAME, VIDEO_NAME

_NUMBER_RANGE = re.compile(r"\{(\d{1,9})\.\.(\d{1,9})\}")
_WILDCARD = re.compile(r"[*?[{]")
_KINDS = "a web archive, a zip file, a shard of images, a table of paths, an image, a video or a saved page"


def source_identity(source: str, base: str | Path | None = None) -> str:
    """The absolute form of a SOURCE, the same however it was typed, and without a login."""
    source = _without_file_scheme(source)
    if logins.is_url(source):
        source = logins.stored(source)
        return source if source.endswith("://") else source.rstrip("/")
    return PurePath(os.path.normpath(Path(base or "", _with_home(source)).absolute())).as_posix()


def is_relative(source: str) -> bool:
    return not logins.is_url(source := _without_file_scheme(source)) and not _with_home(source).is_absolute()


def exists(identity: str) -> bool:
    """Whether a local source is there, or its pattern matches anything. Far quicker than `discover`."""
    path = Path(identity)
    there = next((folder for folder in (path, *path.parents) if os.access(folder, os.F_OK)), None)
    if there is None or there == path:
        return there == path
    pattern = _NUMBER_RANGE.sub("*", path.relative_to(there).as_posix())
    return any(glob.iglob(pattern, root_dir=there, recursive=True))  # noqa: PTH207


def lies_in(path: Path, identity: str) -> bool:
    """Whether `path` is below a local source's folder, or below the folder in which its pattern begins."""
    folder = next((folder for folder in (Path(identity), *Path(identity).parents) if folder.exists()), None)
    is_local = not logins.is_url(identity) and exists(identity)
    return is_local and folder is not None and path.resolve().is_relative_to(folder.resolve())


def discover(source: str, base: str | Path | None = None, move: Move = NO_MOVE) -> list[Piece]:
    """The pieces of a file, folder, glob or fsspec URL. A relative source starts from `base`, if that is given.

    The pieces of a source that has made `move` are those that it had before it.
    """
    if not source:
        raise InputError("A source is empty. Name an archive, a folder or a glob.")
    source = logins.remember(source)
    path, address = source_identity(source, base), _address(source)
    try:
        found = _describe(path)
        if found is None and _WILDCARD.search(address):
            entries = list(_matches(source, path))
        elif found is None:
            raise InputError(f"{address}: no such file or folder.")
        elif found.is_folder:
            entries = list(walking.walk(path, address))
        else:
            listed = listed_pictures(found, address, base)
            entries = [_named_file(found, address)] if listed is None else [entry for entry in listed if entry]
    except OSError as error:
        raise InputError(f"{address}: cannot be read: {error.strerror or error}") from error
    if all(entry.kind == "folder" for entry in entries):
        raise InputError(f"{address}: found no archive, image or page there.")
    return list(split_into_pieces(entries, move))


def listed_pictures(file: FileInfo, address: str, base: str | Path | None) -> list[SourceEntry | None] | None:
    """Row by row, if the file is a local table of paths."""
    if file.problem or logins.is_url(file.path) or not TABLE_NAME.search(file.name):
        return None
    from tagweave.sources.tables.listings import read_listing

    return read_listing(file.path, address, base)


def _without_file_scheme(source: str) -> str:
    return source.removeprefix("file://")


def _with_home(source: str) -> Path:
    return Path(source).expanduser() if source == "~" or source.startswith("~/") else Path(source)


def _address(source: str) -> str:
    source = _without_file_scheme(source)
    if logins.is_url(source):
        return logins.shown(source_identity(source))
    return printable_name(_with_home(source).as_posix())


def _describe(path: str) -> FileInfo | None:
    try:
        return storage.describe(path)
    except OSError as error:
        is_pattern = error.errno == errno.EINVAL and _WILDCARD.search(path)  # No name on Windows has * or ?.
        if isinstance(error, FileNotFoundError | NotADirectoryError) or is_pattern:
            return None
        raise


def _named_file(file: FileInfo, address: str) -> SourceEntry:
    """A file that the user named must be a source. A broken picture is not an error: the scan lists it."""
    from tagweave.sources.formats import format_of_file

    if file.problem:
        raise InputError(f"{address}: {file.problem}.")
    root = file.path.rpartition("/")[0]
    if PICTURE_NAME.search(file.name) or VIDEO_NAME.search(file.name) or PAGE_NAME.search(file.name):
        return walking.file_entry(file, address, root)
    with storage.open_file(file.path) as opened:
        kind = format_of_file(opened)
    if kind == "page" and file.path.startswith(("http://", "https://")) and not ARCHIVE_NAME.search(file.name):
        raise InputError(
            f"{address}: is a web page or a folder's listing, and its images are other files. "
            f"Fetch them with `tagweave crawl`, or name them, as in '{address}/*.jpg'."
        )
    if kind in ("picture", "page") and ARCHIVE_NAME.search(file.name):
        raise InputError(f"{address}: is a {kind}, not an archive. Did its download fail?")
    if kind is None:
        raise InputError(f"{address}: {'is empty' if not file.size else f'is damaged, or is not {_KINDS}'}.")
    return SourceEntry(
        "file" if kind in ("picture", "page", "video") else "archive", file.path, address, root, file.size, file.stamp
    )


def _matches(source: str, path: str) -> Iterator[SourceEntry]:
    """What a pattern matches. Links may not lead out of the folder where its wildcards begin."""
    typed = _address(source)
    fixed = _fixed_folders(typed, path)
    prefix = "".join(part + "/" for part in typed.split("/")[:fixed])
    patterns = path.split("/")[len(path.split("/")) - (len(typed.split("/")) - fixed) :]
    root = path.removesuffix("/".join(patterns))
    walked: set[str] = set()
    paths = sorted({match.rstrip("/") for pattern in _ranges("/".join(patterns)) for match in _glob(root, pattern)})
    if not paths:
        raise InputError(f"{typed}: matches no file.")
    for relative in paths:
        parts = relative.split("/")
        above = [root + "/".join(parts[:depth]) for depth in range(1, len(parts))]
        if any(folder in walked or not walking.can_matter(FileInfo(folder, is_folder=True)) for folder in above):
            continue
        found = _describe(root + relative) or FileInfo(root + relative, problem="broken link")
        address = prefix + printable_name(relative)
        if not walking.can_matter(found):
            continue
        if found.problem or walking.leads_outside(found.path, root):
            reason = storage.UNREADABLE if found.problem else walking.OUTSIDE
            yield SourceEntry("skipped", found.path, address, root, reason=reason, detail=found.problem)
        elif found.is_folder:
            walked.add(found.path)
            yield from walking.walk(found.path, address)
        else:
            yield walking.file_entry(found, address, root.rstrip("/"))


def _fixed_folders(typed: str, path: str) -> int:
    """How many leading parts of the pattern are plain folders. One that exists is plain even with brackets in it."""
    parts = typed.split("/")
    for count, part in enumerate(parts[:-1]):
        if _WILDCARD.search(part) and _describe(path.rsplit("/", len(parts) - count - 1)[0]) is None:
            return count
    return len(parts) - 1


def _ranges(pattern: str) -> list[str]:
    """Expands WebDataset's `{000..099}`."""
    if not (match := _NUMBER_RANGE.search(pattern)):
        return [pattern]
    numbers = range(int(match[1]), int(match[2]) + 1)
    if len(numbers) > 1_000_000:
        raise InputError(f"{match[0]}: a range may hold at most 1,000,000 numbers.")
    return [f"{pattern[: match.start()]}{number:0{len(match[1])}}{pattern[match.end() :]}" for number in numbers]


def _glob(root: str, pattern: str) -> list[str]:
    if not logins.is_url(root):
        # Before Python 3.13, Path.glob's `**` matches no files.
        matches = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
        return [PurePath(match).as_posix() for match in matches]

    def search(system: Any, inner: str) -> list[str]:
        inner = inner.rstrip("/") + "/" if inner else ""
        return [match.removeprefix(inner) for match in system.glob(inner + pattern) if match.startswith(inner)]

    return remote.call(root, search)
