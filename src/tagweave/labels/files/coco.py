"""COCO's JSON: each annotation says that its image shows its category."""

import re
from typing import Any

from tagweave.errors import InputError
from tagweave.labels.files.label_file import LabelFile, Row, from_rows, listed, other_labels

MAX_BYTES = 512 * 2**20  # COCO's own training set takes 450 MB.
_OUTLINE = re.compile(r'"(?:segmentation|counts|keypoints)"\s*+:\s*+\[[][0-9,.eE+ \t\r\n-]*\]')


def without_outlines(text: str) -> str:
    """Outlines are most of a file, and would take gigabytes as Python numbers."""
    return _OUTLINE.sub('"": 0', text)


def is_coco(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("images"), list) and "annotations" in document


def read(document: dict[str, Any], partial: bool) -> LabelFile:
    categories = {_id(item, "id"): _text(item, "name") for item in _records(document, "categories")}
    shown: dict[str, dict[str, None]] = {_id(image, "id"): {} for image in _records(document, "images")}
    if len(shown) < len(document["images"]):
        raise InputError("two of its images have the same id")
    strays = 0
    for annotation in _records(document, "annotations"):
        labels = shown.get(_id(annotation, "image_id"))
        strays += labels is None
        # A panoptic annotation holds all of an image's segments.
        for segment in _records(annotation, "segments_info") if "segments_info" in annotation else [annotation]:
            if (category := _id(segment, "category_id")) not in categories:
                raise InputError(f"an annotation has category_id {category[:40]}, which is not in 'categories'")
            if labels is not None:
                labels[categories[category]] = None
    rows: list[Row] = []
    for number, (image, labels) in enumerate(zip(document["images"], shown.values(), strict=True), 1):
        name = _text(image, "file_name" if "file_name" in image or "coco_url" not in image else "coco_url")
        rows += listed(name, labels, number)
    reading = f"Read as COCO annotations; {other_labels(partial)}."
    if strays:
        reading += f" {strays:,} annotations belong to no listed image and were left out."
    return from_rows(rows, partial, reading)


def _records(parent: dict[str, Any], key: str) -> list[dict[str, Any]]:
    records = parent.get(key)
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise InputError(f"COCO annotations need {key!r}, a list of objects")
    return records


def _id(record: dict[str, Any], key: str) -> str:
    """Tools write the same id as 7, 7.0 or "7"."""
    value = record.get(key)
    return str(int(value)) if isinstance(value, float) and value.is_integer() else _text(record, key)


def _text(record: dict[str, Any], key: str) -> str:
    value = record.get(key)
    if not isinstance(value, str | int | float) or value == "":
        raise InputError(f"an entry with the keys {', '.join(list(record)[:8])[:120]} lacks {key!r}")
    return str(value).strip()
