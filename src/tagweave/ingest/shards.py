"""The two units of work in `add`. Each turns its input into shards, and runs the same locally and on Ray."""

import hashlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from tagweave.errors import ItemError
from tagweave.execution.pool import CRASHED, TIMED_OUT, WorkerPool
from tagweave.features.embedding import NO_VECTOR, NOT_FINITE, Embedder, GivenVectors
from tagweave.features.encoder import EncoderSpec
from tagweave.progress import Advance
from tagweave.sources.pictures import OUT_OF_MEMORY
from tagweave.sources.pictures.identity import is_frame
from tagweave.sources.pieces import Piece
from tagweave.sources.reading import read_images
from tagweave.sources.scanning import scan
from tagweave.sources.storage import DENIED, UNREADABLE
from tagweave.sources.suffixes import RAW_NAME
from tagweave.workspace.scans import Scan, write_scan
from tagweave.workspace.shared_vectors import SharedVectors
from tagweave.workspace.vectors import VectorRow, VectorShards

if TYPE_CHECKING:
    from tagweave.execution.ray_runner import RayRunner

# A kill loses at most this much embedding.
_SECONDS_A_SHARD = 30
_BYTES_A_SHARD = 32 << 20
_BYTES_WORTH_STARTING_WORKERS = 32 << 20
_MOST_IMAGES_A_TASK = 2048
_TASKS_AN_ACTOR = 4  # At least, so that actors end together.


class ScanJob(NamedTuple):
    piece: Piece
    min_size: int
    scan: Scan


class Stores(NamedTuple):
    """Where new vectors go."""

    shards: VectorShards
    shared: SharedVectors | None = None


class Failure(NamedTuple):
    """An image that got no vector."""

    sha256: str
    reason: str
    detail: str
    retry: bool  # The cause may pass, unlike a fault in the image's own bytes.


def may_pass(reason: str, detail: str) -> bool:
    """Whether a failure to decode or encode an image may be the machine's, and not the image's."""
    return reason in (CRASHED, TIMED_OUT, NOT_FINITE, NO_VECTOR) or detail == OUT_OF_MEMORY


def scan_all(jobs: Sequence[ScanJob], advance: Advance, runner: "RayRunner | None") -> list[ItemError | None]:
    """Write each job's shard, counting bytes. Returns, job by job, what prevented that."""
    is_small = len(jobs) == 1 or sum(job.piece.size for job in jobs) < _BYTES_WORTH_STARTING_WORKERS
    paths = (entry.path for job in jobs for entry in job.piece.entries)
    may_crash = any(RAW_NAME.search(path) or path.lower().endswith(".zim") for path in paths)  # In native libraries.
    if runner is None and is_small and not may_crash:
        return [scan_to_shard(job, advance) for job in jobs]
    errors: list[ItemError | None] = [None] * len(jobs)
    with WorkerPool(timeout=None) as pool:
        for index, error in runner.map(scan_to_shard, jobs) if runner else enumerate(pool.map(scan_to_shard, jobs)):
            errors[index] = error
            advance(jobs[index].piece.size)
    return errors


def embed_all(
    spec: EncoderSpec, images: pl.DataFrame, stores: Stores, advance: Advance, runner: "RayRunner | None"
) -> list[Failure]:
    """Write the vectors of `images` (sha256, location), counting images."""
    if runner is None:
        with Embedder(spec) as embedder:
            return embed_to_shards(embedder, images, stores, advance)

    def start() -> Callable[[pl.DataFrame], list[Failure]]:
        # With no cuts by the clock a retry writes the same shards again, in place of a second copy.
        return partial(embed_to_shards, Embedder(spec), stores=stores, seconds_a_shard=math.inf)

    size = min(_MOST_IMAGES_A_TASK, math.ceil(images.height / (_TASKS_AN_ACTOR * runner.actors)))
    parts, failures = list(images.iter_slices(size)), []
    for index, failed in runner.map_on_actors(start, parts):
        failures += failed
        advance(parts[index].height)
    return failures


def scan_to_shard(job: ScanJob, advance: Advance | None = None) -> ItemError | None:
    """Returns what prevented the scan, if anything did."""

    def batches() -> Iterator[dict[str, pl.DataFrame]]:
        try:
            yield from scan(job.piece, job.min_size, advance)
        except OSError as error:  # In reading. A failure to write the shard stops the job.
            raise ItemError(UNREADABLE, str(error)) from error

    unreadable = [entry.address for entry in job.piece.entries if entry.reason or entry.stamp.endswith(DENIED)]
    try:
        write_scan(job.scan, batches(), unreadable, job.piece.digest_beside)
    except ItemError as error:
        return error
    return None


def embed_to_shards(
    embedder: "Embedder | GivenVectors",
    images: pl.DataFrame,
    stores: Stores,
    advance: Advance = lambda count: None,
    seconds_a_shard: float = _SECONDS_A_SHARD,
) -> list[Failure]:
    """Embed `images` (sha256, location), and return those that failed."""
    failures: list[Failure] = []
    keys: dict[str, bytes] = {}

    def readable() -> Iterator[tuple[str, bytes]]:
        for sha256, data in zip(images["sha256"], read_images(images["location"]), strict=True):
            if isinstance(data, bytes) and (hashlib.sha256(data).hexdigest() == sha256 or is_frame(data)):
                if stores.shared:
                    keys[sha256] = stores.shared.key_of(data)
                yield sha256, data
                continue
            error = data if isinstance(data, ItemError) else ItemError("changed while being read")
            failures.append(Failure(sha256, error.reason, error.detail, retry=True))
            advance(1)

    def store(rows: list[VectorRow]) -> None:
        if stores.shared:
            stores.shared.keep(rows, [keys.pop(row.sha256) for row in rows])
        stores.shards.write(rows)

    rows: list[VectorRow] = []
    size, started = 0, time.monotonic()
    try:
        for sha256, result in embedder.embed(readable()):
            advance(1)
            if isinstance(result, ItemError):
                failures.append(Failure(sha256, result.reason, result.detail, may_pass(result.reason, result.detail)))
                continue
            rows.append(VectorRow(sha256, result.content_id, result.signature, result.vector.tobytes(), result.windows))
            size += sum(map(len, rows[-1]))
            if size >= _BYTES_A_SHARD or time.monotonic() - started >= seconds_a_shard:
                full, rows, size, started = rows, [], 0, time.monotonic()
                store(full)
    finally:  # Ctrl-C keeps what is done.
        store(rows)
    return failures
