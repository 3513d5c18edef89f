"""Scan shards: the tables read from one piece of a source, in a folder that appears whole.

They hold the paths of the source's first place, so they outlast a move. Writing and reading translate.
"""

import hashlib
import json
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import polars as pl

from tagweave.execution.pool import CRASHED
from tagweave.files import atomic
from tagweave.sources.folders.mirrors import file_key
from tagweave.sources.folders.moves import NO_MOVE, Move
from tagweave.sources.printable import printable_name
from tagweave.sources.rows import FALLBACK_SEPARATOR, SCHEMAS
from tagweave.sources.storage import UNREADABLE
from tagweave.sources.storage.locations import read_location
from tagweave.workspace.seals import Seal, file_sizes

Item = TypeVar("Item")

# Raise this when a scan of the same bytes would give more. Older scans still serve, until an `add` reads them again.
SCAN_VERSION = 3

_SAMPLE_FILES = 8


class Scan(NamedTuple):
    folder: Path
    move: Move = NO_MOVE  # What the source has done since it was first added.


def write_scan(
    scan: Scan, batches: Iterable[Mapping[str, pl.DataFrame]], unreadable: Collection[str] = (), companions: str = ""
) -> None:
    """`unreadable` are the addresses that the piece itself says cannot be read. Any other such one may pass."""
    back = scan.move.back()
    try:
        with atomic(scan.folder) as partial:
            partial.mkdir()
            for number, tables in enumerate(batches):
                for name, table in tables.items():
                    if table.height:
                        table = table.with_columns(_moved_columns(table.columns, back))
                        table.write_parquet(partial / f"{name}.{number:08}.parquet", compression_level=1)
            seal_scan(partial, [back.address(address) for address in unreadable], companions=companions)
    except OSError:
        if not scan.folder.is_dir():  # Otherwise a retry of the same piece came first, and its shard is equal.
            raise


def seal_scan(
    folder: Path, unreadable: Collection[str] = (), version: int = SCAN_VERSION, companions: str = ""
) -> None:
    sizes, digest = file_sizes(folder), hashlib.sha256()
    for name in sizes:
        with (folder / name).open("rb") as file:
            digest.update(name.encode() + hashlib.file_digest(file, "sha256").digest())
    may_pass = pl.col("reason").is_in([UNREADABLE, CRASHED]) & ~pl.col("address").is_in(list(unreadable))
    retry = any(pl.read_parquet(file, glob=False).filter(may_pass).height for file in _files(folder, "skipped"))
    Seal(sizes, digest.hexdigest()[:32], retry, version, companions).write(folder)


def read_scans(scans: Sequence[Scan]) -> dict[str, pl.LazyFrame]:
    files: dict[str, dict[Move, list[Path]]] = {name: {} for name in SCHEMAS}
    for folder, move in scans:
        for file in sorted(folder.iterdir()):
            files.get(file.name.partition(".")[0], {}).setdefault(move, []).append(file)

    def read(name: str, move: Move) -> pl.LazyFrame:
        table = pl.scan_parquet(files[name][move], glob=False, schema=SCHEMAS[name], missing_columns="insert")
        table = table.with_columns(_moved_columns(SCHEMAS[name], move))
        has_no_paths = name == "images" and printable_name(move.new) != move.new  # A table holds only UTF-8.
        return table.with_columns(path=pl.lit(None, pl.String)) if has_no_paths else table

    return {
        name: pl.concat(read(name, move) for move in by_move) if by_move else pl.LazyFrame(schema=SCHEMAS[name])
        for name, by_move in files.items()
    }


def sample_locations(folders: Sequence[Path]) -> list[str]:
    """One image in each of a few files from all over a source, by which it can be recognised elsewhere."""
    tables = [files[0] for folder in folders if (files := _files(folder, "images"))]
    by_file: dict[str, str] = {}
    for table in _spread(tables):
        for location in pl.read_parquet(table, columns=["location"], n_rows=256, glob=False)["location"]:
            by_file.setdefault(read_location(location).container.path, location)
    return _spread(list(by_file.values()))


def _spread(items: list[Item]) -> list[Item]:
    return items[:: math.ceil(len(items) / _SAMPLE_FILES) or 1]


def _files(folder: Path, table: str) -> list[Path]:
    return sorted(folder.glob(f"{table}.*.parquet"))


def _moved_columns(columns: Collection[str], move: Move) -> list[pl.Expr]:
    if move == NO_MOVE:
        return []

    def replaced(names: str, before: str, old: str, new: str, after: str = "") -> list[pl.Expr]:
        pattern, value = f"({before}){pl.escape_regex(old)}({after})", "${1}" + new.replace("$", "$$") + "${2}"
        return [pl.col(name).str.replace_all(pattern, value) for name in names.split() if name in columns]

    folders = f"{move.old}/", f"{move.new}/"
    old, new = printable_name(move.old), printable_name(move.new)
    return [
        *replaced("key page target fallbacks", f"^|{FALLBACK_SEPARATOR}", *map(file_key, folders)),
        *replaced("location", r'^\["\w+","', *(json.dumps(folder)[1:-1] for folder in folders)),
        *replaced("path address archive" if move.changes_addresses else "path", "^", old, new, "/|$"),
    ]
