"""The files beside a picture that hold its words: `.txt`, `.json`, XMP sidecars and a folder's `metadata.csv`."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from tagweave.errors import InputError, ItemError
from tagweave.sources import limits, storage
from tagweave.sources.metadata.words import caption_of, packet_words
from tagweave.sources.pieces import Beside, Piece, SourceEntry
from tagweave.sources.suffixes import STILL_NAME, VIDEO_NAME
from tagweave.spreadsheets import reading

_TABLES = "metadata.csv", "metadata.jsonl"
_NOTES = ".xmp", ".txt", ".json", ".caption", *_TABLES
_MEDIA_NAME = re.compile(rf"{STILL_NAME.pattern}|{VIDEO_NAME.pattern}|\.mp\Z", re.IGNORECASE)  # A Pixel's is `a.MP`.
_PHONES_PHOTO = re.compile(r"(.*?)(?:\.mp)?\.(?:heic|jpe?g)", re.DOTALL)
_JSON_KEYS = "caption", "description", "text", "alt"  # Google Takeout's `title` is the file's name.
_TAKEOUT = ".supplemental-metadata"
_TAKEOUT_LENGTH = 46  # It cuts a longer name before `.json`.
_NUMBERED = re.compile(r"(.*?)(?:-edited)?(\(\d+\))?(\.[^.]*)")
# Lines of a class and its coordinates.
_YOLO = re.compile(r"[\d\s.eE+-]*")


class Companions:
    """Lists each folder once, so it is for one pass over a source."""

    def __init__(self) -> None:
        self._names: dict[str, tuple[dict[str, str], set[str]]] = {}
        self._tables: dict[str, dict[str, str]] = {}

    def with_words(self, piece: Piece) -> Piece:
        files = (entry for entry in piece.entries if entry.kind in ("file", "listed"))
        found = ((entry.path, self._beside(entry)) for entry in files if _MEDIA_NAME.search(entry.path))
        return replace(piece, beside={path: beside for path, beside in found if any(beside)})

    def _beside(self, entry: SourceEntry) -> Beside:
        folder, _, name = entry.path.rpartition("/")
        notes, stills = self._listed(folder)
        found = dict.fromkeys(notes[own] for own in map(str.lower, _names_for(name)) if own in notes) if notes else {}
        words = [*(text for file in found for text in _words_in(f"{folder}/{file}")), *self._in_tables(entry)]
        has_still = not STILL_NAME.search(name) and name.lower().rpartition(".")[0] in stills
        return Beside(caption_of(words) if words else None, has_still)

    def _listed(self, folder: str) -> tuple[dict[str, str], set[str]]:
        """The files that may hold words, by their lower case, and the stems of the photos."""
        if folder not in self._names:
            names = {name.lower(): name for name in storage.names_in(folder)}
            stills = {found[1] for name in names if (found := _PHONES_PHOTO.fullmatch(name))}
            self._names[folder] = {key: name for key, name in names.items() if key.endswith(_NOTES)}, stills
        return self._names[folder]

    def _in_tables(self, entry: SourceEntry) -> Iterator[str | None]:
        """Hugging Face's image folders have one in the picture's folder, or in any above it."""
        folder = entry.path.rpartition("/")[0]
        while len(folder) >= len(entry.root.rstrip("/")) and folder:
            for name in filter(None, map(self._listed(folder)[0].get, _TABLES)):
                if (path := f"{folder}/{name}") not in self._tables:
                    self._tables[path] = _captions_by_file(path)
                yield self._tables[path].get(entry.path[len(folder) + 1 :])
            folder = folder.rpartition("/")[0]


def _names_for(name: str) -> Iterator[str]:
    stem = name.rpartition(".")[0] or name
    yield from (f"{start}.{suffix}" for suffix in ("xmp", "txt", "json") for start in (name, stem))
    yield f"{stem}.caption"
    if parts := _NUMBERED.fullmatch(name):  # Takeout's `a(1).jpg` has `a.jpg(1).json`.
        original, number = parts[1] + parts[3], parts[2] or ""
        yield from (f"{start[:_TAKEOUT_LENGTH]}{number}.json" for start in (original, original + _TAKEOUT))


def _words_in(path: str) -> Iterable[str]:
    data, suffix = _read(path, limits.MIB), path.rpartition(".")[2].lower()
    with suppress(InputError, ValueError, RecursionError):
        if suffix == "xmp":
            return packet_words(data)
        if suffix != "json":
            return [] if _YOLO.fullmatch(text := reading.decoded(data)) else [text]
        if isinstance(fields := json.loads(data), dict):
            return [fields[key] for key in _JSON_KEYS if isinstance(fields.get(key), str)]
    return []


def _captions_by_file(path: str) -> dict[str, str]:
    from tagweave.sources.tables.listings import captions_in, named_columns
    from tagweave.spreadsheets.containers import read_table

    try:
        table = read_table(_read(path, reading.MAX_BYTES), PurePosixPath(path).suffix.lower())
    except InputError:
        return {}
    columns = named_columns(table)
    names = columns.get_column("file_name", default=table.cells[str(table.subject_index)]).fill_null("")
    return dict(
        zip(names.str.replace_all("\\", "/", literal=True).str.strip_prefix("./"), captions_in(columns), strict=True)
    )


def _read(path: str, limit: int) -> bytes:
    """Nothing, unless it is a plain file within the limit. A link could lead out of the source."""
    with suppress(OSError, ItemError):
        file = storage.describe(path)
        if not (file.problem or file.is_folder or file.size > limit or os.path.islink(path)):  # noqa: PTH114
            with storage.open_file(path) as opened:
                return opened.read(limit)
    return b""
