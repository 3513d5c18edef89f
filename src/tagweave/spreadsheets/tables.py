"""The one kind of table that every container is read into, and how its header is found."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from tagweave.errors import InputError
from tagweave.spreadsheets import Subject, columns
from tagweave.spreadsheets.reading import trimmed

HEADER_SEARCH_ROWS = 100
_NO_HEADER = "no column is called image, page or host; start the table with a header row such as: image,labels"


@dataclass(frozen=True)
class Table:
    header: list[str]
    cells: pl.DataFrame  # "row", then "0", "1", ...: trimmed text, null where empty.
    subject: Subject
    subject_index: int
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Heading:
    header: list[str]
    first_body_row: int
    subject: Subject
    subject_index: int


def grid_of(numbers: Sequence[int], rows: Sequence[Sequence[str | None]]) -> pl.DataFrame:
    width = max(map(len, rows), default=0)
    padded = (row if len(row) == width else [*row, *[None] * (width - len(row))] for row in rows)
    cells = [pl.Series(str(index), column, pl.String) for index, column in enumerate(zip(*padded, strict=True))]
    return pl.DataFrame([pl.Series("row", numbers, pl.Int64), *cells])


def _tidied(grid: pl.DataFrame) -> pl.DataFrame:
    if grid.width < 2:
        raise InputError("it is empty")
    grid = grid.select("row", trimmed(pl.exclude("row")).name.keep())
    return grid.filter(pl.any_horizontal(pl.exclude("row").is_not_null()))


def with_header(grid: pl.DataFrame) -> Table:
    grid = _tidied(grid)
    rows = [[cell or "" for cell in row[1:]] for row in grid.head(HEADER_SEARCH_ROWS).iter_rows()]
    heading = find_heading(rows)
    if heading is None:
        raise InputError(_NO_HEADER if rows else "it is empty")
    notes = () if heading.first_body_row else ("It has no header row.",)
    return Table(heading.header, grid.slice(heading.first_body_row), heading.subject, heading.subject_index, notes)


def find_heading(rows: list[list[str]]) -> Heading | None:
    """The header is the last likely row before the data, so that a title such as "Images" is passed over."""
    best: tuple[int, Heading] | None = None
    for position, row in enumerate(rows):
        image_at = next((index for index, cell in enumerate(row) if columns.looks_like_image(cell)), None)
        is_title = sum(map(bool, row)) == 1 and any(map(_names_columns, rows[position + 1 : position + 4]))
        if image_at is not None and (best or not is_title):
            return best[1] if best else _heading_from_content(rows, position, image_at)
        if found := columns.subject_column(row):
            likelihood = 2 * any(map(columns.holds_labels, row)) + (sum(map(bool, row)) > 1)
            if best is None or likelihood > best[0]:
                best = likelihood, Heading(row, position + 1, *found)
    return best[1] if best else None


def _names_columns(row: list[str]) -> bool:
    return columns.subject_column(row) is not None and not any(map(columns.looks_like_image, row))


def _heading_from_content(rows: list[list[str]], first: int, image_at: int) -> Heading | None:
    """For a header in another language, or none: the images are where the file names are."""
    if first and any(rows[first - 1][image_at + 1 :]):
        return Heading(rows[first - 1], first, "image", image_at)
    width = max(index + 1 for row in rows[first:] for index, cell in enumerate(row) if cell)
    if first or image_at or width > 3:
        return None
    header = [["image"], ["image", "labels"], ["image", "label", "value"]][width - 1]
    return Heading(header + [""] * (len(rows[0]) - width), 0, "image", 0)


def numbered(frame: pl.DataFrame) -> pl.DataFrame:
    cells = [column.alias(str(index)) for index, column in enumerate(frame)]
    return pl.DataFrame([pl.int_range(1, frame.height + 1, eager=True).alias("row"), *cells])


def with_named_columns(header: list[str], grid: pl.DataFrame) -> Table:
    cells, header = _tidied(grid), [name.strip() for name in header]
    found = columns.subject_column(header)
    if found is None:
        raise InputError(f"no column is called image, page or host; it has {', '.join(header[:10])}")
    return Table(header, cells, *found)
