"""A workspace of format 1, which had no seals, did not know its own place, and stored URLs as they were typed."""

import json
import os
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

from tagweave import logins
from tagweave.files import atomic
from tagweave.sources.discovery import exists
from tagweave.workspace.manifest import MANIFEST_NAME, Manifest, Source
from tagweave.workspace.relocation import is_at, settled
from tagweave.workspace.seals import is_whole_parquet


def located(manifest: Manifest, home: Path) -> Manifest:
    """The manifest with the place where the workspace lay, as far as its sources tell."""

    @cache
    def former_home(new: Path, old: Path) -> tuple[Path, bool]:
        """Where the workspace lay if `old` has become `new`, and whether its original is still there."""
        former = (old / home.relative_to(new)).resolve()
        return former, former != home and os.access(former / MANIFEST_NAME, os.F_OK)

    for identity, source in manifest.sources.items():
        if logins.is_url(identity):
            continue
        path, is_gone = Path(identity), not exists(identity)
        # Any folder above the workspace may be what any folder above the source has become.
        for new, old in product(home.parents, [path, *path.parents]):
            former, was_copied = former_home(new, old)
            if not (was_copied or is_gone) or not exists(place := (new / path.relative_to(old)).as_posix()):
                continue
            if is_at(sampled(source, home), place):
                sources = {identity: sampled(source, home) for identity, source in manifest.sources.items()}
                return settled(replace(manifest, sources=sources), former)
    return replace(manifest, home=str(home))


def sampled(source: Source, home: Path) -> Source:
    from tagweave.workspace.scans.index import ScanIndex
    from tagweave.workspace.scans.reading import ScanTables
    from tagweave.workspace.scans.shards import Scan

    if source.sample or logins.is_url(source.argument):
        return source
    folders = (home / "scans" / name for name in source.scans)
    tables = ScanTables(ScanIndex(home / "scans"), map(Scan, filter(looks_whole, folders)))
    return replace(source, sample=tables.sample_locations())


def looks_whole(folder: Path) -> bool:
    return bool(files := list(folder.glob("[!.]*.parquet"))) and all(map(is_whole_parquet, files))


def urls_with_logins(manifest: Manifest) -> list[str]:
    return [
        source.argument for source in manifest.sources.values() if logins.stored(source.argument) != source.argument
    ]


def without_logins(manifest: Manifest) -> Manifest:
    """This process keeps the logins, so the command that meets them can still use them."""
    sources = {}
    for source in manifest.sources.values():
        argument = logins.remember(source.argument)
        source = replace(source, argument=argument, has_login=argument != source.argument)
        sources[source.identity] = replace(source, origin=source.identity) if source.has_login else source
    return replace(manifest, sources=sources)


def pages_without_logins(pages: set[str], manifest: Manifest, home: Path) -> dict[str, str]:
    """The new addresses of those that hold a source's login, also if that source has been removed."""
    urls = urls_with_logins(manifest)
    bare = {page: logins.shown(page) if page in urls else logins.without_user(page) for page in pages}
    if not (bare := {old: new for old, new in bare.items() if old != new}):
        return {}
    import polars as pl

    # An address that an archive recorded stays as it is in the catalog, and its verdict must still find it.
    table = home / "catalogs" / str(manifest.catalog) / "pages.parquet"
    listed = set(pl.read_parquet(table.read_bytes(), columns=["address"])["address"]) if is_whole_parquet(table) else ()
    starts = tuple(
        scheme + user + place.partition("/")[0] for scheme, user, place, _ in map(logins.split, urls) if user
    )
    return {old: new for old, new in bare.items() if old in urls or old.startswith(starts) or old not in listed}


def scrub_table(file: Path, urls: list[str]) -> None:
    """Take the logins of `urls` out of a scan's or a catalog's table."""
    import polars as pl

    def replaced(column: pl.Expr, pairs: Iterable[tuple[str, str]]) -> pl.Expr:
        plain = {old: new for old, new in pairs if old != new}
        in_json = {json.dumps(old)[1:-1]: json.dumps(new)[1:-1] for old, new in plain.items()}
        return column.str.replace_many(plain | in_json) if plain else column

    def scrubbed(name: str) -> pl.Expr:
        form = logins.shown if name in ("address", "archive") else logins.stored
        parts = [(*logins.split(url), form(url)) for url in urls]
        hosts = ((scheme, user, place.partition("/")[0]) for scheme, user, place, _, _ in parts)
        column = replaced(pl.col(name), ((scheme + user + host, scheme + host) for scheme, user, host in hosts))
        column = replaced(column, ((scheme + place + query, bare) for scheme, _, place, query, bare in parts))
        # A library's message may spell the URL in its own way.
        return column.map_elements(logins.scrubbed, pl.String) if name == "detail" else column

    try:
        table = pl.read_parquet(file.read_bytes())
    except pl.exceptions.PolarsError:
        file.write_bytes(b"")  # Still cut, so that it is made again.
        return
    clean = table.with_columns(scrubbed(name) for name, kind in table.schema.items() if kind == pl.String)
    if not clean.equals(table):
        with atomic(file) as partial:
            clean.write_parquet(partial, compression_level=1)
