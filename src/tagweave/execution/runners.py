"""Where the work of `add` and of a large `fit` runs: on this machine, or on a Ray cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from tagweave.errors import ItemError
from tagweave.execution.pool import WorkerPool
from tagweave.features.embedding import Embedder
from tagweave.features.encoder import EncoderSpec
from tagweave.ingest.shards import Failure, ScanJob, Stores, embed_to_shards, scan_to_shard
from tagweave.progress import Advance

_BYTES_WORTH_STARTING_WORKERS = 32 << 20


class Runner(Protocol):
    def scan(self, jobs: Sequence[ScanJob], advance: Advance) -> list[ItemError | None]:
        """Write each job's shard, counting bytes. Returns, job by job, what prevented that."""

    def embed(self, spec: EncoderSpec, images: pl.DataFrame, stores: Stores, advance: Advance) -> list[Failure]:
        """Write the vectors of `images` (sha256, location), counting images."""

    def map_large(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        """Yield (index, result), running one item at a time on each machine."""


class LocalRunner:
    def scan(self, jobs: Sequence[ScanJob], advance: Advance) -> list[ItemError | None]:
        errors: list[ItemError | None] = []
        if len(jobs) == 1 or sum(job.piece.size for job in jobs) < _BYTES_WORTH_STARTING_WORKERS:
            return [scan_to_shard(job, advance) for job in jobs]
        with WorkerPool(timeout=None) as pool:
            for job, error in zip(jobs, pool.map(scan_to_shard, jobs), strict=True):
                errors.append(error)
                advance(job.piece.size)
        return errors

    def embed(self, spec: EncoderSpec, images: pl.DataFrame, stores: Stores, advance: Advance) -> list[Failure]:
        with Embedder(spec) as embedder:
            return embed_to_shards(embedder, images, stores, advance)

    def map_large(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        return enumerate(map(function, items))


@contextmanager
def open_runner(ray_address: str | None, workspace: Path) -> Iterator[Runner]:
    if ray_address is None:
        yield LocalRunner()
        return
    from tagweave.execution.cluster import connected

    with connected(ray_address):
        from tagweave.execution.ray_runner import RayRunner

        yield RayRunner(workspace)
