"""Writing a stream of table parts as CSV, Parquet, JSON Lines, or text for people."""

import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl

from tagweave.files import atomic
from tagweave.progress import printable

TABLE_FORMATS = "csv", "parquet", "jsonl", "text"
_FORMULA_START = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
_WIDEST_NAME_COLUMN = 70


def write_table(parts: Iterable[pl.DataFrame], output: Path | None, format: str) -> int:
    """Returns the number of rows. `parts` has at least one part. A file appears whole or not at all."""
    heights = []

    def counting() -> Iterator[pl.DataFrame]:
        for part in parts:
            heights.append(part.height)
            yield part

    with opened(output) as file:
        {"csv": _csv, "parquet": _parquet, "jsonl": _json_lines, "text": _text}[format](counting(), file)
    return sum(heights)


def is_stream(path: Path) -> bool:
    return path.is_fifo() or path.is_char_device() or path == Path("/dev/stdout")


@contextmanager
def opened(output: Path | None) -> Iterator[BinaryIO]:
    if output is None and not hasattr(sys.stdout, "buffer"):  # A notebook's takes only text.
        yield (buffer := io.BytesIO())
        sys.stdout.write(buffer.getvalue().decode(errors="replace"))
    elif output is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif is_stream(output):
        with output.open("ab") as file:
            yield file
    else:
        with atomic(output.resolve()) as partial, partial.open("wb") as file:
            yield file


def _csv(parts: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    text = pl.col(pl.String)
    for number, part in enumerate(parts):
        if number == 0:
            file.write(pl.DataFrame(schema=part.columns).write_csv().encode())
        flat = part.with_columns(
            pl.col(pl.List(pl.String)).list.join("|"),
            pl.col(pl.List(pl.Float32)).cast(pl.List(pl.String)).list.join(" "),
        )
        guarded = [name for name, kind in part.schema.items() if kind in (pl.String, pl.List(pl.String))]
        flat = flat.with_columns(pl.col(guarded).str.replace(_FORMULA_START, "'$1").replace("", None))
        # Some spreadsheets split on semicolons or tabs too, which would start a cell in mid-address.
        splits = flat.select(pl.any_horizontal(text.str.contains(r"[;\t]")).any()).item()
        file.write(flat.write_csv(include_header=False, quote_style="non_numeric" if splits else None).encode())


def _json_lines(parts: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    for part in parts:
        file.write(part.write_ndjson().encode())


def _parquet(parts: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    from pyarrow.parquet import ParquetWriter

    first = next(parts)
    with ParquetWriter(file, first.to_arrow().schema, compression="zstd") as writer:
        for part in chain([first], parts):
            writer.write_table(part.to_arrow())


def _text(parts: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    for part in parts:
        names = [printable(str(name)).replace("\n", "\\n") for name in part.to_series(0)]
        width = min(max(map(len, names), default=0), _WIDEST_NAME_COLUMN)
        for name, row in zip(names, part.iter_rows(named=True), strict=True):
            tags = sorted(row.get("tags", ()), key=lambda label: -row[f"p_{label}"])
            why = {
                label: "(confirmed)" if label in row.get("confirmed", ()) else f"{row[f'p_{label}']:.0%}"
                for label in tags
            }
            said = ", ".join(f"{printable(label)} {why[label]}" for label in tags)
            said = f"{row['score']:.3f}" if "score" in row else said
            file.write(f"{name:{width}}  {said or '-'}\n".encode())
