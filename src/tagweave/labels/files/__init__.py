"""Label files of every kind, read into one table of verdicts."""

import os
from pathlib import Path

from tagweave.errors import InputError
from tagweave.labels.files.label_file import LabelFile

__all__ = ["LabelFile", "read_labels"]


def read_labels(path: str | Path, partial: bool = False) -> LabelFile:
    """Read a table, COCO JSON, or VOC XML or XMP keywords (one file or a folder).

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


def _read(path: Path, partial: bool) -> LabelFile:
    from tagweave.labels.files import coco, keywords, shapes, voc
    from tagweave.spreadsheets import json_records, reading
    from tagweave.spreadsheets.containers import JSON_SUFFIXES, is_packed, read_table

    suffix = path.suffix.lower()
    if path.is_dir():
        annotations = voc.annotation_files(path)
        return voc.read(annotations, partial) if annotations else keywords.read(path, partial)
    if suffix == ".xml":
        return voc.read([path], partial)
    if suffix == ".xmp":
        return keywords.read(path, partial)
    data = reading.read_bytes(path, coco.MAX_BYTES if suffix == ".json" else reading.MAX_BYTES)
    if suffix in JSON_SUFFIXES and not is_packed(data):
        documents = json_records.json_documents(coco.without_outlines(reading.decoded(data)))
        if len(documents) == 1 and coco.is_coco(documents[0][1]):
            return coco.read(documents[0][1], partial)
        return shapes.read(json_records.from_json(documents), partial, default_label=path.stem)
    return shapes.read(read_table(data, suffix), partial, default_label=path.stem)
