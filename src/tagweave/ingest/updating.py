"""Bringing a workspace up to date: scan what is new or lost, embed what is new or lost, then commit a new catalog."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from tagweave import logins
from tagweave.errors import InputError
from tagweave.execution.runners import open_runner
from tagweave.features.encoder import EncoderSpec
from tagweave.files import delete, discard
from tagweave.ingest.cataloguing import build_catalog, commit_catalog
from tagweave.ingest.embedding import may_pass
from tagweave.ingest.freshness import source_state
from tagweave.ingest.lacking import FAILURE_SCHEMA, embed_lacking
from tagweave.ingest.page_moves import move_page_verdicts
from tagweave.ingest.scanning import ScanJob, scan_all
from tagweave.ingest.waiting import count_waiting, waiting_scans
from tagweave.progress import say, task
from tagweave.sources.discovery import discover, exists
from tagweave.sources.metadata.companions import Companions
from tagweave.sources.pieces import Piece, folders_above
from tagweave.sources.rows import SKIPPED, RowBuffer
from tagweave.workspace.damage import damaged_parts, has_scans
from tagweave.workspace.format_1.upgrading import upgrade
from tagweave.workspace.manifest import Manifest, Source, scan_name
from tagweave.workspace.relocation import counterparts
from tagweave.workspace.scans.index import ScanIndex
from tagweave.workspace.scans.reading import ScanTables
from tagweave.workspace.scans.shards import SCAN_VERSION, Scan, write_scan
from tagweave.workspace.store import Workspace

if TYPE_CHECKING:
    from tagweave.execution.ray_runner import RayRunner


Found = Mapping[str, tuple[Source, list[Piece]]]


def find_pieces(sources: Iterable[Source]) -> Found:
    return {source.identity: (source, discover(source.argument, source.base, source.move)) for source in sources}


def kept_encoder(workspace: Workspace) -> EncoderSpec:
    """The workspace's encoder. A folder that has come along with it is used in its new place."""
    spec = EncoderSpec.from_json(workspace.encoder)
    if workspace.has_moved and Path(spec.name).is_absolute():
        with suppress(InputError, ValueError):  # Another model or none is there, or it lay on another drive.
            place = os.path.normpath(workspace.home / os.path.relpath(spec.name, workspace.stored.home))
            (there := replace(spec, name=place)).checkpoint()
            return there
    return spec


def add_sources(
    workspace: Workspace,
    found: Found,
    spec: EncoderSpec,
    ray: str | None = None,
    share: bool = False,
    may_wait: bool = False,
) -> None:
    """With `share`, new vectors are also left in the cache. If it `may_wait`, a small change is not joined yet."""
    with workspace.writing(), open_runner(ray, workspace.path) as runner:
        upgrade(workspace)
        workspace.commit(replace(workspace.stored, unfinished=[source.name for source, _ in found.values()]))
        origins = {source.origin for source, _ in found.values()}
        kept = {
            identity: source
            for identity, source in workspace.manifest.sources.items()
            if not (source.origin in origins and is_gone(identity))  # Else it is being added in its new place.
        }
        update(workspace, kept, found, spec, runner, is_add=True, share=share, may_wait=may_wait)


def update(
    workspace: Workspace,
    kept: Mapping[str, Source],
    found: Found,
    spec: EncoderSpec,
    runner: "RayRunner | None" = None,
    is_add: bool = False,
    share: bool = False,
    may_wait: bool = False,
) -> None:
    """As the writer, commit the sources `kept` and `found`. Only an `add` tries again what could not be embedded."""
    damage, index = _announce(workspace), ScanIndex(workspace.scan_folder)
    lost = [s for identity, s in kept.items() if identity not in found and not (s.pieces and has_scans(index, s))]
    scanned, rewritten = _scan(workspace, {**_found_again(lost), **found}, runner)
    sources, earlier = {**kept, **scanned}, _earlier_failures(workspace, spec)
    settled = earlier.filter(~pl.col("retry")) if is_add else earlier
    unfinished = [] if is_add else workspace.manifest.unfinished

    def tables() -> ScanTables:
        return ScanTables(ScanIndex(workspace.scan_folder), _scans(workspace, sources))

    def embed(among: ScanTables | None = None) -> pl.DataFrame:
        return embed_lacking(workspace, sources.values(), tables(), spec, settled, runner, share, among)

    is_usual = not damage and workspace.manifest.encoder == spec.to_json() and settled.height == earlier.height
    if may_wait and is_usual and (few := waiting_scans(workspace, _scans(workspace, sources), rewritten)):
        waiting = count_waiting(workspace, *few, embed(few[1]))
        move_page_verdicts(workspace, sources, tables())
        workspace.settle(replace(workspace.manifest, sources=sources, unfinished=unfinished, waiting=waiting))
        return
    failures = embed()
    if damage and not failures.filter("retry").join(earlier, "sha256", "anti").is_empty():
        # Vectors are lost and their images are not where they were. Leaving those out would hide the loss.
        changed = _found_again(source for source in sources.values() if source_state(source) != "current")
        sources |= _scan(workspace, changed, runner)[0]
        failures = embed()
    above = sorted({source.above for source in sources.values()} - {""})
    catalog = build_catalog(workspace, _scans(workspace, sources), spec.key, failures, above, runner)
    move_page_verdicts(workspace, sources, tables())
    commit_catalog(workspace, Manifest(sources, spec.to_json(), catalog.version, dict(catalog.summary), unfinished))


def is_gone(identity: str) -> bool:
    return not logins.is_url(identity) and not exists(identity)


def _announce(workspace: Workspace) -> list[str]:
    """Returns the damaged parts, of which the fit is left to the next command that needs one."""
    if workspace.manifest != workspace.stored:
        say("The project has moved. Using the sources that came along.")
    for identity, place in counterparts(workspace.manifest, workspace.home).items():
        if identity in workspace.stored.sources and place not in workspace.manifest.sources:
            say(f"{place} holds other pictures than the source {identity}, so it does not take its place.")
    if "fit" in (damage := damaged_parts(workspace)):
        workspace.verdicts.revision()  # The log's migration may still need the header.
        delete(workspace.fit_file)
    if damage == ["fit"]:
        say("The stored fit is cut. It is made again when it is needed.")
    elif damage:
        say(f"Files of the workspace are cut or gone ({', '.join(damage)}). Making them again.")
    return damage


def _found_again(sources: Iterable[Source]) -> Found:
    try:
        return find_pieces(sources)
    except InputError as error:
        raise InputError(
            f"The workspace's lost files cannot be made again without their source. {str(error).rstrip('.')}. "
            "Bring it back, or take it out with `tagweave remove`."
        ) from error


def _scan(workspace: Workspace, found: Found, runner: "RayRunner | None") -> tuple[dict[str, Source], set[str]]:
    """Also returns the names of the scans that were written."""
    jobs, index = {}, ScanIndex(workspace.scan_folder)
    for source, pieces in found.values():
        companions = Companions()
        for piece in map(companions.with_words, pieces):
            folder = workspace.scan_folder / scan_name(piece.key, source.min_size)
            seal = index.seal(folder.name)
            if seal is None or seal.retry or seal.version < SCAN_VERSION or seal.companions != piece.digest_beside:
                discard(folder)
                jobs[folder] = ScanJob(piece, source.min_size, Scan(folder, source.move))
    if jobs:
        with task("Scanning", sum(job.piece.size for job in jobs.values()), "bytes") as advance:
            errors = scan_all(list(jobs.values()), advance, runner)
        for job, error in zip(jobs.values(), errors, strict=True):
            if error:
                batch = RowBuffer()
                batch.rows["skipped"].append((job.piece.name, error.reason, error.detail))
                batch.outcomes[SKIPPED] += 1
                write_scan(job.scan, [batch.take()])

    written, index = {folder.name for folder in jobs}, ScanIndex(workspace.scan_folder)

    def scanned(source: Source, pieces: list[Piece]) -> Source:
        new = replace(source, pieces=[piece.key for piece in pieces], above=folders_above(pieces))
        if new == source and source.sample and written.isdisjoint(new.scans):
            return replace(source, retry=False)
        tables = ScanTables(index, (Scan(index.folder / name) for name in new.scans))
        sample = [] if logins.is_url(source.argument) else tables.sample_locations()
        return replace(new, sample=sample, retry=any(seal and seal.retry for seal in map(index.seal, new.scans)))

    return {identity: scanned(*pair) for identity, pair in found.items()}, written


def _scans(workspace: Workspace, sources: Mapping[str, Source]) -> list[Scan]:
    """The sources' shards, in an order that does not depend on the order of adding."""
    moves = ((sources[identity], sources[identity].move) for identity in sorted(sources))
    return list(dict.fromkeys(Scan(workspace.scan_folder / name, move) for each, move in moves for name in each.scans))


def _earlier_failures(workspace: Workspace, spec: EncoderSpec) -> pl.DataFrame:
    """Another encoder decodes at another size, so it may succeed where this one failed."""
    if workspace.manifest.summary.get("encoder_key") == spec.key:
        with suppress(FileNotFoundError, pl.exceptions.PolarsError):
            failures = workspace.catalog.failures.collect()
            passing = [may_pass(*cause) for cause in failures.select("reason", "detail").iter_rows()]
            return failures.with_columns(pl.col("retry") | pl.Series(passing, dtype=pl.Boolean))
    return FAILURE_SCHEMA.to_frame()
