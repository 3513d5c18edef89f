"""Writing a catalog's tables from the scans, and its seal."""

from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from tagweave.execution.shuffling import Shuffler
from tagweave.sources.joining import join
from tagweave.sources.rows import OTHER, SCHEMAS, SKIPPED, USED
from tagweave.workspace.catalog import table_file
from tagweave.workspace.scans.reading import ScanTables
from tagweave.workspace.seals import Seal, file_sizes
from tagweave.workspace.vectors import Vectors

if TYPE_CHECKING:
    from tagweave.execution.ray_runner import RayRunner

_BYTES_A_ROW = 512  # Of the scans, in the join's memory.


def seal_catalog(vectors: Vectors) -> None:
    names = vectors.places().select(pl.col("shard").unique().sort()).collect()["shard"]
    shards = {name: (vectors.shards.folder / name).stat().st_size for name in names}
    Seal(file_sizes(vectors.catalog_folder), shards=shards).write(vectors.catalog_folder)


def write_tables(
    folder: Path, tables: ScanTables, failures: pl.DataFrame, runner: "RayRunner | None" = None
) -> dict[str, int]:
    """Returns how many records had each outcome."""
    rows = sum(map(tables.height, ("images", "pages", "references", "revisits")))
    with Shuffler.open(rows * _BYTES_A_ROW, folder, runner) as shuffler:
        scanned = {name: tables.buckets(name, shuffler) for name in SCHEMAS}
        has_failed = pl.col("sha256").is_in(failures["sha256"].implode())
        undecoded = scanned["images"].filter(has_failed).map(lambda rows: rows.join(failures.lazy(), "sha256"))
        joined = join(scanned | {"images": scanned["images"].filter(~has_failed)})
        unjoined = (joined["skipped"] + undecoded).kept()
        order = pl.concat_str("reason", "address", separator="\0")
        for name, table in (joined | {"skipped": (scanned["skipped"] + unjoined).ordered(order, "detail")}).items():
            table.write(table_file(folder, name))
    failures.write_parquet(table_file(folder, "failures"))

    counts = dict(tables.whole("counts").group_by("outcome").agg(pl.col("count").sum()).collect().rows())
    records = {outcome: counts.get(outcome, 0) for outcome in (USED, OTHER, SKIPPED)}
    late = unjoined.height or 0
    return records | {USED: records[USED] - late, SKIPPED: records[SKIPPED] + late}
