"""Adding and removing sources: scan what is new, embed what is new, then commit a new catalog."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from tagweave.errors import InputError
from tagweave.features.encoder import EncoderSpec, resolve_encoder
from tagweave.files import cache_folder
from tagweave.progress import task
from tagweave.sources.discovery import Piece, discover, source_identity
from tagweave.sources.tables import SKIPPED, Batch
from tagweave.steps.cataloguing import FAILURE_SCHEMA, build_catalog
from tagweave.steps.runners import Runner, open_runner
from tagweave.steps.shards import Failure, ScanJob
from tagweave.workspace.manifest import Manifest, Source, scan_name
from tagweave.workspace.scans import read_scans, write_scan
from tagweave.workspace.store import Workspace
from tagweave.workspace.vectors import VectorShards

DEFAULT_MIN_SIZE = 32

Found = Mapping[str, tuple[Source, list[Piece]]]


def shared_vector_folder() -> Path:
    """Where runs without a workspace keep vectors for one another."""
    return Path(os.environ.get("TAGWEAVE_SHARED_VECTORS") or cache_folder() / "vectors").absolute()


def find_sources(manifest: Manifest, arguments: Sequence[str], min_size: int | None) -> Found:
    """The pieces of the sources named, or of all earlier sources if none is."""
    if min_size is not None and min_size < 1:
        raise InputError(f"The least image size must be 1 or more, not {min_size}.")
    sources = {} if arguments else dict(manifest.sources)
    for argument in arguments:
        earlier = manifest.sources.get(identity := source_identity(argument))
        sources[identity] = Source(argument, str(Path.cwd()), earlier.min_size if earlier else DEFAULT_MIN_SIZE)
    if not sources:
        raise InputError("Name at least one source: an archive, a mirrored site or a folder of images.")
    return {
        identity: (replace(source, min_size=min_size or source.min_size), discover(source.argument, Path(source.base)))
        for identity, source in sources.items()
    }


def choose_encoder(manifest: Manifest, name: str | None, full_precision: bool) -> EncoderSpec:
    """A workspace keeps its encoder until the user asks for another."""
    kept = EncoderSpec.from_json(manifest.encoder) if manifest.encoder else None
    if kept and name is None and not full_precision:
        return kept
    name = name or (kept.name if kept else None)
    return resolve_encoder(name, full_precision) if name else resolve_encoder(full_precision=full_precision)


def add_sources(workspace: Workspace, found: Found, spec: EncoderSpec, ray: str | None = None) -> None:
    with workspace.writing(), open_runner(ray, workspace.path) as runner:
        workspace.commit(replace(workspace.manifest, unfinished=[source.name for source, _ in found.values()]))
        sources = workspace.manifest.sources | _scan(workspace, found, runner)
        failures = _embed(workspace, _scans(workspace, sources), spec, runner)
        _commit(workspace, sources, spec, failures)


def remove_sources(workspace: Workspace, arguments: Sequence[str]) -> None:
    """Vectors and verdicts stay, so adding the source again costs only a scan."""
    with workspace.writing():
        sources = dict(workspace.manifest.sources)
        for argument in dict.fromkeys(arguments):
            as_typed = [identity for identity, source in sources.items() if argument in (source.argument, source.name)]
            identity = source_identity(argument)
            if identity not in sources and len(as_typed) != 1:
                known = ", ".join(source.name for source in sources.values()) or "none"
                raise InputError(f"{argument} is not a source of this workspace. Its sources: {known}.")
            del sources[identity if identity in sources else as_typed[0]]
        _commit(workspace, sources, EncoderSpec.from_json(workspace.encoder), _earlier_failures(workspace))


def _scan(workspace: Workspace, found: Found, runner: Runner) -> dict[str, Source]:
    def job(piece: Piece, min_size: int, key: str) -> ScanJob:
        return ScanJob(piece, min_size, workspace.scan_folder / scan_name(key, min_size))

    everything = (job(piece, source.min_size, piece.key) for source, pieces in found.values() for piece in pieces)
    jobs = list({each.shard: each for each in everything if not each.shard.is_dir()}.values())
    errors = []
    if jobs:
        with task("Scanning", sum(each.piece.size for each in jobs), "bytes") as advance:
            errors = runner.scan(jobs, advance)
    # A piece that failed is listed under another key, so that the next run tries it again.
    failed = {}
    for (piece, min_size, _), error in zip(jobs, errors, strict=True):
        if error:
            failed[piece.key] = f"{piece.key}-failed"
            batch = Batch()
            batch.rows["skipped"].append((piece.name, error.reason, error.detail))
            batch.outcomes[SKIPPED] += 1
            write_scan(job(piece, min_size, failed[piece.key]).shard, [batch.take()])
    return {
        identity: replace(source, pieces=[failed.get(piece.key, piece.key) for piece in pieces])
        for identity, (source, pieces) in found.items()
    }


def _scans(workspace: Workspace, sources: Mapping[str, Source]) -> list[Path]:
    """The sources' shards, in an order that does not depend on the order of adding."""
    names = dict.fromkeys(name for identity in sorted(sources) for name in sources[identity].scans)
    return [workspace.scan_folder / name for name in names]


def _earlier_failures(workspace: Workspace) -> pl.DataFrame:
    return workspace.catalog.failures.collect() if workspace.manifest.catalog else FAILURE_SCHEMA.to_frame()


def _embed(workspace: Workspace, scans: Sequence[Path], spec: EncoderSpec, runner: Runner) -> pl.DataFrame:
    """Give every image a vector, and return the failures."""
    shards, settled = workspace.vector_shards(spec.key), _earlier_failures(workspace).filter(~pl.col("retry"))
    images = read_scans(scans)["images"].select("sha256", "location")

    def lacking() -> pl.DataFrame:
        done = pl.concat([shards.places().select("sha256"), settled.lazy().select("sha256")])
        new = images.join(done, on="sha256", how="anti", maintain_order="left")
        return new.unique("sha256", keep="first", maintain_order=True).collect()

    new, shared = lacking(), VectorShards(shared_vector_folder() / spec.key)
    if new.height and shared != shards and shards.borrow(shared, new.lazy()):
        new = lacking()
    failures: list[Failure] = []
    if new.height:
        with task("Embedding", new.height, "images") as advance:
            failures = runner.embed(spec, new, shards, advance)
    return pl.concat([settled, pl.DataFrame(failures, FAILURE_SCHEMA, orient="row")])


def _commit(workspace: Workspace, sources: dict[str, Source], spec: EncoderSpec, failures: pl.DataFrame) -> None:
    previous = workspace.manifest.catalog
    catalog = build_catalog(workspace, _scans(workspace, sources), spec.key, failures)
    workspace.commit(Manifest(sources, spec.to_json(), catalog.version, dict(catalog.summary)))
    workspace.discard_unused(spare_catalog=previous)
