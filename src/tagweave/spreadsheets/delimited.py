"""CSV and TSV, with whichever separator the header uses."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

import polars as pl

from tagweave.errors import InputError
from tagweave.spreadsheets import columns
from tagweave.spreadsheets.reading import MAX_CELLS, check_table_size
from tagweave.spreadsheets.tables import HEADER_SEARCH_ROWS, Table, find_heading, grid_of, with_header

_BATCH_CELLS = 500_000
_END = "\0"  # Read as a last row of its own, unless a quotation mark was left open.


def from_delimited(text: str) -> Table:
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    check_table_size(text.count("\n"), 1)
    delimiter = max(",;\t|", key=lambda candidate: _header_width(text, candidate))
    if max(text.count(delimiter), text.count("|")) > MAX_CELLS:
        raise InputError(f"it is beyond the limit of {MAX_CELLS:,} cells; split it into smaller files")
    batches, rows, width = [], 0, 0
    for numbers, batch in _batches(text, delimiter):
        rows, width = rows + len(batch), max(width, *map(len, batch))
        check_table_size(rows, width)
        batches.append(grid_of(numbers, batch))
    return with_header(pl.concat(batches, how="diagonal") if batches else grid_of([], []))


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    def lines() -> Iterator[str]:
        yield from (line[0] for line in re.finditer(r"[^\n]*\n|[^\n]+", text))
        yield _END

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True)
    number = 1
    try:
        for row in reader:
            if row == [_END]:
                return
            if row and row[-1].endswith(_END):
                break
            if row:
                yield number, row
            number = reader.line_num + 1
    except csv.Error:
        pass
    raise InputError(f"row {number}: a quotation mark is never closed, or a cell is over 131,072 characters long")


def _batches(text: str, delimiter: str) -> Iterator[tuple[list[int], list[list[str]]]]:
    numbers: list[int] = []
    batch: list[list[str]] = []
    width = 0
    for number, row in _rows(text, delimiter):
        numbers.append(number)
        batch.append(row)
        width = max(width, len(row))
        if width * len(batch) >= _BATCH_CELLS:
            yield numbers, batch
            numbers, batch, width = [], [], 0
    if batch:
        yield numbers, batch


def _header_width(text: str, delimiter: str) -> tuple[bool, int]:
    """How well the delimiter explains the start of the text."""
    rows = []
    try:
        for _, row in islice(_rows(text[: 2**20], delimiter), HEADER_SEARCH_ROWS):
            rows.append([cell.strip() for cell in row])
    except InputError:
        pass
    heading = find_heading(rows)
    if heading is None:
        return False, 0
    is_named = heading.first_body_row > 0 and columns.subject_column(heading.header) is not None
    return is_named and len(heading.header) > 1, len(heading.header) if is_named or delimiter != "|" else 0
