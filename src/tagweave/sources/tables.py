"""The tables that a scan writes. A `key` is the canonical URL, or for a loose file a form of its absolute path."""

from collections import Counter
from enum import IntEnum
from typing import Any

import polars as pl

USED, OTHER, SKIPPED = "used", "not a page or image", "skipped"
FALLBACK_SEPARATOR = "\0"
INLINE_PREFIX = "data:sha256,"


class Kind(IntEnum):
    """What a reference is. A link to a captured image shows it, whatever its name."""

    LINK = 0
    IMAGE_LINK = 1
    IMAGE = 2
    STYLE_SHEET = 3
    SHEET_IMAGE = 4
    SHEET_IMPORT = 5


def _texts(names: str) -> dict[str, pl.DataType]:
    return dict.fromkeys(names.split(), pl.String())


# `digest` and `record_id` are the names by which a revisit record can point at a capture.
_CAPTURE = {**_texts("key address captured archive"), "offset": pl.Int64(), **_texts("digest record_id")}

SCHEMAS: dict[str, pl.Schema] = {
    name: pl.Schema(columns)
    for name, columns in {
        "images": {
            **_CAPTURE,
            **_texts("sha256 location path caption"),
            "width": pl.UInt32(),
            "height": pl.UInt32(),
            "is_whole": pl.Boolean(),
        },
        "pages": {**_CAPTURE, **_texts("host title description"), "is_folder": pl.Boolean()},
        "revisits": {**_CAPTURE, **_texts("host original_key original_date original_id"), "is_counted": pl.Boolean()},
        # Captures that are there but of no use, such as tiny images: they are not missing.
        "unused": _CAPTURE,
        "references": {
            **_texts("page captured target fallbacks"),
            "kind": pl.UInt8(),
            "count": pl.UInt32(),
            **_texts("caption nearby"),
            # Tells the captures of one page apart, even those made in the same second.
            "capture": pl.UInt32(),
        },
        "redirects": _texts("key target captured"),
        "skipped": _texts("address reason detail"),
        "counts": {"outcome": pl.String(), "count": pl.Int64()},
    }.items()
}


class Batch:
    """Rows on their way to tables, in the order of each schema's columns."""

    def __init__(self) -> None:
        self.rows: dict[str, list[tuple[Any, ...]]] = {name: [] for name in SCHEMAS}
        self.outcomes: Counter[str] = Counter()

    def __len__(self) -> int:
        return sum(map(len, self.rows.values()))

    def take(self) -> dict[str, pl.DataFrame]:
        """Every table, even an empty one. The batch is empty afterwards."""
        self.rows["counts"] += sorted(self.outcomes.items())
        self.outcomes.clear()
        tables = {}
        for name, rows in self.rows.items():
            tables[name] = pl.DataFrame(list(zip(*rows, strict=True)) or None, SCHEMAS[name], orient="col")
            rows.clear()
        return tables
