"""Pieces to scan shards, the same here and on Ray."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from tagweave.errors import ItemError
from tagweave.execution.pool import WorkerPool
from tagweave.progress import Advance
from tagweave.sources.pieces import Piece
from tagweave.sources.scanning import scan
from tagweave.sources.storage import DENIED, UNREADABLE
from tagweave.sources.suffixes import RAW_NAME
from tagweave.workspace.scans.shards import Scan, write_scan

if TYPE_CHECKING:
    from tagweave.execution.ray_runner import RayRunner

_BYTES_WORTH_STARTING_WORKERS = 32 << 20


class ScanJob(NamedTuple):
    piece: Piece
    min_size: int
    scan: Scan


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
