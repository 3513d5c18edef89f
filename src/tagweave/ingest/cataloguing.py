"""Building a catalog: join the scans, lay out the vectors, and group near-duplicates."""

import hashlib
import json
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from tagweave.arrays import Array
from tagweave.features.duplicates import duplicate_groups, with_pairs
from tagweave.files import atomic, discard
from tagweave.sources.suffixes import RAW_SUFFIXES
from tagweave.workspace.catalog import Catalog, table_file
from tagweave.workspace.catalog_tables import seal_catalog, write_tables
from tagweave.workspace.manifest import Manifest
from tagweave.workspace.scans import Scan, read_scans
from tagweave.workspace.seals import catalog_seal, has_sizes, unbroken_seal
from tagweave.workspace.store import Workspace
from tagweave.workspace.vectors import Vectors

FAILURE_SCHEMA = pl.Schema({"sha256": pl.String, "reason": pl.String, "detail": pl.String, "retry": pl.Boolean})
_BESIDE_A_RAW_FILE = "jpg", "jpeg", "heic", "hif"
_SUMMARY_FILE = "summary.json"


def build_catalog(
    workspace: Workspace, scans: Sequence[Scan], encoder_key: str, failures: pl.DataFrame, above: list[str]
) -> Catalog:
    """A catalog is named after what its inputs hold, so an `add` that brings nothing new keeps it and the fit."""
    failures, shards = failures.sort("sha256"), workspace.vector_shards(encoder_key)
    contents = [(seal and seal.digest, move) for folder, move in scans for seal in [unbroken_seal(folder)]]
    inputs = json.dumps([contents, encoder_key, failures.rows(), *above])
    folder = workspace.catalog_folder / hashlib.sha256(inputs.encode()).hexdigest()[:20]
    if (seal := catalog_seal(folder)) is None or not has_sizes(shards.folder, seal.shards):
        with atomic(folder) as partial:
            partial.mkdir()
            records = write_tables(partial, read_scans(scans), failures)
            _add_pixel_columns(vectors := Vectors(partial, shards))
            summary = (
                _summarise(Catalog(partial, {}))
                | {"records": records, "encoder_key": encoder_key}
                | ({"above": above} if above else {})
            )
            (partial / _SUMMARY_FILE).write_text(json.dumps(summary), encoding="utf-8")
            seal_catalog(vectors)
            _share_cache(folder, partial)
            discard(folder)
    return Catalog(folder, json.loads((folder / _SUMMARY_FILE).read_bytes()))


def commit_catalog(workspace: Workspace, manifest: Manifest) -> None:
    """The fit carries over to a catalog that differs only in where the files lie."""
    previous, header = workspace.manifest.catalog, workspace.fit_header()
    new = workspace.catalog_folder / str(manifest.catalog)
    is_alike = previous not in (None, manifest.catalog) and workspace.manifest.summary == manifest.summary
    fit = workspace.load_fit() if is_alike and _are_alike(workspace.catalog.folder, new) else None
    if fit:
        _share_cache(workspace.catalog.folder, new)
    workspace.settle(manifest)
    if fit and header:
        workspace.save_fit(fit, header.verdict_revision)
    workspace.discard_unused(spare_catalog=previous)


def _are_alike(*folders: Path) -> bool:
    for name in "images", "addresses", "pages", "links", "shows":
        tables = (pl.scan_parquet(table_file(folder, name), glob=False) for folder in folders)
        try:
            first, second = (table.drop("location", "path", "archive", strict=False).collect() for table in tables)
        except (FileNotFoundError, pl.exceptions.PolarsError):
            return False
        if not first.equals(second):
            return False
    return True


def _share_cache(old: Path, new: Path) -> None:
    with suppress(OSError):  # There is none, or the file system has no hard links.
        shutil.copytree(old / "cache", new / "cache", copy_function=os.link, dirs_exist_ok=True)


def _add_pixel_columns(vectors: Vectors) -> None:
    images = Catalog(vectors.catalog_folder, {}).images.collect()
    places = images.lazy().select("image_id", "sha256").join(vectors.shards.places(), "sha256", maintain_order="left")
    stored = places.drop("sha256").collect()
    signatures = vectors.gather(stored)
    groups = duplicate_groups(signatures, vectors.matrix()) if images.height else None
    groups = None if groups is None else with_pairs(groups, *_raw_and_jpeg(Catalog(vectors.catalog_folder, {})))
    images = images.with_columns(content_id=stored["content_id"], group=pl.Series(groups, dtype=pl.UInt32))
    with atomic(table_file(vectors.catalog_folder, "images")) as partial:
        images.write_parquet(partial, compression_level=1)


def _raw_and_jpeg(catalog: Catalog) -> Array:
    """Two rows of image ids: the raw files, and the JPEG or HEIC files of the same names."""
    name = pl.col("address").str.to_lowercase()
    files = catalog.addresses.select(
        "image_id", stem=name.str.replace(r"\.\w+$", ""), suffix=name.str.extract(r"\.(\w+)$")
    )
    raws, others = (files.filter(pl.col("suffix").is_in(list(kinds))) for kinds in (RAW_SUFFIXES, _BESIDE_A_RAW_FILE))
    return raws.join(others, "stem").select("image_id", "image_id_right").collect().to_numpy().T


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
