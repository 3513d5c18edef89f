"""Reading a label file's bytes, text and JSON within limits, and tidying what people type."""

import json
import re
from pathlib import Path
from typing import Any

import polars as pl
import webencodings

from tagweave.errors import InputError
from tagweave.labels.identity import SPACES

MAX_BYTES = 256 * 2**20
MAX_ROWS = 5_000_000
MAX_CELLS = 40_000_000
MAX_LABELS = 50_000

_MAX_JSON_CONTAINERS = 10_000_000
_MAX_JSON_VALUES = 25_000_000
_JSON_GAP = re.compile(r"[\s\ufeff]*")


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    with path.open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise InputError(f"it is larger than the limit of {limit >> 20} MiB")
    return data


def decoded(data: bytes) -> str:
    """UTF-8, or UTF-16 with a byte-order mark. Nothing in a file says which legacy code page it is in."""
    try:
        text: str = webencodings.decode(data, "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f'line {line} is not UTF-8 text; save the file as UTF-8 (in Excel: "CSV UTF-8")') from None
    if "\0" in text:
        raise InputError("it is not text in UTF-8, or in UTF-16 with a byte-order mark")
    return text


def check_table_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_LABELS or rows * columns > MAX_CELLS:
        raise InputError(
            f"it is beyond the limits of {MAX_ROWS:,} rows, {MAX_LABELS:,} columns and {MAX_CELLS:,} cells; "
            "split it into smaller files"
        )


def json_documents(text: str) -> list[tuple[int, Any]]:
    """Each JSON value in the text with its line: one for plain JSON, many for JSON Lines."""
    check_table_size(text.count("\n{"), 1)
    if text.count("{") + text.count("[") > _MAX_JSON_CONTAINERS or text.count(",") > _MAX_JSON_VALUES:
        raise InputError(
            f"it is beyond the limits of {_MAX_JSON_VALUES:,} values and {_MAX_JSON_CONTAINERS:,} objects and arrays"
        )
    decoder = json.JSONDecoder()
    documents: list[tuple[int, Any]] = []
    line, start, end = 1, 0, 0
    while (gap := _JSON_GAP.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        try:
            document, end = decoder.raw_decode(text, start)
        except RecursionError:
            raise InputError(f"line {line}: the JSON is nested too deeply") from None
        except ValueError as error:
            raise InputError(f"it is not valid JSON: {error}") from None
        if not isinstance(document, dict | list):
            raise InputError(f"line {line}: expected a JSON object")
        # Row numbers must differ even where lines end in a bare carriage return, or not at all.
        documents.append((max(line, documents[-1][0] + 1 if documents else 1), document))
    return documents


def storable(text: str) -> str:
    """Lone surrogates (from JSON escapes, or file names that are not UTF-8) cannot go in a table."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def trimmed(text: pl.Expr) -> pl.Expr:
    """Without surrounding spaces, the invisible ones of copied text too. Null where nothing is left."""
    text = text.str.strip_chars(SPACES)
    return pl.when(text != "").then(text)
