"""The choice of reader for a table's bytes."""

from tagweave.errors import InputError
from tagweave.spreadsheets import delimited, json_records, reading
from tagweave.spreadsheets.tables import Table

JSON_SUFFIXES = ".json", ".jsonl", ".ndjson"
_PARQUET, _XLSX, _OLD_EXCEL = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def is_packed(data: bytes) -> bool:
    return data.startswith((_PARQUET, _XLSX, _OLD_EXCEL))


def read_table(data: bytes, suffix: str) -> Table:
    if data.startswith(_PARQUET):
        from tagweave.spreadsheets.parquet import from_parquet

        return from_parquet(data)
    if data.startswith(_XLSX):
        from tagweave.spreadsheets.xlsx import from_xlsx

        return from_xlsx(data)
    if data.startswith(_OLD_EXCEL):
        raise InputError("it is an old or password-protected Excel file; save it as .xlsx or as CSV UTF-8")
    if suffix in JSON_SUFFIXES:
        return json_records.from_json(json_records.json_documents(reading.decoded(data)))
    return delimited.from_delimited(reading.decoded(data))
