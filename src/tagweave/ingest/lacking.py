"""Finding the images that have no vector, and giving them one, a bounded number at a time."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import polars as pl

from tagweave.execution.shuffling import Shuffler
from tagweave.features.duplicates.copies import KIND
from tagweave.features.encoder import EncoderSpec
from tagweave.ingest.copies import CopyFinder
from tagweave.ingest.embedding import Embedders, Failure, Stores
from tagweave.workspace.manifest import Source
from tagweave.workspace.scans.reading import ScanTables
from tagweave.workspace.shared_vectors import SharedVectors
from tagweave.workspace.store import Workspace
from tagweave.workspace.vectors import VectorShards

if TYPE_CHECKING:
    from tagweave.execution.ray_runner import RayRunner

FAILURE_SCHEMA = pl.Schema({"sha256": pl.String, "reason": pl.String, "detail": pl.String, "retry": pl.Boolean})
_BYTES_AN_IMAGE = 2048
_IMAGES_A_ROUND = 250_000


def embed_lacking(
    workspace: Workspace,
    sources: Iterable[Source],
    scanned: ScanTables,
    spec: EncoderSpec,
    settled: pl.DataFrame,
    runner: "RayRunner | None",
    share: bool,
    among: ScanTables | None = None,
) -> pl.DataFrame:
    """Embed each image that is not among the `settled` failures, and return all failures.

    If it is known to be `among` a few of the scans, the others are not looked through.
    """
    shards, shared = workspace.vector_shards(spec.key), SharedVectors.open(spec.key)
    shards.delete_cut()
    failures: list[Failure] = []
    size = (among or scanned).height("images") * _BYTES_AN_IMAGE
    with Shuffler.open(size, workspace.path, runner) as shuffler, ExitStack() as stack:
        rounds, finder = _lacking(among or scanned, shards, settled, shuffler), None
        if spec.column is not None:
            from tagweave.ingest.given_vectors import store_given_vectors

            failures = store_given_vectors(spec.column, sources, scanned.whole("images"), rounds, shards)
        else:
            for new in filter(len, (shared.lend(images, shards) for images in rounds)):
                finder = finder or CopyFinder(
                    stack.enter_context(Embedders.open(spec, runner)), scanned.whole("images")
                )
                failures += finder.embed_once(new, Stores(shards, shared if share else None))
    return pl.concat([settled, pl.DataFrame(failures, FAILURE_SCHEMA, orient="row")])


def _lacking(
    scanned: ScanTables, shards: VectorShards, settled: pl.DataFrame, shuffler: Shuffler
) -> Iterator[pl.DataFrame]:
    """In the order of the scans, so that each archive is read once."""
    images = scanned.buckets("images", shuffler).select("sha256", "location", "key", *KIND).with_rows()
    hashes = images.select("sha256", "row").filter(~pl.col("sha256").is_in(settled["sha256"].implode())).by("sha256")
    hashes = hashes.map(lambda rows: rows.unique("sha256", keep="first")).kept()
    done = shards.place_buckets(shuffler).select("sha256")
    if shuffler.count == 1:  # The workspace may hold far more than these.
        done = done.meet(hashes, "sha256", "semi")
    rows = hashes.meet(done.by("sha256"), "sha256", "anti").select("row").home()
    for bucket in () if rows.is_empty() else images.meet(rows, "row", "semi").drop("row"):
        yield from bucket.iter_slices(_IMAGES_A_ROUND)
