"""CSV, TSV, xlsx, JSON and Parquet files as one kind of table: a header, and cells of text."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import polars as pl

from tagweave.errors import InputError
from tagweave.sources.labels import columns
from tagweave.sources.labels.label_file import Subject
from tagweave.sources.labels.text import MAX_BYTES, MAX_CELLS, check_table_size, storable, trimmed

_HEADER_SEARCH_ROWS = 100
_BATCH_CELLS = 500_000
_END = "\0"  # Read as a last row of its own, unless a quotation mark was left open.
_NO_HEADER = "no column is called image, page or host; start the table with a header row such as: image,labels"
_XLSX_FILLED_CELL = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{1,9})(\d{1,12})["'][^<>/]{0,200}>""")


@dataclass(frozen=True)
class Table:
    header: list[str]
    cells: pl.DataFrame  # "row", then "0", "1", ...: trimmed text, null where empty.
    subject: Subject
    subject_index: int
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Heading:
    header: list[str]
    first_body_row: int
    subject: Subject
    subject_index: int


def from_delimited(text: str) -> Table:
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    check_table_size(text.count("\n"), 1)
    delimiter = max(",;\t|", key=lambda candidate: _header_width(text, candidate))
    if text.count(delimiter) > MAX_CELLS:
        check_table_size(MAX_CELLS, MAX_CELLS)
    batches, rows, width = [], 0, 0
    for numbers, batch in _batches(text, delimiter):
        rows, width = rows + len(batch), max(width, *map(len, batch))
        check_table_size(rows, width)
        batches.append(_grid(numbers, batch))
    return _with_header(pl.concat(batches, how="diagonal") if batches else _grid([], []))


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
        for _, row in islice(_rows(text[: 2**20], delimiter), _HEADER_SEARCH_ROWS):
            rows.append([cell.strip() for cell in row])
    except InputError:
        pass
    heading = _find_heading(rows)
    if heading is None:
        return False, 0
    is_named = heading.first_body_row > 0 and columns.subject_column(heading.header) is not None
    return is_named and len(heading.header) > 1, len(heading.header) if is_named or delimiter != "|" else 0


def _grid(numbers: Sequence[int], rows: Sequence[Sequence[str | None]]) -> pl.DataFrame:
    width = max(map(len, rows), default=0)
    padded = (row if len(row) == width else [*row, *[None] * (width - len(row))] for row in rows)
    cells = [pl.Series(str(index), column, pl.String) for index, column in enumerate(zip(*padded, strict=True))]
    return pl.DataFrame([pl.Series("row", numbers, pl.Int64), *cells])


def _tidied(grid: pl.DataFrame) -> pl.DataFrame:
    if grid.width < 2:
        raise InputError("it is empty")
    grid = grid.select("row", trimmed(pl.exclude("row")).name.keep())
    return grid.filter(pl.any_horizontal(pl.exclude("row").is_not_null()))


def _with_header(grid: pl.DataFrame) -> Table:
    grid = _tidied(grid)
    rows = [[cell or "" for cell in row[1:]] for row in grid.head(_HEADER_SEARCH_ROWS).iter_rows()]
    heading = _find_heading(rows)
    if heading is None:
        raise InputError(_NO_HEADER if rows else "it is empty")
    notes = () if heading.first_body_row else ("It has no header row.",)
    return Table(heading.header, grid.slice(heading.first_body_row), heading.subject, heading.subject_index, notes)


def _find_heading(rows: list[list[str]]) -> _Heading | None:
    """The header is the last likely row before the data, so that a title such as "Images" is passed over."""
    best: tuple[int, _Heading] | None = None
    for position, row in enumerate(rows):
        image_at = next((index for index, cell in enumerate(row) if columns.looks_like_image(cell)), None)
        if image_at is not None:
            return best[1] if best else _heading_from_content(rows, position, image_at)
        if found := columns.subject_column(row):
            likelihood = 2 * any(map(columns.holds_labels, row)) + (sum(map(bool, row)) > 1)
            if best is None or likelihood > best[0]:
                best = likelihood, _Heading(row, position + 1, *found)
    return best[1] if best else None


def _heading_from_content(rows: list[list[str]], first: int, image_at: int) -> _Heading | None:
    """For a header in another language, or none: the images are where the file names are."""
    if first and any(rows[first - 1][image_at + 1 :]):
        return _Heading(rows[first - 1], first, "image", image_at)
    width = max(index + 1 for row in rows[first:] for index, cell in enumerate(row) if cell)
    if first or image_at or width > 3:
        return None
    header = [["image"], ["image", "labels"], ["image", "label", "value"]][width - 1]
    return _Heading(header + [""] * (len(rows[0]) - width), 0, "image", 0)


def from_xlsx(data: bytes) -> Table:
    import fastexcel

    tables: dict[str, Table] = {}
    failure = InputError("it is empty")
    try:
        _check_workbook_size(data)
        workbook = fastexcel.read_excel(data)
        for name in workbook.sheet_names:
            sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.visible == "visible" and sheet.height:
                try:
                    tables[name] = _with_header(_numbered(sheet.to_polars()))
                except InputError as error:
                    failure = error
    except (InputError, MemoryError):
        raise
    except Exception as error:  # The zip and workbook readers raise many kinds of error on damaged input.
        raise InputError(f"it is not a readable xlsx workbook: {str(error).strip().splitlines()[:1]}") from None
    if not tables:
        raise failure
    name, table = max(tables.items(), key=lambda item: len(item[1].header) > 1)
    if others := [repr(other) for other in tables if other != name]:
        return replace(table, notes=(*table.notes, f"Only sheet {name!r} was read, not {', '.join(others)}."))
    return table


def _check_workbook_size(data: bytes) -> None:
    """The reader allocates the whole rectangle that a sheet's cells span, however few they are."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError("it is a zip file but no xlsx workbook; save it as .xlsx or as CSV UTF-8")
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise InputError(f"it unpacks to more than the limit of {MAX_BYTES >> 20} MiB")
        for member in archive.infolist():
            with archive.open(member) as part:
                content = part.read(member.file_size)
            rows, letters = 0, set()
            for cell in _XLSX_FILLED_CELL.finditer(content) if b"sheetData" in content else ():
                rows = max(rows, int(cell[2]))
                letters.add(cell[1])
            check_table_size(rows, max(map(_column_number, letters), default=0))


def _column_number(letters: bytes) -> int:
    return sum(26**place * (letter - 64) for place, letter in enumerate(reversed(letters.upper())))


def _numbered(frame: pl.DataFrame) -> pl.DataFrame:
    cells = [column.alias(str(index)) for index, column in enumerate(frame)]
    return pl.DataFrame([pl.int_range(1, frame.height + 1, eager=True).alias("row"), *cells])


def from_parquet(data: bytes) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        names = [field.name for field in file.schema_arrow if _is_plain(field.type)]
        check_table_size(file.metadata.num_rows, len(names))
        frames, size = [], 0
        for batch in file.iter_batches(4096, columns=names):
            if (size := size + batch.nbytes) > 4 * MAX_BYTES:
                raise InputError(f"it unpacks to more than the limit of {4 * MAX_BYTES >> 20} MiB")
            batch.validate(full=True)
            frames.append(_numbered(pl.DataFrame(batch).select(_as_text(name, batch[name].type) for name in names)))
    except InputError:
        raise
    except (pa.ArrowException, pl.exceptions.PolarsError, OSError, ValueError, KeyError) as error:
        raise InputError(f"it is not a readable Parquet file: {error}") from None
    return _with_named_columns(names, _numbered(pl.concat(frames).drop("row")) if frames else _grid([], []))


def _is_plain(kind: Any) -> bool:
    """Text, numbers, truth values and lists of text, but no image bytes or vectors."""
    from pyarrow import types

    def is_text(kind: Any) -> bool:
        kind = kind.value_type if types.is_dictionary(kind) else kind
        return bool(types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind))

    if types.is_list(kind) or types.is_large_list(kind):
        return is_text(kind.value_type) or types.is_integer(kind.value_type) or types.is_null(kind.value_type)
    return is_text(kind) or any(test(kind) for test in (types.is_integer, types.is_floating, types.is_boolean))


def _as_text(name: str, kind: Any) -> pl.Expr:
    column = pl.selectors.by_name(name).as_expr()
    # The closing separator marks a list, whose items are not to be split again at commas.
    return column.cast(pl.List(pl.String)).list.join("|") + "|" if kind.num_fields else column.cast(pl.String)


def from_json(documents: list[tuple[int, Any]]) -> Table:
    """JSON Lines, an array of such objects, or one object that maps each image to its labels."""
    if len(documents) == 1:
        document = documents[0][1]
        if isinstance(document, list):
            documents = list(enumerate(document, 1))
        elif not columns.subject_column(list(document)):
            pairs = enumerate(document.items(), 1)
            documents = [(row, {"image": name, "labels": labels}) for row, (name, labels) in pairs]
    index_of: dict[str, int] = {}
    header: dict[str, str] = {}  # By the folded key, since lines may spell a key differently.
    rows = []
    for number, record in documents:
        if not isinstance(record, dict):
            raise InputError(f'row {number}: expected a JSON object such as {{"image": ..., "labels": [...]}}')
        for key in record:
            if key not in index_of:
                check_table_size(len(documents), len(index_of) + 1)
                folded = key.strip().casefold()
                index_of[key] = list(header).index(folded) if folded in header else len(header)
                header.setdefault(folded, storable(key))
        row: list[str | None] = [None] * len(header)
        for key, value in record.items():
            row[index_of[key]] = _json_cell(value, number, key)
        rows.append(row)
    return _with_named_columns(list(header.values()), _grid([number for number, _ in documents], rows))


def _json_cell(value: Any, number: int, key: str) -> str | None:
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, dict | list) for item in items):
        if columns.holds_labels(key):
            raise InputError(f"row {number}: {key!r} must be a label or a list of labels")
        return None
    text = "|".join(str(item) for item in items if item is not None)
    return storable(text + "|" if isinstance(value, list) else text)


def _with_named_columns(header: list[str], grid: pl.DataFrame) -> Table:
    cells, header = _tidied(grid), [name.strip() for name in header]
    found = columns.subject_column(header)
    if found is None:
        raise InputError(f"no column is called image, page or host; it has {', '.join(header[:10])}")
    return Table(header, cells, *found)
