"""Turning a workspace of format 1 into one of format 2. Stopped at any point, it can start again."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from tagweave import logins
from tagweave.execution.shuffling import row_count
from tagweave.files import PARTIAL_PREFIX, delete, discard_all_but
from tagweave.workspace.catalog import table_file
from tagweave.workspace.catalog_tables import seal_catalog, write_tables
from tagweave.workspace.format_1.manifest import looks_whole, sampled, scrub_table, urls_with_logins, without_logins
from tagweave.workspace.manifest import FORMAT, Manifest
from tagweave.workspace.relocation import settled
from tagweave.workspace.scans.index import ScanIndex
from tagweave.workspace.scans.reading import ScanTables
from tagweave.workspace.scans.shards import Scan, seal_scan
from tagweave.workspace.seals import is_whole_parquet, unbroken_seal
from tagweave.workspace.store import Workspace

_TABLES = "images", "addresses", "pages", "links", "shows", "missing", "skipped", "failures"


def upgrade(workspace: Workspace) -> None:
    """For the workspace's writer."""
    if not workspace.is_old:
        return
    _ = workspace.verdicts  # The log's own migration reads the fit, the logins and the former place, which go below.
    if urls := urls_with_logins(workspace.stored):
        _scrub(workspace, urls)
    manifest = without_logins(workspace.stored)
    _seal(workspace, manifest)
    sources = {}
    for identity, source in manifest.sources.items():
        seals = (unbroken_seal(workspace.scan_folder / name) for name in source.scans)
        retry = any(seal and seal.retry for seal in seals)
        sources[identity] = replace(sampled(source, workspace.path), retry=retry)
    workspace.commit(settled(replace(manifest, sources=sources, format=FORMAT), Path(manifest.home)))


def _scrub(workspace: Workspace, urls: list[str]) -> None:
    used = {workspace.stored.catalog, *(name for source in workspace.stored.sources.values() for name in source.scans)}
    for parent in workspace.scan_folder, workspace.catalog_folder:
        discard_all_but(parent, used)
    sources = [source for source in workspace.stored.sources.values() if source.argument in urls]
    for folder in (workspace.scan_folder / name for source in sources for name in source.scans):
        for file in list(folder.glob("*.parquet")):
            scrub_table(file, urls)
    for file in list(workspace.catalog_folder.glob("*/*.parquet")):
        if file.stem in ("addresses", "pages") and _has_login_in_address(file, urls):
            # The words of addresses are features, so these know parts of the login.
            delete(file.with_name("cache"))
            delete(workspace.fit_file)
        scrub_table(file, urls)


def _has_login_in_address(file: Path, urls: list[str]) -> bool:
    secrets = [secret for url in urls for secret in logins.split(url)[1::2] if secret]
    has_one = pl.col("address").str.contains_any(secrets).any()
    return not is_whole_parquet(file) or pl.scan_parquet(file, glob=False).select(has_one).collect().item()


def _seal(workspace: Workspace, manifest: Manifest) -> None:
    """Whatever is left without a seal counts as damaged, and is made again."""
    if manifest.catalog is None:
        return
    folders = [workspace.scan_folder / name for source in manifest.sources.values() for name in source.scans]
    whole = [folder for folder in folders if looks_whole(folder) and any(folder.glob("counts.*"))]
    if _has_whole_catalog(workspace):
        is_sound = _join_again(workspace, list(dict.fromkeys(whole)))
        seal_catalog(workspace.vectors)
        if len(whole) == len(folders) and not is_sound:
            return
    for folder in whole:
        seal_scan(folder, version=1)


def _has_whole_catalog(workspace: Workspace) -> bool:
    try:
        workspace.vectors.matrix()
        shards = workspace.vectors.places().select("shard").unique().collect()["shard"]
    except (FileNotFoundError, ValueError, EOFError, pl.exceptions.PolarsError):
        return False
    tables = [table_file(workspace.catalog.folder, name) for name in _TABLES]
    return all(map(is_whole_parquet, [*tables, *(workspace.vectors.shards.folder / name for name in shards)]))


def _join_again(workspace: Workspace, folders: list[Path]) -> bool:
    """Add the table of captures, if the scans give this catalog. They had no file for an empty table, so only the
    join can tell that one was deleted.
    """
    catalog = workspace.catalog
    with TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=workspace.catalog_folder) as again:
        write_tables(
            Path(again), ScanTables(ScanIndex(workspace.scan_folder), map(Scan, folders)), catalog.failures.collect()
        )
        files = ([table_file(folder, name) for name in _TABLES] for folder in (Path(again), catalog.folder))
        new, old = ([row_count(pl.scan_parquet(file, glob=False)) for file in f] for f in files)
        if new == old:
            table_file(Path(again), "captures").replace(table_file(catalog.folder, "captures"))
    return new == old
