"""Keeping the verdicts on folders and mirrored pages when the addresses of a source change."""

from collections.abc import Mapping

import polars as pl

from tagweave import logins
from tagweave.sources.discovery import source_identity
from tagweave.sources.folders.mirrors import FILE_KEY_PREFIX, file_key, folder_key
from tagweave.sources.folders.moves import Move
from tagweave.workspace.manifest import Source
from tagweave.workspace.scans.reading import ScanTables
from tagweave.workspace.store import Workspace


def move_page_verdicts(workspace: Workspace, sources: Mapping[str, Source], scanned: ScanTables) -> None:
    """For when `sources`, with their `scanned` tables, are about to take the place of the stored ones."""
    earlier = {source.origin: source for source in workspace.stored.sources.values()}
    spellings = {(source.argument, source.base) for source in earlier.values()}
    ways = {
        ((old := earlier.get(new.origin, new)).base, Move.between(old.identity, identity))
        for identity, new in sources.items()
        if (new.argument, new.base) not in spellings
    }
    if not ways or not (judged := {page for page in workspace.verdicts.judged_pages() if not logins.is_url(page)}):
        return
    pages = scanned.whole("pages").filter(pl.col("key").str.starts_with(FILE_KEY_PREFIX))
    # A page that two sources hold has the last of its addresses, as in the catalog.
    address_of = dict(pages.select("key", "address").sort("address").collect().iter_rows())
    moves = {}
    for page in sorted(judged - set(address_of.values())):
        for base, move in sorted(ways):
            path = move.path(source_identity(page, base))
            if address := address_of.get(folder_key(path)) or address_of.get(file_key(path)):
                moves[page] = address
    if moves:
        workspace.verdicts.move_pages(moves)
