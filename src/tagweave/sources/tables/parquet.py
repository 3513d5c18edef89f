"""Parquet shards with a column of image bytes, as img2dataset and Hugging Face datasets write them."""

import os
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import polars as pl
import pyarrow as pa
from pyarrow import parquet

from tagweave.errors import ItemError
from tagweave.sources import limits

ARROW_ERRORS = (pa.ArrowException, pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError)

_IMAGE_NAMES = ("jpg", "jpeg", "png", "webp", "image", "img")
_ADDRESS_NAMES = ("url", "image_url", "key", "file_name", "filename", "path", "id")
_CAPTION_NAMES = ("caption", "text", "txt", "alt")
_BYTES_A_ROW = 200  # What even an empty row costs us.
_MOST_BATCH_ROWS = 64


class Row(NamedTuple):
    data: bytes | None
    address: str | None
    caption: str | None
    failure: str | None


def open_table(file: BinaryIO) -> Any:
    try:
        table = parquet.ParquetFile(file, buffer_size=limits.MIB, pre_buffer=False)
        table.size = file.seek(0, os.SEEK_END)
        return table
    except ARROW_ERRORS as error:
        raise ItemError("damaged archive", str(error)[:200]) from error


def image_column(table: Any) -> str | None:
    """A column of bytes under a usual name, or else one of `{bytes, path}` structures."""
    fields = list(table.schema_arrow)
    named = (field.name for field in fields if field.name.lower() in _IMAGE_NAMES and _is_binary(field.type))
    nested = (field.name for field in fields if pa.types.is_struct(field.type) and _has_bytes(field.type))
    return next(named, None) or next(nested, None)


def read_frame(table: Any, columns: list[str]) -> pl.DataFrame:
    """Raises one of `ARROW_ERRORS`. Polars would panic at a damaged schema, or at text that is no UTF-8."""
    batches, rows = [], 0
    for batch in table.iter_batches(columns=columns):  # `read` would first reserve all that the footer claims.
        batch.validate(full=True)
        batches.append(batch)
        if (rows := rows + batch.num_rows) > table.metadata.num_rows:
            raise ValueError("it has more rows than it says")
    schema = table.schema_arrow.empty_table().select(columns).schema
    return pl.DataFrame(pa.Table.from_batches(batches, schema)) if columns else pl.DataFrame()


def read_rows(table: Any, column: str, group: int) -> Iterator[Row]:
    """The rows of one row group. Raises ItemError."""
    metadata = table.metadata.row_group(group)
    # Asked about a damaged column, Arrow ends the process. So the group's share of the file stands in for its size.
    share = min(metadata.num_rows / max(table.metadata.num_rows, 1), 1)
    expanded, stored = metadata.total_byte_size, int(table.size * share)
    _refuse_a_bomb(group, stored, expanded + metadata.num_rows * _BYTES_A_ROW)
    if expanded > limits.RECORD_BYTES * max(metadata.num_rows, 1):
        raise ItemError("record too large", f"row group {group}: {limits.over(limits.RECORD_BYTES)} a row")
    by_lower_name = {name.lower(): name for name in table.schema_arrow.names}
    addresses = [by_lower_name[name] for name in _ADDRESS_NAMES if name in by_lower_name]
    captions = [by_lower_name[name] for name in _CAPTION_NAMES if name in by_lower_name]
    failures = [by_lower_name["error_message"]] if "error_message" in by_lower_name else []
    # One stored value can fill every row of a batch, so a large group is read in small batches.
    batch_size = min(max(limits.RECORD_BYTES // max(expanded, 1), 1), _MOST_BATCH_ROWS)
    columns = [column, *addresses, *captions, *failures]
    try:
        read = 0
        for batch in table.iter_batches(batch_size, [group], columns, use_threads=False):
            read += batch.nbytes
            _refuse_a_bomb(group, stored, read)
            for row in batch.to_pylist():
                data, path = row[column], None
                if isinstance(data, dict):
                    data, path = data["bytes"], data.get("path")
                address = _first(row, addresses) or (path if isinstance(path, str) else None)
                yield Row(data, address, _first(row, captions), _first(row, failures))
    except ARROW_ERRORS as error:
        raise ItemError("damaged record", f"row group {group}: {str(error)[:200]}") from error


def _refuse_a_bomb(group: int, stored: int, expanded: int) -> None:
    if limits.is_bomb(stored, expanded):
        raise ItemError("decompression bomb", f"the {stored:,} bytes of row group {group} expand beyond the limit")


def _first(row: dict[str, Any], names: list[str]) -> str | None:
    return next((str(row[name]) for name in names if isinstance(row[name], str | int) and row[name] != ""), None)


def _is_binary(kind: Any) -> bool:
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind))


def _has_bytes(kind: Any) -> bool:
    return any(field.name == "bytes" and _is_binary(field.type) for field in kind)
