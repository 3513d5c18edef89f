"""What to export and how, checked before any long work."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tagweave.errors import InputError
from tagweave.files import check_free_folder, local_path
from tagweave.outputs.selection import Selection
from tagweave.outputs.tables import TABLE_FORMATS, is_stream

PICTURE_FORMATS = "files", "webdataset", "gallery"
FORMATS = *TABLE_FORMATS, "xmp", *PICTURE_FORMATS, "cdxj"
_BY_SUFFIX = {
    ".csv": "csv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".html": "gallery",
    ".htm": "gallery",
    ".tar": "webdataset",
    ".cdxj": "cdxj",
}
_OF_IMAGES, _OF_GROUPS = ("image", "capture"), ("page", "host", "year")


@dataclass(frozen=True)
class Export:
    output: Path | None  # None is the standard output.
    format: str
    per: str = "image"
    selection: Selection = field(default_factory=Selection)
    vectors: bool = False
    short_sidecar_names: bool = False

    @classmethod
    def checked(
        cls,
        output: str | os.PathLike[str] | None = None,
        format: str | None = None,
        per: str = "image",
        rank: str | None = None,
        vectors: bool = False,
        short_sidecar_names: bool = False,
        tagged: str | Sequence[str] = (),
        where: str | None = None,
        top: int | None = None,
        unique: bool = False,
        changed: bool = False,
    ) -> "Export":
        path = None if output is None or output == "-" else local_path(output)
        format = _format(path, format)
        if per not in (*_OF_IMAGES, *_OF_GROUPS):
            raise InputError(f"Rows are per image, capture, page, host or year, not per {per!r}.")
        per = "capture" if (format, per) == ("cdxj", "image") else per
        if format not in TABLE_FORMATS and per != ("capture" if format == "cdxj" else "image"):
            raise InputError(f"--format {format} does not go with --per {per}.")
        if per in _OF_GROUPS and (vectors or unique or changed):
            raise InputError(f"--vectors, --unique and --changed are about images, so they do not go with --per {per}.")
        if format == "xmp" and (vectors or rank):
            raise InputError("XMP sidecars hold tags alone, so they do not go with --vectors or --rank.")
        if vectors and format not in (*TABLE_FORMATS, "webdataset"):
            raise InputError(f"--format {format} has no place for --vectors.")
        selection = Selection.checked(tagged, where, top, unique, rank)
        selection = replace(selection, changed=changed, each_once=format in PICTURE_FORMATS)
        return cls(
            path, "csv" if vectors and format == "text" else format, per, selection, vectors, short_sidecar_names
        )

    @classmethod
    def in_memory(cls, **options: Any) -> "Export":
        """For a table that is returned, and not written."""
        return cls.checked(None, "parquet", **options)

    @property
    def needs_labels(self) -> bool:
        """Whether there is no point in it without tags."""
        if self.format == "xmp" or self.per in ("page", "host"):
            return True
        return self.format in TABLE_FORMATS and self == Export(self.output, self.format)

    @property
    def is_record(self) -> bool:
        """Whether it keeps every image's tags, or every change, so that later changes are measured from it."""
        is_partial = replace(self.selection, changed=False).drops_rows or self.selection.rank is not None
        return self.output is not None and not is_stream(self.output) and self.per in _OF_IMAGES and not is_partial

    @property
    def is_one_shard(self) -> bool:
        return self.output is not None and _is_one_shard(self.output, self.format)


def _format(output: Path | None, asked: str | None) -> str:
    """The format to write, after checking that `output` can take it."""
    if asked not in (None, *FORMATS):
        raise InputError(f"Unknown format {asked!r}. Choose from {', '.join(FORMATS)}.")
    if asked == "xmp":
        if output is None or output.is_file():
            raise InputError("XMP sidecars need a folder: give it with -o.")
        return asked
    if output is None or is_stream(output):
        if asked in PICTURE_FORMATS:
            raise InputError(
                f"--format {asked} needs {'a file' if asked == 'gallery' else 'a folder'}: give it with -o."
            )
        return asked or ("text" if output is None and sys.stdout.isatty() else "csv")
    found = asked or _BY_SUFFIX.get(output.suffix.lower())
    is_folder = found in ("files", "webdataset") and not _is_one_shard(output, found)
    place = output.absolute() if is_folder else output.absolute().parent
    folder = next(parent for parent in (place, *place.parents) if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {output}: {folder} is not a folder that you may write to.")
    if is_folder:
        check_free_folder(output)
    elif output.is_dir():
        raise InputError(f"{output} is a folder. Name a file, or add --format xmp, files or webdataset to write there.")
    elif found == "webdataset" and output.exists():
        raise InputError(f"{output} exists. Choose another name for the output.")
    if found is None:
        raise InputError(
            f"{output}: cannot tell the format. End the name in .csv, .parquet or .jsonl, or give --format."
        )
    return found


def _is_one_shard(output: Path, format: str | None) -> bool:
    return format == "webdataset" and output.suffix.lower() == ".tar"
