"""Data sets in the usual layouts: Parquet shards, `metadata.csv`, or a folder for each class."""

import hashlib
import io
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from tagweave.errors import InputError, ItemError
from tagweave.labels.files import shapes
from tagweave.labels.files.label_file import SPLIT_NAME, LabelFile, assemble, from_rows, other_labels
from tagweave.sources.folders.walking import can_matter
from tagweave.sources.storage import FileInfo
from tagweave.spreadsheets import columns, reading
from tagweave.spreadsheets.containers import read_table

_SPLIT = re.compile(SPLIT_NAME, re.IGNORECASE)
_SHARD_NAME = re.compile(rf"\d+|(?:{_SPLIT.pattern})(?:-.*)?")
_DATE_OR_CAMERA = re.compile(r"(?:19|20)\d\d(?:\D.*|\d{4}.*)?|\d{3}[A-Z_0-9]{5}|DCIM")


def read_shard(path: Path, partial: bool, may_be_examples: bool) -> LabelFile | None:
    """None for a Parquet file that neither holds pictures nor names its classes."""
    from tagweave.sources.tables import parquet

    with path.open("rb") as file:
        try:
            table = parquet.open_table(file)
            pictures, classes = parquet.image_column(table), class_names(_features(table))
            if pictures is None and not classes:
                return None
            reading.check_table_size(table.metadata.num_rows, 1)
            kept = [
                f.name
                for f in table.schema_arrow
                if f.name != pictures and (f.name in classes or not pictures or _may_be_labels(f))
            ]
            frame = parquet.read_frame(table, kept)
            if pictures:
                rows = (
                    row for group in range(table.num_row_groups) for row in parquet.read_rows(table, pictures, group)
                )
                names = [hashlib.sha256(row.data).hexdigest() if row.data else row.address for row in rows]
                frame = pl.DataFrame([pl.Series("image", names, pl.String), *frame.drop("image", strict=False)])
            with_class_names(frame, classes).write_parquet(plain := io.BytesIO())
        except (ItemError, *parquet.ARROW_ERRORS) as error:
            raise InputError(f"it is not a readable Parquet file: {error}") from None
    return shapes.read(read_table(plain.getvalue(), ".parquet"), partial, path.stem, may_be_examples)


def class_names(features: dict[str, Any]) -> dict[str, list[str]]:
    """By column, from Hugging Face's description of the columns."""
    inner = {name: kind[0] if isinstance(kind, list) and kind else kind for name, kind in features.items()}
    inner = {name: kind.get("feature", kind) for name, kind in inner.items() if isinstance(kind, dict)}
    named = {name: kind.get("names") for name, kind in inner.items() if isinstance(kind, dict)}
    return {name: list(map(str, names)) for name, names in named.items() if isinstance(names, list)}


def with_class_names(frame: pl.DataFrame, classes: dict[str, list[str]]) -> pl.DataFrame:
    """Each column of class numbers as one of labels. A row with -1 has not been labelled, and goes."""
    for place, (name, names) in enumerate(pair for pair in classes.items() if pair[0] in frame):
        spelt = {"old": range(len(names)), "new": names, "default": None, "return_dtype": pl.String}
        if frame[name].dtype.is_nested():
            frame = frame.with_columns(pl.col(name).list.eval(pl.element().replace_strict(**spelt)))  # type: ignore[arg-type]
        elif frame[name].dtype.is_integer():
            frame = frame.filter(pl.col(name) >= 0).with_columns(pl.col(name).replace_strict(**spelt))  # type: ignore[arg-type]
        frame = frame.rename({name: f"labels {place + 1}"})
    return frame


def tables_in(folder: Path) -> list[Path]:
    named = sorted(file for name in ("metadata.csv", "metadata.jsonl") for file in folder.rglob(name))
    shards = (file for depth in ("", "*/") for file in folder.glob(f"{depth}*.parquet"))
    named = [file for file in named if not _is_export(file)]
    return named or sorted(file for file in shards if _SHARD_NAME.fullmatch(file.stem))


def _is_export(table: Path) -> bool:
    """Its tags are the model's, and no verdicts."""
    with table.open("rb") as file:
        return file.read(64).startswith(b"file_name,address,sha256,")


def joined(files: dict[Path, LabelFile]) -> LabelFile:
    """The tables of one data set. A name that is a file beside its table means that file."""

    def placed(path: Path, names: pl.Series) -> pl.Series:
        beside = {name: file for name in names.unique() if os.path.isfile(file := f"{path.absolute().parent}/{name}")}  # noqa: PTH113
        return names.replace(beside) if beside else names

    verdicts = pl.concat(
        file.verdicts.with_columns(placed(path, file.verdicts["name"])) for path, file in files.items()
    )
    first = next(iter(files.values()))
    declared = (label for file in files.values() for label in file.labels)
    return assemble(first.subject, verdicts, all(file.complete for file in files.values()), first.reading, declared)


def read_class_folders(folder: Path, partial: bool) -> LabelFile | None:
    """None unless every picture lies in one of several folders, perhaps under a split's, that are not dates."""
    pictures = sorted(_pictures(folder))
    levels = [picture.relative_to(folder).parts[:-1] for picture in pictures]
    levels = [parts[1:] if parts and _SPLIT.fullmatch(parts[0]) else parts for parts in levels]
    classes = {parts[0] for parts in levels if parts}
    if len(classes) < 2 or any(map(_DATE_OR_CAMERA.fullmatch, classes)) or 2 * levels.count(()) > len(levels):
        return None
    rows = [
        (str(file.absolute()), parts[0], True, row)
        for row, (file, parts) in enumerate(zip(pictures, levels, strict=True), 1)
        if parts
    ]
    return from_rows(rows, partial, f"Read as one folder for each label; {other_labels(partial)}.")


def _pictures(folder: Path) -> Iterator[Path]:
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if can_matter(FileInfo(f"{parent}/{name}", is_folder=True))]
        yield from (Path(parent, name) for name in names if columns.looks_like_image(name) and name[0] != ".")


def _features(table: Any) -> dict[str, Any]:
    try:
        return dict(json.loads(table.schema_arrow.metadata[b"huggingface"])["info"]["features"])
    except (KeyError, TypeError, ValueError, RecursionError):
        return {}


def _may_be_labels(field: Any) -> bool:
    """Beside pictures, their addresses and sizes are no labels."""
    is_plain = not (columns.subject_column([field.name]) or columns.holds_remarks(field.name))
    return columns.holds_labels(field.name) or (is_plain and "binary" not in str(field.type))
