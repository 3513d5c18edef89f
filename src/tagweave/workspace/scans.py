"""Scan shards: the tables read from one piece of a source, in a folder that appears whole."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import polars as pl

from tagweave.files import atomic
from tagweave.sources.tables import SCHEMAS


def write_scan(shard: Path, batches: Iterable[Mapping[str, pl.DataFrame]]) -> None:
    try:
        with atomic(shard) as partial:
            partial.mkdir()
            for number, tables in enumerate(batches):
                for name, table in tables.items():
                    if table.height:
                        table.write_parquet(partial / f"{name}.{number:08}.parquet", compression_level=1)
    except OSError:
        if not shard.is_dir():  # Otherwise a retry of the same piece came first, and its shard is equal.
            raise


def read_scans(shards: Sequence[Path]) -> dict[str, pl.LazyFrame]:
    files: dict[str, list[Path]] = {name: [] for name in SCHEMAS}
    for shard in shards:
        for file in sorted(shard.iterdir()):
            files.get(file.name.partition(".")[0], []).append(file)
    return {
        name: pl.scan_parquet(paths, glob=False) if paths else pl.LazyFrame(schema=SCHEMAS[name])
        for name, paths in files.items()
    }
