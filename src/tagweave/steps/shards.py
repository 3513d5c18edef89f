"""The two units of work in `add`. Each turns its input into shards, and runs the same locally and on Ray."""

import hashlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl

from tagweave.errors import ItemError
from tagweave.features.embedding import Embedder
from tagweave.progress import Advance
from tagweave.sources.discovery import Piece
from tagweave.sources.reading import read_images
from tagweave.sources.scanning import scan
from tagweave.workers import CRASHED, TIMED_OUT
from tagweave.workspace.scans import write_scan
from tagweave.workspace.vectors import VectorRow, VectorShards

# A kill loses at most this much embedding.
_SECONDS_A_SHARD = 30
_BYTES_A_SHARD = 32 << 20


class ScanJob(NamedTuple):
    piece: Piece
    min_size: int
    shard: Path


class Failure(NamedTuple):
    """An image that got no vector."""

    sha256: str
    reason: str
    detail: str
    retry: bool  # The cause may pass, unlike a fault in the image's own bytes.


def scan_to_shard(job: ScanJob, advance: Advance | None = None) -> ItemError | None:
    """Returns what prevented the scan, if anything did."""

    def batches() -> Iterator[dict[str, pl.DataFrame]]:
        try:
            yield from scan(job.piece, job.min_size, advance)
        except OSError as error:  # In reading. A failure to write the shard stops the job.
            raise ItemError("unreadable file", str(error)) from error

    try:
        write_scan(job.shard, batches())
    except ItemError as error:
        return error
    return None


def embed_to_shards(
    embedder: Embedder,
    images: pl.DataFrame,
    shards: VectorShards,
    advance: Advance = lambda count: None,
    seconds_a_shard: float = _SECONDS_A_SHARD,
) -> list[Failure]:
    """Embed `images` (sha256, location), and return those that failed."""
    failures: list[Failure] = []

    def readable() -> Iterator[tuple[str, bytes]]:
        for sha256, data in zip(images["sha256"], read_images(images["location"]), strict=True):
            if isinstance(data, bytes) and hashlib.sha256(data).hexdigest() == sha256:
                yield sha256, data
                continue
            error = data if isinstance(data, ItemError) else ItemError("changed while being read")
            failures.append(Failure(sha256, error.reason, error.detail, retry=True))
            advance(1)

    rows: list[VectorRow] = []
    size, started = 0, time.monotonic()
    try:
        for sha256, result in embedder.embed(readable()):
            advance(1)
            if isinstance(result, ItemError):
                failures.append(Failure(sha256, result.reason, result.detail, result.reason in (CRASHED, TIMED_OUT)))
                continue
            rows.append(VectorRow(sha256, result.content_id, result.signature, result.vector.tobytes(), result.windows))
            size += sum(map(len, rows[-1]))
            if size >= _BYTES_A_SHARD or time.monotonic() - started >= seconds_a_shard:
                full, rows, size, started = rows, [], 0, time.monotonic()
                shards.write(full)
    finally:  # Ctrl-C keeps what is done.
        shards.write(rows)
    return failures
