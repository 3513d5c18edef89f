"""Tables written as JSON."""

import json
import re
from typing import Any

from tagweave.errors import InputError
from tagweave.spreadsheets import columns
from tagweave.spreadsheets.reading import check_table_size, storable
from tagweave.spreadsheets.tables import Table, grid_of, with_named_columns

_MAX_JSON_CONTAINERS = 10_000_000
_MAX_JSON_VALUES = 25_000_000
_JSON_GAP = re.compile(r"[\s\ufeff]*")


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
    return with_named_columns(list(header.values()), grid_of([number for number, _ in documents], rows))


def _json_cell(value: Any, number: int, key: str) -> str | None:
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, dict | list) for item in items):
        if columns.holds_labels(key):
            raise InputError(f"row {number}: {key!r} must be a label or a list of labels")
        return None
    text = "|".join(str(item) for item in items if item is not None)
    return storable(text + "|" if isinstance(value, list) else text)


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
