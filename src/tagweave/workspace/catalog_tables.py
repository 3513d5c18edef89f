"""Writing a catalog's tables from the scans, and its seal."""

from pathlib import Path

import polars as pl

from tagweave.sources.joining import join
from tagweave.sources.rows import OTHER, SKIPPED, USED
from tagweave.workspace.catalog import table_file
from tagweave.workspace.seals import Seal, file_sizes
from tagweave.workspace.vectors import Vectors


def seal_catalog(vectors: Vectors) -> None:
    names = vectors.places().select(pl.col("shard").unique().sort()).collect()["shard"]
    shards = {name: (vectors.shards.folder / name).stat().st_size for name in names}
    Seal(file_sizes(vectors.catalog_folder), shards=shards).write(vectors.catalog_folder)


def write_tables(folder: Path, scanned: dict[str, pl.LazyFrame], failures: pl.DataFrame) -> dict[str, int]:
    """Returns how many records had each outcome."""
    columns = "address", "reason", "detail"
    undecoded = scanned["images"].join(failures.lazy(), on="sha256").select(columns).collect()
    tables = join(
        scanned | {"images": scanned["images"].join(failures.lazy(), "sha256", "anti", maintain_order="left")}
    )
    unjoined = tables["skipped"].select(columns).collect()
    skipped = pl.concat([scanned["skipped"].select(columns), undecoded.lazy(), unjoined.lazy()])
    for name, table in (tables | {"skipped": skipped.sort("reason", "address"), "failures": failures.lazy()}).items():
        table.sink_parquet(table_file(folder, name), compression_level=1)

    counts = dict(scanned["counts"].group_by("outcome").agg(pl.col("count").sum()).collect().rows())
    records = {outcome: counts.get(outcome, 0) for outcome in (USED, OTHER, SKIPPED)}
    late = undecoded.height + unjoined.height
    return records | {USED: records[USED] - late, SKIPPED: records[SKIPPED] + late}
