"""The tables of many scans as one, with the paths of the places where their sources are now."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple, TypeVar

import polars as pl

from tagweave.execution.shuffling import Buckets, Shuffler, row_count
from tagweave.sources.folders.moves import NO_MOVE, Move
from tagweave.sources.printable import printable_name
from tagweave.sources.rows import SCHEMAS
from tagweave.sources.storage.locations import read_location
from tagweave.workspace.scans.index import ScanIndex
from tagweave.workspace.scans.shards import Scan, moved_columns

Item = TypeVar("Item")

_SAMPLE_FILES = 8
_SAMPLE_ROWS = 256


class _File(NamedTuple):
    path: str
    size: int
    move: Move
    members: tuple[str, ...]  # The scans that are wanted of a pack.


class ScanTables:
    def __init__(self, index: ScanIndex, scans: Iterable[Scan]) -> None:
        wanted: dict[tuple[str, Move], list[str]] = {}
        for folder, move in scans:
            holder = index.holder(folder.name)
            wanted.setdefault((holder, move), []).extend([folder.name] if holder != folder.name else [])
        self._files: dict[str, list[_File]] = {name: [] for name in SCHEMAS}
        for (holder, move), members in wanted.items():
            for name, size in index.sizes(holder).items():
                file = _File(f"{index.folder}/{holder}/{name}", size, move, tuple(members))
                self._files.get(name.partition(".")[0], []).append(file)

    def whole(self, name: str) -> pl.LazyFrame:
        return _read(name, self._files[name])

    def height(self, name: str) -> int:
        """From the files' footers, so all the rows of a pack count."""
        paths = [file.path for file in self._files[name]]
        return row_count(_scan(paths, SCHEMAS[name])) if paths else 0

    def buckets(self, name: str, shuffler: Shuffler) -> Buckets:
        """In the order of the scans."""
        files = self._files[name]
        shares: list[list[_File]] = [[] for _ in range(shuffler.count)]
        total = sum(file.size for file in files)
        for file, before in zip(files, accumulate((file.size for file in files), initial=0), strict=False):
            shares[before * shuffler.count // total].append(file)
        return Buckets(shuffler, [_read(name, share) for share in shares])

    def with_names(self, name: str) -> pl.LazyFrame:
        """As stored, with each row's `scan`."""
        return _read(name, self._files[name], is_named=True)

    def sample_locations(self) -> list[str]:
        """One image in each of a few files from all over a source, by which it can be recognised elsewhere."""
        by_file: dict[str, str] = {}
        for file in _spread(self._files["images"]):
            locations = _read("images", [file._replace(move=NO_MOVE)]).select("location").collect().to_series()
            for location in locations.gather_every(len(locations) // _SAMPLE_ROWS + 1):
                by_file.setdefault(read_location(location).container.path, location)
        return _spread(list(by_file.values()))


def _read(name: str, files: Sequence[_File], is_named: bool = False) -> pl.LazyFrame:
    groups: dict[tuple[Move, tuple[str, ...]], list[str]] = {}
    for file in files:
        groups.setdefault((file.move, file.members), []).append(file.path)
    tables, named = [], pl.Schema({**SCHEMAS[name], "scan": pl.String()})
    for (move, members), paths in groups.items():
        if members:
            table = _scan(paths, named).filter(pl.col("scan").is_in(members))
        else:
            table = _scan(paths, SCHEMAS[name], "scan" if is_named else None)
            table = table.with_columns(pl.col("scan").str.extract(r"([^/\\]+)[/\\][^/\\]+$")) if is_named else table
        table = table.select(*(named if is_named else SCHEMAS[name])).with_columns(moved_columns(SCHEMAS[name], move))
        has_no_paths = name == "images" and printable_name(move.new) != move.new  # A table holds only UTF-8.
        tables.append(table.with_columns(path=pl.lit(None, pl.String)) if has_no_paths else table)
    return pl.concat(tables) if tables else pl.LazyFrame(schema=named if is_named else SCHEMAS[name])


def _scan(paths: list[str], schema: pl.Schema, path_column: str | None = None) -> pl.LazyFrame:
    return pl.scan_parquet(
        paths,
        glob=False,
        schema=schema,
        missing_columns="insert",
        extra_columns="ignore",
        include_file_paths=path_column,
    )


def _spread(items: Sequence[Item]) -> list[Item]:
    return list(items[:: math.ceil(len(items) / _SAMPLE_FILES) or 1])
