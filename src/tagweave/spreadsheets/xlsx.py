"""Excel workbooks."""

import io
import re
import zipfile
from dataclasses import replace

import fastexcel

from tagweave.errors import InputError
from tagweave.spreadsheets.reading import MAX_BYTES, check_table_size
from tagweave.spreadsheets.tables import Table, numbered, with_header

_XLSX_FILLED_CELL = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{1,9})(\d{1,12})["'][^<>/]{0,200}>""")


def from_xlsx(data: bytes) -> Table:
    tables: dict[str, Table] = {}
    failure = InputError("it is empty")
    try:
        _check_workbook_size(data)
        workbook = fastexcel.read_excel(data)
        for name in workbook.sheet_names:
            sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.visible == "visible" and sheet.height:
                try:
                    tables[name] = with_header(numbered(sheet.to_polars()))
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
