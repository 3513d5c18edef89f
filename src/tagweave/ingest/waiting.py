"""A few images added to a large workspace wait for the next command that needs the catalog, and many share its join."""

from collections.abc import Collection, Sequence

import polars as pl

from tagweave.execution.shuffling import row_count
from tagweave.workspace.manifest import Waiting
from tagweave.workspace.scans.index import ScanIndex
from tagweave.workspace.scans.reading import ScanTables
from tagweave.workspace.scans.shards import Scan
from tagweave.workspace.store import Workspace

_LEAST_IMAGES = 50_000  # Below this, the join takes a second or so.
_MOST_SHARE = 0.01


def waiting_scans(
    workspace: Workspace, scans: Sequence[Scan], rewritten: Collection[str]
) -> tuple[list[str], ScanTables] | None:
    """The names and the tables of the `scans` that the catalog lacks, if they are few and take no image from it."""
    manifest, index = workspace.manifest, ScanIndex(workspace.scan_folder)
    if manifest.summary.get("images", 0) < _LEAST_IMAGES or manifest != workspace.stored:
        return None
    before = {name for source in manifest.sources.values() for name in source.scans}
    joined = before - {*rewritten, *manifest.waiting.scans}
    new = [scan for scan in scans if scan.folder.name not in joined]
    gone = [Scan(index.folder / name) for name in before - {scan.folder.name for scan in scans}]
    tables = ScanTables(index, new)
    if not new or row_count(tables.whole("images")) > _MOST_SHARE * manifest.summary["images"]:
        return None
    lost = ScanTables(index, gone).whole("images").join(tables.whole("images"), "sha256", "anti")
    return None if row_count(lost) else ([scan.folder.name for scan in new], tables)


def count_waiting(workspace: Workspace, names: list[str], tables: ScanTables, failures: pl.DataFrame) -> Waiting:
    hashes = tables.whole("images").select(pl.col("sha256").unique()).collect()["sha256"]
    failed = hashes.is_in(failures["sha256"].implode())
    known = row_count(workspace.catalog.images.filter(pl.col("sha256").is_in(hashes.implode())))
    return Waiting(
        names, int(len(hashes) - failed.sum()) - known, row_count(tables.whole("skipped")) + int(failed.sum())
    )
