"""Where an image is, or would be, under an output folder."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

_MAX_PART_BYTES = 120
_MAX_PARTS = 12
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"\\|?*]|^\.|[. ]$')
_WINDOWS_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)\s*(?:\.|$)", re.IGNORECASE)


class Place(NamedTuple):
    row: int
    address: str
    file: Path | None
    place: Path


def placed(images: Iterable[tuple[str, str | None]], folder: Path) -> Iterator[Place]:
    """`images` are addresses with their local paths. A file under `folder` is its own place, and comes once."""
    elsewhere = []
    taken: set[str] = set()
    beside: set[Path] = set()
    for row, (address, path) in enumerate(images):
        file = Path(path).parent.resolve() / Path(path).name if path else None
        if file is None or not file.is_relative_to(folder):
            elsewhere.append((row, address, file))
        elif file not in beside:
            beside.add(file)
            taken.add(str(file).casefold())
            yield Place(row, address, file, file)
    for row, address, file in elsewhere:
        place = folder.joinpath(*_safe_parts(address, is_url=file is None))
        # Addresses may differ only in case, a recrawled URL holds several images, and another photo may be there.
        first, attempt = place, 0
        while str(place).casefold() in taken or place.is_file():
            place, attempt = first.with_name(marked(first.name, f"{address} {attempt}")), attempt + 1
        taken.add(str(place).casefold())
        yield Place(row, address, file, place)


def _safe_parts(address: str, is_url: bool) -> list[str]:
    """The address as names that are plain files or folders on every system, whatever a crawl put in it."""
    path, mark, query = _SCHEME.sub("", address, count=1).partition("?") if is_url else (address, "", "")
    parts = [part for part in path.split("/") if part not in ("", ".", "..")] or ["image"]
    parts[-1] += mark + query.replace("/", "?")
    if len(parts) > _MAX_PARTS:
        parts = [parts[0], marked("path", path), parts[-1]]
    return [safe_name(part) for part in parts]


def safe_name(name: str) -> str:
    safe = _UNSAFE.sub("_", name)
    if safe == name and len(name.encode()) <= _MAX_PART_BYTES and not _WINDOWS_DEVICE.match(name):
        return name + "_" if name.lower().endswith(".xmp") else name  # A folder must not take a sidecar's name.
    return marked(f"_{safe}" if _WINDOWS_DEVICE.match(safe) else safe, name)


def marked(name: str, original: str) -> str:
    """`name` with a hash of `original` before its extension."""
    stem, extension = match.groups() if (match := re.fullmatch(r"(.+)(\.[A-Za-z0-9]{1,5})", name)) else (name, "")
    stem = stem.encode()[: _MAX_PART_BYTES - 20].decode(errors="ignore")
    return f"{stem}-{hashlib.sha256(original.encode()).hexdigest()[:10]}{extension}"
