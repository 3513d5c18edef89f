"""Tables written as JSON."""

from typing import Any

from tagweave.errors import InputError
from tagweave.labels.files import columns
from tagweave.labels.files.reading import check_table_size, storable
from tagweave.labels.files.tables import Table, grid_of, with_named_columns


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
