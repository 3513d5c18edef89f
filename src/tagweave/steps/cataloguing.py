"""Building a catalog: join the scans, lay out the vectors, and group near-duplicates."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from tagweave.features.duplicates import duplicate_groups
from tagweave.files import atomic
from tagweave.sources.joining import join
from tagweave.sources.tables import OTHER, SKIPPED, USED
from tagweave.workspace.catalog import Catalog, table_file
from tagweave.workspace.scans import read_scans
from tagweave.workspace.store import Workspace
from tagweave.workspace.vectors import Vectors

FAILURE_SCHEMA = pl.Schema({"sha256": pl.String, "reason": pl.String, "detail": pl.String, "retry": pl.Boolean})
_SUMMARY_FILE = "summary.json"


def build_catalog(workspace: Workspace, scans: Sequence[Path], encoder_key: str, failures: pl.DataFrame) -> Catalog:
    """A catalog is named after its inputs, so an `add` that brings nothing new keeps the catalog and the fit."""
    failures = failures.sort("sha256")
    inputs = json.dumps([[scan.name for scan in scans], encoder_key, failures["sha256"].to_list()])
    folder = workspace.catalog_folder / hashlib.sha256(inputs.encode()).hexdigest()[:20]
    if not folder.is_dir():
        with atomic(folder) as partial:
            partial.mkdir()
            records = _write_tables(partial, read_scans(scans), failures)
            _add_pixel_columns(Vectors(partial, workspace.vector_shards(encoder_key)))
            summary = _summarise(Catalog(partial, {})) | {"records": records, "encoder_key": encoder_key}
            (partial / _SUMMARY_FILE).write_text(json.dumps(summary), encoding="utf-8")
    return Catalog(folder, json.loads((folder / _SUMMARY_FILE).read_bytes()))


def _write_tables(folder: Path, scanned: dict[str, pl.LazyFrame], failures: pl.DataFrame) -> dict[str, int]:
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


def _add_pixel_columns(vectors: Vectors) -> None:
    images = Catalog(vectors.catalog_folder, {}).images.collect()
    places = images.lazy().select("image_id", "sha256").join(vectors.shards.places(), "sha256", maintain_order="left")
    stored = places.drop("sha256").collect()
    signatures = vectors.gather(stored)
    groups = duplicate_groups(signatures, vectors.matrix()) if images.height else None
    images = images.with_columns(content_id=stored["content_id"], group=pl.Series(groups, dtype=pl.UInt32))
    with atomic(table_file(vectors.catalog_folder, "images")) as partial:
        images.write_parquet(partial, compression_level=1)


def _summarise(catalog: Catalog) -> dict[str, Any]:
    def count(table: pl.LazyFrame) -> int:
        return int(table.select(pl.len()).collect().item())

    images = count(catalog.images)
    return {
        "pages": count(catalog.pages),
        "folders": count(catalog.pages.filter("is_folder")),
        "links": count(catalog.links),
        "images": images,
        "addresses": count(catalog.addresses),
        "near_duplicates": images - count(catalog.images.select("group").unique()),
        "missing": count(catalog.missing),
        "skipped": dict(catalog.skipped.group_by("reason").len().sort("reason").collect().rows()),
    }
