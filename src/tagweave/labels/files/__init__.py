"""Label files of every kind, read into one table of verdicts."""

import os
from pathlib import Path

from tagweave.errors import InputError
from tagweave.labels.files.label_file import LabelFile

__all__ = ["LabelFile", "read_labels"]


def read_labels(path: str | Path, partial: bool = False) -> LabelFile:
    """Read a table, another tool's annotations, or XMP keywords (one file or a folder).

    With `partial`, a label that the file does not give an image is unknown and not "no".
    """
    path = Path(path)
    try:
        file = _read(path, partial)
        if not file.labels:
            raise InputError("it holds no labels")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{os.fsdecode(error.filename or path)}: {error.strerror or error}") from None
    except MemoryError:
        raise InputError(f"{path}: it does not fit in memory; split it into smaller files") from None
    return file


def _read(path: Path, partial: bool, may_be_examples: bool = True) -> LabelFile:
    from tagweave.labels.files import annotation_tools, coco, data_sets, keywords, shapes, voc
    from tagweave.spreadsheets import json_records, reading
    from tagweave.spreadsheets.columns import looks_like_image
    from tagweave.spreadsheets.containers import JSON_SUFFIXES, is_packed, read_table

    suffix = path.suffix.lower()
    if path.is_dir():
        return _read_folder(path, partial)
    if suffix == ".xml":
        return voc.read([path], partial)
    if suffix == ".xmp" or looks_like_image(path.name):
        return keywords.read(path, partial)
    if suffix in (".yaml", ".yml"):
        from tagweave.labels.files import yolo

        if annotations := yolo.read(path.parent, path, partial):
            return annotations
        raise InputError("there are no YOLO annotations below its folder")
    if suffix == ".parquet" and (shard := data_sets.read_shard(path, partial, may_be_examples)):
        return shard
    data = reading.read_bytes(path, coco.MAX_BYTES if suffix == ".json" else reading.MAX_BYTES)
    if suffix in JSON_SUFFIXES and not is_packed(data):
        documents = json_records.json_documents(coco.without_outlines(reading.decoded(data)))
        if len(documents) == 1 and coco.is_coco(documents[0][1]):
            return coco.read(documents[0][1], partial)
        if len(documents) == 1 and annotation_tools.is_label_studio(documents[0][1]):
            return annotation_tools.read_label_studio(documents[0][1], partial)
        return shapes.read(json_records.from_json(documents), partial, path.stem, may_be_examples)
    table = read_table(data if is_packed(data) else shapes.with_host_header(data), suffix)
    return shapes.read(table, partial, path.stem, may_be_examples)


def _read_folder(folder: Path, partial: bool) -> LabelFile:
    """The most deliberate kind of label that it holds."""
    from tagweave.labels.files import data_sets, keywords, shapes, voc, yolo

    if annotations := voc.annotation_files(folder):
        return voc.read(annotations, partial)
    if (classes := yolo.class_file(folder)) and (file := yolo.read(folder, classes, partial)):
        return file
    tables = {}
    for table in data_sets.tables_in(folder):
        try:
            tables[table] = _read(table, partial, may_be_examples=False)
        except shapes.NoLabelColumnError:
            continue  # It has only captions.
        except InputError as error:
            raise InputError(f"{table.relative_to(folder)}: {error}") from None
    if tables:
        return data_sets.joined(tables)
    try:
        return keywords.read(folder, partial)
    except InputError:
        if next(folder.rglob("*.[xX][mM][pP]"), None) or not (file := data_sets.read_class_folders(folder, partial)):
            raise
        return file
