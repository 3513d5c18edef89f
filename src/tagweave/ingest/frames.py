"""DataFrames as sources and as labels. Each is kept in the workspace as a Parquet table, and then read like any."""

import hashlib
import io
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from tagweave.errors import InputError, ItemError
from tagweave.files import atomic
from tagweave.labels.files.data_sets import class_names, with_class_names
from tagweave.sources.pictures.loading import is_in_memory, picture_bytes
from tagweave.sources.tables.listings import caption_columns, captions_in, read_listing
from tagweave.spreadsheets import columns
from tagweave.workspace.store import Workspace

_PICTURES_A_GROUP = 64  # A thumbnail costs the reading of its group.


@dataclass(frozen=True)
class FrameSource:
    rows: pl.DataFrame  # The user's own.
    table: pl.DataFrame  # What tagweave needs of them.

    @classmethod
    def of(cls, frame: Any, vector_column: str | None) -> "FrameSource":
        rows = as_polars(frame)
        if rows.is_empty():
            raise InputError("The DataFrame has no rows.")
        if (pictures := _pictures_in(rows)) is None:
            kept = [column for column in _texts(rows) if _may_hold_paths(column) or caption_columns([column.name])]
            if not kept:
                raise InputError(
                    f"No column of the DataFrame holds pictures or their paths: {', '.join(rows.columns)}."
                )
        else:
            data, problems = _loaded(pictures)
            captions = pl.Series("caption", captions_in(pl.DataFrame(_texts(rows))) or [""] * rows.height)
            kept = [data.alias("image"), _addresses(rows, pictures, data), captions, problems]
        if vector_column in rows.columns:
            kept = [*(column for column in kept if column.name != vector_column), rows[vector_column]]
        return cls(rows, pl.DataFrame(kept))

    def store(self, workspace: Path) -> str:
        """Returns the SOURCE argument. It is relative, so that the frame's own paths follow a project that moves."""
        path = _stored(self.table, workspace, "pictures")
        with suppress(ValueError):  # It lies on another drive.
            return Path(os.path.relpath(path)).as_posix()
        return path.as_posix()

    def places(self, argument: str) -> pl.DataFrame:
        """Each row's address, and its hash where that is known."""
        if (listed := read_listing(Path(argument).absolute().as_posix(), argument, None)) is None:
            return pl.DataFrame({"image": self.table["key"], "sha256": _hashes(self.table["image"])})
        return pl.DataFrame({"image": [entry and entry.address for entry in listed]}, {"image": pl.String})


def store_labels(frame: Any, workspace: Path) -> Path:
    """A picture itself is named by its hash."""
    rows = as_polars(frame)
    if hasattr(type(frame), "features"):
        rows = with_class_names(rows, class_names(frame.features.to_dict()))
    if (pictures := _pictures_in(rows)) is not None:
        others = [column for column in rows if column.name not in (pictures.name, "image")]
        rows = pl.DataFrame([_hashes(_loaded(pictures)[0]).alias("image"), *others])
    return _stored(pl.DataFrame([column for column in rows if column.dtype != pl.Object]), workspace, "label")


def as_polars(frame: Any) -> pl.DataFrame:
    """From pandas, Polars, Arrow or Hugging Face's `datasets`."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        rows = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    elif hasattr(frame, "reset_index"):
        frame = frame.reset_index(drop=not any(frame.index.names))
        rows = pl.DataFrame([_from_pandas(column).alias(str(name)) for name, column in frame.items()])
    else:
        rows = frame.to_polars() if hasattr(frame, "to_polars") else pl.DataFrame(frame)
    return pl.DataFrame([_paths_as_text(column) for column in rows])


def _from_pandas(column: Any) -> pl.Series:
    try:
        return pl.Series(column)
    except (TypeError, ValueError):  # Arrow has no type for its objects.
        return pl.Series(column.where(column.notna(), None).to_list(), dtype=pl.Object)


def _paths_as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Object and all(cell is None or isinstance(cell, str | os.PathLike) for cell in column):
        return pl.Series(column.name, [cell and os.fspath(cell) for cell in column], pl.String)
    return column


def _texts(rows: pl.DataFrame) -> list[pl.Series]:
    return [column.cast(pl.String) for column in rows if column.dtype in (pl.String, pl.Categorical)]


def _may_hold_paths(column: pl.Series) -> bool:
    cells = column.drop_nulls().head(100)
    return columns.subject_column([column.name]) is not None or any(map(os.path.isfile, cells))


def _pictures_in(rows: pl.DataFrame) -> pl.Series | None:
    """The column that holds the pictures themselves, if one does."""
    candidates = [column for column in rows if column.dtype in (pl.Binary, pl.Object, pl.Struct)]
    candidates.sort(key=lambda column: columns.subject_column([column.name]) is None)
    return next((column for column in candidates if any(map(is_in_memory, column.drop_nulls().head(100)))), None)


def _loaded(pictures: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each row's bytes, and why there are none, as img2dataset's shards say it."""
    results = [picture_bytes(cell) for cell in pictures]
    data = pl.Series([each if isinstance(each, bytes) else None for each in results], dtype=pl.Binary)
    return data, pl.Series("error_message", [str(r) if isinstance(r, ItemError) else None for r in results], pl.String)


def _addresses(rows: pl.DataFrame, pictures: pl.Series, data: pl.Series) -> pl.Series:
    """The frame's own names for its pictures, or else the start of each one's hash."""
    names = [column for column in rows if column.dtype == pl.String or column.dtype.is_integer()]
    if pictures.dtype == pl.Struct and "path" in pictures.struct.fields:
        names.append(pictures.struct["path"])
    found = columns.subject_column([column.name for column in names])
    own = names[found[1]].cast(pl.String).replace("", None) if found and found[0] == "image" else None
    by_row = pl.format("row {}", pl.int_range(len(data)))
    return pl.select(key=pl.coalesce(own, _hashes(data).str.head(16), by_row)).to_series()


def _hashes(data: pl.Series) -> pl.Series:
    return pl.Series([hashlib.sha256(cell).hexdigest() if cell else None for cell in data], dtype=pl.String)


def _stored(table: pl.DataFrame, workspace: Path, name: str) -> Path:
    """Named after its content, so that the same frame is the same file."""
    rows_a_group = _PICTURES_A_GROUP if pl.Binary in table.dtypes else None
    table.rechunk().write_parquet(content := io.BytesIO(), compression="lz4", row_group_size=rows_a_group)
    path = Workspace(workspace, create=True).path / "tables" / hashlib.sha256(content.getbuffer()).hexdigest()[:16]
    if not (path := path / f"{name}.parquet").exists():
        with atomic(path) as partial:
            partial.write_bytes(content.getbuffer())
    return path
