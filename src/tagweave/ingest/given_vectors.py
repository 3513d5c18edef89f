"""The user's own vectors, from a column of the tables that hold or list the pictures."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagweave import logins
from tagweave.errors import InputError, ItemError
from tagweave.features.embedding import GivenVectors
from tagweave.ingest.embedding import Failure, Stores, embed_to_shards
from tagweave.progress import counted, task
from tagweave.sources.suffixes import TABLE_NAME
from tagweave.sources.tables import parquet
from tagweave.sources.tables.listings import read_columns, read_listing
from tagweave.workspace.manifest import Source
from tagweave.workspace.vectors import VectorShards

_MOST_DIMENSIONS = 16_384
_SAME_VECTOR = 0.99
BySha256 = dict[str, NDArray[np.float16]]


def check_column(column: str, sources: Iterable[Source]) -> None:
    for source in sources:
        if not any(_vector_column(table, column) is not None for table in _tables(source)):
            raise InputError(f"{source.name} is no local table with a column {column!r}, which the vectors come from.")


def store_given_vectors(
    column: str, sources: Iterable[Source], scanned: pl.LazyFrame, rounds: Iterable[pl.DataFrame], shards: VectorShards
) -> list[Failure]:
    """Write the vectors of the new images (sha256, location), and return those that failed."""
    hash_at = dict(scanned.select("address", "sha256").collect().iter_rows())
    known: BySha256 = {}
    for part, stored in shards.read(shards.places(), ["vector"]):
        known |= {
            key: np.frombuffer(data, np.float16) for key, data in zip(part["sha256"], stored["vector"], strict=True)
        }
    for source in sources:
        for table in _tables(source):
            if (cells := _vector_column(table, column)) is not None:
                rows = list(zip(_hashes(table, source, hash_at), _unit_vectors(cells, source.name), strict=True))
                given = {sha256: vector for sha256, vector in reversed(rows) if sha256 and vector.any()}
                _refuse_changes(f"{source.name}: the vectors in {column!r}", given, known)
                known = given | known
    failures = []
    for new in rounds:
        with task("Reading pictures", new.height, "images") as advance:
            failures += embed_to_shards(GivenVectors(known), new, Stores(shards), advance)
    return failures


def _tables(source: Source) -> list[Path]:
    """The source itself, or a folder's Parquet shards."""
    if logins.is_url(source.identity):
        return []
    path = Path(source.identity)
    return [path] if path.is_file() and TABLE_NAME.search(path.name) else sorted(path.glob("**/*.parquet"))


def _vector_column(table: Path, column: str) -> pl.Series | None:
    try:
        if (found := read_columns(table.as_posix(), column)) is None and column in pl.read_parquet_schema(table):
            found = pl.read_parquet(table, columns=[column], glob=False)
    except pl.exceptions.PolarsError:  # The scan lists it as damaged.
        return None
    return None if found is None else found.get_column(column, default=None)


def _hashes(table: Path, source: Source, hash_at: dict[str, str]) -> Iterator[str | None]:
    """Of each row's picture."""
    if (listed := read_listing(table.as_posix(), source.argument, source.base)) is not None:
        yield from (entry and hash_at.get(entry.address) for entry in listed)
        return
    with table.open("rb") as file:
        opened = parquet.open_table(file)
        try:
            for group in range(opened.num_row_groups):
                for row in parquet.read_rows(opened, parquet.image_column(opened) or "", group):
                    yield hashlib.sha256(row.data).hexdigest() if row.data else None
        except ItemError as error:
            raise InputError(f"{table}: {error}") from None


def _unit_vectors(cells: pl.Series, name: str) -> NDArray[np.float16]:
    """Zeros for a row that has no finite vector of the usual length."""
    if cells.dtype == pl.String:
        text = cells.str.strip_chars("[]()| \n").str.replace_all(r"\s*[|;]\s*|,\s+|\s+", " ")
        cells = text.zip_with(text.str.contains(" "), text.str.replace_all(",", " ")).str.split(" ")
    is_list = isinstance(cells.dtype, pl.List | pl.Array) and not cells.dtype.inner.is_nested()
    lists = cells.cast(pl.List(pl.Float32), strict=False) if is_list else pl.Series([None], dtype=pl.List(pl.Float32))
    lengths = lists.list.drop_nulls().list.len().fill_null(0)
    if not 2 <= (width := max(lengths.filter(lengths > 0).mode(), default=0)) <= _MOST_DIMENSIONS:
        raise InputError(f"{name}: the column {cells.name!r} must hold lists of 2 to {_MOST_DIMENSIONS:,} numbers.")
    vectors, fits = np.zeros((len(cells), width), np.float16), (lengths == width) & (lists.list.len() == width)
    numbers = lists.filter(fits).list.to_array(width).to_numpy()
    with np.errstate(all="ignore"):
        numbers = numbers / np.linalg.norm(numbers, axis=1, keepdims=True)
    vectors[fits.fill_null(False).to_numpy()] = np.where(np.isfinite(numbers).all(axis=1, keepdims=True), numbers, 0)
    return vectors


def _refuse_changes(what: str, given: BySha256, known: BySha256) -> None:
    """Stored vectors never change, so they would silently outlast the table's."""
    advice = "Give the new vectors another column name, or use a new workspace."
    for new, old in zip(islice(given.values(), 1), known.values(), strict=False):
        if len(new) != len(old):
            raise InputError(f"{what} have {len(new)} numbers, and those added before have {len(old)}. {advice}")
    cosines = (float(np.vdot(given[key].astype(np.float32), known[key])) for key in given.keys() & known.keys())
    if changed := sum(cosine < _SAME_VECTOR for cosine in cosines):
        raise InputError(f"{what} of {counted(changed, 'image')} are not those added before. {advice}")
