"""Tags as XMP sidecars, merged into those that exist. The images themselves are never written to."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from tagweave.errors import InputError, ItemError
from tagweave.files import atomic
from tagweave.progress import task
from tagweave.sources.xmp import Packet

_MAX_PART_BYTES = 120
_MAX_PARTS = 12
_LISTED_FAILURES = 20
_RAW_SUFFIXES = {".arw", ".cr2", ".dng", ".nef", ".nrw", ".pef", ".srw"}
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"\\|?*]|^\.|[. ]$')
_WINDOWS_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)\s*(?:\.|$)", re.IGNORECASE)


@dataclass
class SidecarSummary:
    created: int = 0
    merged: int = 0
    unchanged: int = 0  # Images with no tag and no sidecar too.
    failed: list[str] = field(default_factory=list)  # One line for each file that was left as it was, with the cause.

    def __str__(self) -> str:
        lines = [
            f"XMP sidecars: {self.created:,} new, {self.merged:,} updated, {self.unchanged:,} with nothing to change."
        ]
        if self.failed:
            lines += [f"Left {len(self.failed):,} as they were:", *self.failed[:_LISTED_FAILURES]]
        return "\n  ".join(lines)


@dataclass(frozen=True)
class _Image:
    address: str
    file: Path | None
    tags: list[str]
    place: Path  # Where the image is, or would be, under the output folder.


def write_sidecars(
    rows: pl.DataFrame,
    labels: list[str],
    folder: Path,
    short_names: bool = False,
    former: Mapping[str, str | None] = {},
) -> SidecarSummary:
    """Write `a.jpg.xmp` for each row (address, path, tags), or with `short_names` the `a.xmp` that Lightroom reads.

    A sidecar lies beside its photo if that is under `folder`, and otherwise at the image's address below `folder`.
    Tags written earlier for any of `labels`, or under a `former` name, are replaced.
    All else in an existing sidecar is kept.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: XMP sidecars need a folder, and this is a file")
    folder.mkdir(parents=True, exist_ok=True)
    folder = folder.resolve()
    images = list(_placed(rows, folder))
    owners = _short_name_owners([image.place for image in images])
    summary = SidecarSummary()
    with task("Writing sidecars", len(images), "images") as advance:
        for image in images:
            for sidecar in _sidecars(image.place, image.place in owners, short_names):
                try:
                    _write(image, sidecar, [*labels, *former], folder, summary)
                except (ItemError, PermissionError, FileExistsError, NotADirectoryError, IsADirectoryError) as error:
                    summary.failed.append(f"{sidecar}: {getattr(error, 'strerror', None) or error}")
            advance(1)
    return summary


def _placed(rows: pl.DataFrame, folder: Path) -> Iterator[_Image]:
    elsewhere = []
    taken: set[str] = set()
    beside: set[Path] = set()
    for address, path, tags in rows.select("address", "path", "tags").iter_rows():
        file = Path(path).parent.resolve() / Path(path).name if path else None
        if file is None or not file.is_relative_to(folder):
            elsewhere.append((address, file, tags or []))
        elif file not in beside:
            beside.add(file)
            taken.add(str(file).casefold())
            yield _Image(address, file, tags or [], file)
    for address, file, tags in elsewhere:
        place = folder.joinpath(*_safe_parts(address, is_url=file is None))
        # Addresses may differ only in case, a recrawled URL holds several images, and another photo may be there.
        first, attempt = place, 0
        while str(place).casefold() in taken or place.is_file():
            place, attempt = first.with_name(_marked(first.name, f"{address} {attempt}")), attempt + 1
        taken.add(str(place).casefold())
        yield _Image(address, file, tags, place)


def _safe_parts(address: str, is_url: bool) -> list[str]:
    """The address as names that are plain files or folders on every system, whatever a crawl put in it."""
    path, mark, query = _SCHEME.sub("", address, count=1).partition("?") if is_url else (address, "", "")
    parts = [part for part in path.split("/") if part not in ("", ".", "..")] or ["image"]
    parts[-1] += mark + query.replace("/", "?")
    if len(parts) > _MAX_PARTS:
        parts = [parts[0], _marked("path", path), parts[-1]]
    return [_safe_name(part) for part in parts]


def _safe_name(name: str) -> str:
    safe = _UNSAFE.sub("_", name)
    if safe == name and len(name.encode()) <= _MAX_PART_BYTES and not _WINDOWS_DEVICE.match(name):
        return name + "_" if name.lower().endswith(".xmp") else name  # A folder must not take a sidecar's name.
    return _marked(f"_{safe}" if _WINDOWS_DEVICE.match(safe) else safe, name)


def _marked(name: str, original: str) -> str:
    """`name` with a hash of `original` before its extension."""
    stem, extension = match.groups() if (match := re.fullmatch(r"(.+)(\.[A-Za-z0-9]{1,5})", name)) else (name, "")
    stem = stem.encode()[: _MAX_PART_BYTES - 20].decode(errors="ignore")
    return f"{stem}-{hashlib.sha256(original.encode()).hexdigest()[:10]}{extension}"


def _both_names(image: Path) -> tuple[Path, Path]:
    """digiKam's `a.jpg.xmp` and Lightroom's `a.xmp`, in capitals where that is how they exist."""
    long, short = (
        upper if not lower.exists() and (upper := lower.with_suffix(".XMP")).exists() else lower
        for lower in (image.with_name(image.name + ".xmp"), image.with_suffix(".xmp"))
    )
    return long, short


def _short_name_owners(places: list[Path]) -> set[Path]:
    """`a.jpg` and `a.png` cannot share `a.xmp`. Of a raw file and its JPEG, it is the raw file's, as in Lightroom."""
    by_stem = defaultdict(list)
    for place in places:
        by_stem[str(place.with_suffix("")).casefold()].append(place)
    rivals = ([place for place in same if place.suffix.lower() in _RAW_SUFFIXES] or same for same in by_stem.values())
    return {same[0] for same in rivals if len(same) == 1}


def _sidecars(place: Path, owns_short_name: bool, short_names: bool) -> list[Path]:
    """Those that exist, or a new one."""
    long, short = _both_names(place)
    if not owns_short_name or long == short:
        return [long]
    existing = [sidecar for sidecar in (long, short) if sidecar.exists() or (short_names and sidecar == short)]
    return existing or [long]


def _write(image: _Image, sidecar: Path, labels: list[str], folder: Path, summary: SidecarSummary) -> None:
    target = sidecar.resolve()
    if not target.is_relative_to(folder) or target.suffix.lower() != ".xmp":
        raise ItemError("a symbolic link leads to another kind of file, or out of the output folder")
    exists = target.exists()
    if not exists and not image.tags:
        summary.unchanged += 1
        return
    packet = Packet.from_sidecar(target) if exists else _nearest_packet(image.file)
    if image.file and not packet.has_keyword_fields:
        packet.copy_keywords(_embedded_packet(image.file))  # A sidecar's keywords hide the photo's own.
    if not packet.set_tags(image.tags, labels) and exists:
        summary.unchanged += 1
        return
    if image.file != image.place:
        packet.set_address(image.address)
    with atomic(target) as partial:
        partial.write_bytes(packet.to_bytes())
    summary.merged += exists
    summary.created += not exists


def _nearest_packet(file: Path | None) -> Packet:
    """A new sidecar starts as a copy of the one beside the photo, so that it can take that one's place."""
    sidecar = next((sidecar for sidecar in _both_names(file) if sidecar.is_file()), None) if file else None
    return Packet.from_sidecar(sidecar) if sidecar else Packet()


def _embedded_packet(file: Path) -> Packet:
    try:
        return Packet.from_image(file)
    except (ItemError, OSError):
        return Packet()
