"""Parquet tables."""

from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import types

from tagweave.errors import InputError, ItemError
from tagweave.execution.pool import isolated
from tagweave.spreadsheets import columns
from tagweave.spreadsheets.reading import MAX_BYTES, check_table_size
from tagweave.spreadsheets.tables import Table, numbered, with_named_columns

_SECONDS = 600
_MAX_UNPACKED_BYTES = 4 * MAX_BYTES


def from_parquet(data: bytes) -> Table:
    """In a process of its own: asked about a damaged column, Arrow ends the process."""
    try:
        return isolated(_read, data, _SECONDS)
    except ItemError as error:
        raise InputError(f"it is not a readable Parquet file ({error.reason})") from None


def _read(data: bytes) -> Table:
    try:
        table = _plain_columns(data)
        frame = pl.DataFrame(table).select(_as_text(field.name, field.type) for field in table.schema)
    except InputError:
        raise
    except (pa.ArrowException, pl.exceptions.PolarsError, OSError, ValueError, KeyError) as error:
        raise InputError(f"it is not a readable Parquet file: {error}") from None
    return with_named_columns(table.column_names, numbered(frame))


def _plain_columns(data: bytes) -> Any:
    """Text is read as dictionaries, so that one huge value repeated is measured before it is expanded."""
    too_large = InputError(f"it unpacks to more than the limit of {_MAX_UNPACKED_BYTES >> 20} MiB")
    metadata = pq.read_metadata(pa.BufferReader(data))
    names = [field.name for field in metadata.schema.to_arrow_schema() if _is_plain(field.type)]
    for name in set(metadata.schema.to_arrow_schema().names) - set(names):
        if columns.holds_labels(name):
            raise InputError(f"column {name!r} must hold a label or a list of labels")
    check_table_size(metadata.num_rows, len(names))
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    chunks = [chunk for chunk in chunks if {chunk.path_in_schema, chunk.path_in_schema.rsplit(".", 2)[0]} & {*names}]
    if sum(chunk.total_uncompressed_size + 16 * chunk.num_values for chunk in chunks) > _MAX_UNPACKED_BYTES:
        raise too_large
    text_columns = list({chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"})
    table = pq.ParquetFile(pa.BufferReader(data), read_dictionary=text_columns).read(names)
    table.validate(full=True)
    if sum(_text_bytes(array) for column in table.columns for array in column.chunks) > _MAX_UNPACKED_BYTES:
        raise too_large
    return table.cast(pa.schema([(field.name, _without_dictionary(field.type)) for field in table.schema]))


def _text_bytes(array: Any) -> int:
    array = array.flatten() if array.type.num_fields else array
    if not types.is_dictionary(array.type):
        return 0
    return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0


def _without_dictionary(kind: Any) -> Any:
    if kind.num_fields:
        return pa.large_list(_without_dictionary(kind.value_type))
    return kind.value_type if types.is_dictionary(kind) else kind


def is_text(kind: Any) -> bool:
    kind = kind.value_type if types.is_dictionary(kind) else kind
    return bool(types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind))


def _is_plain(kind: Any) -> bool:
    """Text, numbers, truth values and lists of text, but no image bytes or vectors."""
    if types.is_list(kind) or types.is_large_list(kind):
        return is_text(kind.value_type) or types.is_integer(kind.value_type) or types.is_null(kind.value_type)
    return is_text(kind) or any(test(kind) for test in (types.is_integer, types.is_floating, types.is_boolean))


def _as_text(name: str, kind: Any) -> pl.Expr:
    column = pl.selectors.by_name(name).as_expr()
    # The closing separator marks a list, whose items are not to be split again at commas.
    return column.cast(pl.List(pl.String)).list.join("|") + "|" if kind.num_fields else column.cast(pl.String)
