"""Reading a file's bytes and text within limits, and tidying what people type."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from pathlib import Path

import polars as pl

from tagweave.errors import InputError
from tagweave.spreadsheets import SPACES

MAX_BYTES = 256 * 2**20
MAX_ROWS = 5_000_000
MAX_CELLS = 40_000_000
MAX_LABELS = 50_000


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    with path.open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise InputError(f"it is larger than the limit of {limit >> 20} MiB")
    return data


def decoded(data: bytes) -> str:
    """UTF-8, or UTF-16 with a byte-order mark. Nothing in a file says which legacy code page it is in."""
    try:
        text = data.decode("utf-16" if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig")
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


def storable(text: str) -> str:
    """Lone surrogates (from JSON escapes, or file names that are not UTF-8) cannot go in a table."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def trimmed(text: pl.Expr) -> pl.Expr:
    """Without surrounding spaces, the invisible ones of copied text too. Null where nothing is left."""
    text = text.str.strip_chars(SPACES)
    return pl.when(text != "").then(text)
