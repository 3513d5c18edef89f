"""Building a catalog: join the scans, lay out the vectors, and group near-duplicates."""

import hashlib
import json
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tagweave.arrays import Array
from tagweave.execution.scattering import StoredRows
from tagweave.execution.shuffling import Shuffler, row_count
from tagweave.features.duplicates import duplicate_groups, with_pairs
from tagweave.files import atomic, discard, scratch
from tagweave.sources.suffixes import RAW_SUFFIXES
from tagweave.workspace.catalog import Catalog, table_file
from tagweave.workspace.catalog_tables import seal_catalog, write_tables
from tagweave.workspace.manifest import Manifest
from tagweave.workspace.scans.index import ScanIndex
from tagweave.workspace.scans.reading import ScanTables
from tagweave.workspace.scans.shards import Scan
from tagweave.workspace.seals import catalog_seal, has_sizes
from tagweave.workspace.store import Workspace
from tagweave.workspace.vectors import Vectors

if TYPE_CHECKING:
    from tagweave.execution.ray_runner import RayRunner

_BYTES_AN_IMAGE = 1024
_BESIDE_A_RAW_FILE = "jpg", "jpeg", "heic", "hif"
_SUMMARY_FILE = "summary.json"


def build_catalog(
    workspace: Workspace,
    scans: Sequence[Scan],
    encoder_key: str,
    failures: pl.DataFrame,
    above: list[str],
    runner: "RayRunner | None",
) -> Catalog:
    """A catalog is named after what its inputs hold, so an `add` that brings nothing new keeps it and the fit."""
    failures, shards = failures.sort("sha256"), workspace.vector_shards(encoder_key)
    index = ScanIndex(workspace.scan_folder)
    contents = [(seal and seal.digest, move) for folder, move in scans for seal in [index.seal(folder.name)]]
    inputs = json.dumps([contents, encoder_key, failures.rows(), *above])
    folder = workspace.catalog_folder / hashlib.sha256(inputs.encode()).hexdigest()[:20]
    if (seal := catalog_seal(folder)) is None or not has_sizes(shards.folder, seal.shards):
        with atomic(folder) as partial:
            partial.mkdir()
            records = write_tables(partial, ScanTables(index, scans), failures, runner)
            _add_pixel_columns(vectors := Vectors(partial, shards), runner)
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


def _add_pixel_columns(vectors: Vectors, runner: "RayRunner | None") -> None:
    catalog = Catalog(vectors.catalog_folder, {})
    count = row_count(catalog.images)
    with Shuffler.open(count * _BYTES_AN_IMAGE, catalog.folder, runner) as shuffler, scratch(catalog.folder) as folder:
        stored = shuffler.sliced(catalog.images).join(vectors.shards.place_buckets(shuffler), "sha256")
        stored = stored.map(lambda rows: rows.sort("shard").unique("image_id", keep="first")).ordered("image_id")
        vectors.gather(stored, signatures := folder / "signatures.npy")
        groups = with_pairs(duplicate_groups(StoredRows(signatures), vectors.matrix()), *_raw_and_jpeg(catalog))
        sizes = [size.item() for size in stored.select(pl.len()).collect()]
        shares = iter(np.split(groups.astype(np.uint32), np.cumsum(sizes)))
        images = stored.drop("shard", "row").map(lambda rows: rows.with_columns(group=pl.Series(next(shares))))
        images.write(table_file(catalog.folder, "images"))


def _raw_and_jpeg(catalog: Catalog) -> Array:
    """Two rows of image ids: the raw files, and the JPEG or HEIC files of the same names."""
    name = pl.col("address").str.to_lowercase()
    files = catalog.addresses.select(
        "image_id", stem=name.str.replace(r"\.\w+$", ""), suffix=name.str.extract(r"\.(\w+)$")
    )
    raws, others = (files.filter(pl.col("suffix").is_in(list(kinds))) for kinds in (RAW_SUFFIXES, _BESIDE_A_RAW_FILE))
    return raws.collect().lazy().join(others, "stem").select("image_id", "image_id_right").collect().to_numpy().T


def _summarise(catalog: Catalog) -> dict[str, Any]:
    images = row_count(catalog.images)
    return {
        "pages": row_count(catalog.pages),
        "folders": row_count(catalog.pages.filter("is_folder")),
        "links": row_count(catalog.links),
        "images": images,
        "addresses": row_count(catalog.addresses),
        "near_duplicates": images - row_count(catalog.images.select("group").unique()),
        "missing": row_count(catalog.missing),
        "skipped": dict(catalog.skipped.group_by("reason").len().sort("reason").collect().rows()),
    }
