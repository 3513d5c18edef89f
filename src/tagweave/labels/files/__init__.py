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
    from tagweave.labels.files import coco, delimited, json_records, keywords, reading, shapes, voc

    suffix = path.suffix.lower()
    if path.is_dir():
        annotations = voc.annotation_files(path)
        return voc.read(annotations, partial) if annotations else keywords.read(path, partial)
    if suffix == ".xml":
        return voc.read([path], partial)
    if suffix == ".xmp":
        return keywords.read(path, partial)
    data = reading.read_bytes(path, coco.MAX_BYTES if suffix == ".json" else reading.MAX_BYTES)
    if data.startswith(b"PAR1"):
        from tagweave.labels.files.parquet import from_parquet

        table = from_parquet(data)
    elif data.startswith(b"PK\x03\x04"):
        from tagweave.labels.files.xlsx import from_xlsx

        table = from_xlsx(data)
    elif data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("it is an old or password-protected Excel file; save it as .xlsx or as CSV UTF-8")
    elif suffix in (".json", ".jsonl", ".ndjson"):
        documents = json_records.json_documents(coco.without_outlines(reading.decoded(data)))
        if len(documents) == 1 and coco.is_coco(documents[0][1]):
            return coco.read(documents[0][1], partial)
        table = json_records.from_json(documents)
    else:
        table = delimited.from_delimited(reading.decoded(data))
    return shapes.read(table, partial, default_label=path.stem)
