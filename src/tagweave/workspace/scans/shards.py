"""Scan shards: the tables read from one piece of a source, in a folder that appears whole.

They hold the paths of the source's first place, so they outlast a move. Writing and reading translate.
"""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import polars as pl

from tagweave.execution.pool import CRASHED
from tagweave.files import atomic
from tagweave.sources.folders.mirrors import file_key
from tagweave.sources.folders.moves import NO_MOVE, Move
from tagweave.sources.printable import printable_name
from tagweave.sources.rows import FALLBACK_SEPARATOR
from tagweave.sources.storage import UNREADABLE
from tagweave.workspace.seals import Seal, file_sizes

# Raise this when a scan of the same bytes would give more. Older scans still serve, until an `add` reads them again.
SCAN_VERSION = 3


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
                        table = table.with_columns(moved_columns(table.columns, back))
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


def _files(folder: Path, table: str) -> list[Path]:
    return sorted(folder.glob(f"{table}.*.parquet"))


def moved_columns(columns: Collection[str], move: Move) -> list[pl.Expr]:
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
