"""Tables that list pictures by their paths, perhaps with captions. Only a table that the user names is followed."""

import os
import posixpath
from pathlib import Path

import polars as pl

from tagweave import logins
from tagweave.errors import InputError, ItemError
from tagweave.sources import storage
from tagweave.sources.pieces import SourceEntry
from tagweave.sources.printable import tidy
from tagweave.sources.tables import CAPTION_CHARACTERS, parquet
from tagweave.spreadsheets import columns, reading
from tagweave.spreadsheets.containers import read_table
from tagweave.spreadsheets.parquet import is_text
from tagweave.spreadsheets.tables import Table

_CAPTIONS = "caption", "captions", "text", "txt", "alt", "alttext", "title", "description"
_ROWS_TRIED = 200


def read_listing(path: str, address: str, base: str | Path | None) -> list[SourceEntry | None] | None:
    """An entry for each row, or None for a shard, which holds the pictures themselves.

    Relative paths start from the table's folder, or from `base` if more are found there.
    """
    try:
        if (table := read_columns(path)) is None:
            return None
        starts = [(posixpath.dirname(path), posixpath.dirname(address)), (Path(base or "").absolute().as_posix(), "")]
        column, (folder, prefix) = _paths_in(table, starts)
    except InputError as error:
        raise InputError(f"{address}: {error}") from None
    rows = zip(table[column], captions_in(table), strict=True)
    return [_entry(cell, caption, folder, prefix) if cell else None for cell, caption in rows]


def read_columns(path: str, vectors: str | None = None) -> pl.DataFrame | None:
    """The table's text, and its column of `vectors`. None if it is a Parquet file and no list of paths."""
    with Path(path).open("rb") as file:
        if file.read(4) != b"PAR1" and not path.lower().endswith(".parquet"):
            return named_columns(read_table(reading.read_bytes(Path(path)), Path(path).suffix.lower()))
        try:
            if parquet.image_column(opened := parquet.open_table(file)) is not None:
                return None
        except ItemError:  # The scan lists it as damaged.
            return None
        reading.check_table_size(opened.metadata.num_rows, 1)
        try:
            wanted = [field.name for field in opened.schema_arrow if is_text(field.type) or field.name == vectors]
            return parquet.read_frame(opened, wanted).cast({pl.Categorical: pl.String})
        except parquet.ARROW_ERRORS as error:
            raise InputError(f"it is not a readable Parquet file: {error}") from None


def named_columns(table: Table) -> pl.DataFrame:
    """Of two columns of one name, the first."""
    return pl.DataFrame({name: table.cells[str(table.header.index(name))] for name in table.header})


def caption_columns(names: list[str]) -> list[str]:
    return [name for name in names if columns.plain(name) in _CAPTIONS]


def captions_in(table: pl.DataFrame) -> list[str]:
    if not (names := caption_columns(table.select(pl.selectors.string()).columns)):
        return [""] * table.height
    joined = table.select(pl.concat_str([table[name] for name in names], separator=" ", ignore_nulls=True))
    return [tidy(text, CAPTION_CHARACTERS) for text in joined.to_series()]


def _paths_in(table: pl.DataFrame, starts: list[tuple[str, str]]) -> tuple[str, tuple[str, str]]:
    """The column and the start that lead to most files. Of equals, the column with the likeliest name."""
    sample = table.select(pl.selectors.string()).gather_every(table.height // _ROWS_TRIED + 1)
    named = columns.subject_column(sample.columns)
    order = sorted(sample.columns, key=lambda name: not named or name != sample.columns[named[1]])

    def found(choice: tuple[str, tuple[str, str]]) -> int:
        return sum(_entry(cell, "", *choice[1]).kind == "listed" for cell in sample[choice[0]] if cell)

    if (best := max(((name, start) for name in order for start in starts), key=found, default=None)) and found(best):
        return best
    cell = next((cell for name in order for cell in sample[name] if cell), None)
    if cell and logins.is_url(cell):
        raise InputError("it lists URLs, which tagweave does not fetch. Download them first, with img2dataset for one.")
    example = f" Its first row has {cell[:200]!r}." if cell else ""
    raise InputError(f"no column holds image bytes, or paths of files that exist.{example}")


def _entry(cell: str, caption: str, folder: str, prefix: str) -> SourceEntry:
    typed = cell.strip().removeprefix("file://")
    if logins.is_url(typed):
        return SourceEntry("skipped", "", logins.shown(typed), folder, reason="not a file", detail="it is a URL")
    typed = os.path.expanduser(typed.replace("\\", "/"))  # noqa: PTH111 (a Path would cost more than the file's status)
    is_absolute = os.path.isabs(typed)  # noqa: PTH117
    path, address = (posixpath.normpath(typed if is_absolute else posixpath.join(at, typed)) for at in (folder, prefix))
    try:
        file = storage.describe(path)
        problem = "it is a folder" if file.is_folder else file.problem
    except (OSError, ValueError) as error:
        problem = getattr(error, "strerror", None) or str(error)
    if problem:
        return SourceEntry("skipped", path, address, folder, reason=storage.UNREADABLE, detail=problem)
    return SourceEntry("listed", path, address, posixpath.dirname(path), file.size, file.stamp, detail=caption)
