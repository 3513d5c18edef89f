"""The tables that a scan writes. A `key` is the canonical URL, or for a loose file a form of its absolute path."""

from collections import Counter
from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any

import polars as pl

USED, OTHER, SKIPPED = "used", "not a page or image", "skipped"
FALLBACK_SEPARATOR = "\0"
FRAME_MARK = "#t="
FRAME_ENDING = rf"{FRAME_MARK}[0-9.]+$"
INLINE_PREFIX = "data:sha256,"


class Kind(IntEnum):
    """What a reference is. A link to a captured image shows it, whatever its name."""

    LINK = 0
    IMAGE_LINK = 1
    IMAGE = 2
    STYLE_SHEET = 3
    SHEET_IMAGE = 4
    SHEET_IMPORT = 5
    PLACEHOLDER = 6  # Shown only until a script has loaded the real image.


def _texts(names: str) -> dict[str, pl.DataType]:
    return dict.fromkeys(names.split(), pl.String())


# `digest` and `record_id` are the names by which a revisit record can point at a capture.
_CAPTURE = {
    **_texts("key address captured archive"),
    "offset": pl.Int64(),
    **_texts("digest record_id"),
    "length": pl.Int64(),
}

# `capture` tells the captures of one page apart, even those made in the same second.
_REFERRER = {**_texts("page captured"), "capture": pl.UInt32()}
_REFERENCE = {**_texts("target fallbacks"), "kind": pl.UInt8(), **_texts("caption nearby")}

SCHEMAS: dict[str, pl.Schema] = {
    name: pl.Schema(columns)
    for name, columns in {
        "images": {
            **_CAPTURE,
            **_texts("sha256 location type path caption"),
            "width": pl.UInt32(),
            "height": pl.UInt32(),
            "is_whole": pl.Boolean(),
        },
        "pages": {**_CAPTURE, **_texts("host title description"), "is_folder": pl.Boolean()},
        "revisits": {**_CAPTURE, **_texts("host original_key original_date original_id"), "is_counted": pl.Boolean()},
        # Captures that are there but of no use, such as tiny images: they are not missing.
        "unused": _CAPTURE,
        "references": {**_REFERRER, **_REFERENCE},
        "redirects": _texts("key target captured"),
        "skipped": _texts("address reason detail"),
        "counts": {"outcome": pl.String(), "count": pl.Int64()},
    }.items()
}


Referrer = tuple[str, str | None, int]


class RowBuffer:
    """Rows on their way to tables, in the order of each schema's columns. References are many, and come as columns."""

    def __init__(self) -> None:
        self._clear()

    def __len__(self) -> int:
        return len(self._referrer_of) + sum(map(len, self.rows.values()))

    def refer(self, referrer: Referrer, *columns: Sequence[object]) -> None:
        """The columns are target, fallbacks, kind, caption and nearby. A row with an empty target is dropped."""
        self._referrer_of += [len(self._referrers)] * len(columns[0])
        self._referrers.append(referrer)
        for column, values in zip(self._references, columns, strict=True):
            column += values

    def take(self) -> dict[str, pl.DataFrame]:
        """Every table, even an empty one. The buffer is empty afterwards."""
        self.rows["counts"] += sorted(self.outcomes.items())
        tables = {name: _frame(list(zip(*rows, strict=True)), SCHEMAS[name]) for name, rows in self.rows.items()}
        referrers = _frame(list(zip(*self._referrers, strict=True)), _REFERRER)[
            pl.Series(self._referrer_of, dtype=pl.UInt32)
        ]
        tables["references"] = referrers.hstack(_frame(self._references, _REFERENCE)).filter(pl.col("target") != "")
        self._clear()
        return tables

    def _clear(self) -> None:
        self.rows: dict[str, list[tuple[Any, ...]]] = {name: [] for name in SCHEMAS if name != "references"}
        self.outcomes: Counter[str] = Counter()
        self._referrers: list[Referrer] = []
        self._referrer_of: list[int] = []
        self._references: list[list[object]] = [[] for _ in _REFERENCE]


def _frame(columns: Sequence[Sequence[object]], schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
    return pl.DataFrame(dict(zip(schema, columns or [()] * len(schema), strict=True)), dict(schema))
