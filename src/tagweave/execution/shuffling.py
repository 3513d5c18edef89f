"""Tables beyond memory, as buckets that are worked through one at a time, here or on Ray.

A small table is one bucket, which stays in memory.
"""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

import polars as pl

from tagweave.files import scratch

if TYPE_CHECKING:
    from tagweave.execution.ray_runner import RayRunner

Result = TypeVar("Result")

BYTES_A_BUCKET = 1 << 30
_SAMPLES_A_BUCKET = 1000
_ROWS_A_BUCKET = 1 << 32  # At most.


def row_count(table: pl.LazyFrame) -> int:
    return int(table.select(pl.len()).collect().item())


@dataclass(frozen=True)
class Shuffler:
    """Where the buckets of one job lie. All its tables have `count` of them."""

    count: int = 1
    folder: Path | None = None
    runner: "RayRunner | None" = None

    @classmethod
    @contextmanager
    def open(cls, size: int, parent: Path, runner: "RayRunner | None" = None) -> Iterator[Self]:
        """For a job that would take `size` bytes of memory in one piece."""
        if size <= BYTES_A_BUCKET:
            yield cls()
            return
        with scratch(parent) as folder:
            yield cls(-(-size // BYTES_A_BUCKET), folder, runner)

    def sliced(self, table: pl.LazyFrame) -> "Buckets":
        """For a table that can skip rows, as a Parquet file can."""
        if self.count == 1:
            return Buckets(self, [table])
        size = -(-row_count(table) // self.count)
        return Buckets(self, [table.slice(bucket * size, size) for bucket in range(self.count)])

    def run(self, function: Callable[[Any], Result], items: Sequence[Any]) -> list[Result]:
        if self.runner is None:
            return list(map(function, items))
        results = dict(self.runner.map(function, items, memory=2 * BYTES_A_BUCKET))
        return [results[index] for index in range(len(items))]


@dataclass(frozen=True)
class Buckets:
    """`kept`, `by`, `home`, `routed` and `ordered` compute and store the rows, and keep the order of like ones."""

    shuffler: Shuffler
    frames: list[pl.LazyFrame]
    height: int | None = None  # Known once the rows are stored.

    def map(self, function: Callable[..., pl.LazyFrame], *others: "Buckets") -> "Buckets":
        """`function` gets a bucket, and the same bucket of each of the `others`."""
        return Buckets(self.shuffler, list(map(function, self.frames, *(other.frames for other in others))))

    def select(self, *columns: Any, **named: Any) -> "Buckets":
        return self.map(lambda frame: frame.select(*columns, **named))

    def with_columns(self, *columns: Any, **named: Any) -> "Buckets":
        return self.map(lambda frame: frame.with_columns(*columns, **named))

    def filter(self, *conditions: Any, **values: Any) -> "Buckets":
        return self.map(lambda frame: frame.filter(*conditions, **values))

    def drop(self, *columns: str) -> "Buckets":
        return self.map(lambda frame: frame.drop(columns))

    def __add__(self, other: "Buckets") -> "Buckets":
        return self.map(lambda one, two: pl.concat([one, two.select(one.collect_schema().names())]), other)

    def meet(self, other: "Buckets", on: Any, how: Literal["inner", "left", "semi", "anti"] = "inner") -> "Buckets":
        """A join of tables whose matching rows are already in the same bucket."""
        return self.map(lambda one, two: one.join(two, on, how, maintain_order="left"), other)

    def join(self, other: "Buckets", on: str, how: Literal["inner", "left", "semi", "anti"] = "inner") -> "Buckets":
        return self.meet(other, on, how) if self.shuffler.count == 1 else self.by(on).meet(other.by(on), on, how)

    def with_rows(self, name: str = "row") -> "Buckets":
        """A number for each row, which also tells its `home`. The rows must come in the same order every time."""
        number = pl.col(name).cast(pl.UInt64)
        frames = (frame.with_row_index(name) for frame in self.frames)
        return Buckets(self.shuffler, [f.with_columns(number + at * _ROWS_A_BUCKET) for at, f in enumerate(frames)])

    def numbered(self, name: str, starts: pl.Expr | None = None) -> "Buckets":
        """Consecutive numbers from 0, for the rows, or for the runs that begin where `starts` holds."""
        steps = pl.repeat(True, pl.len()) if starts is None else starts
        counts = (found.item() for found in self.select(steps.sum()).collect())
        numbers = ((steps.cum_sum() + before - 1).cast(pl.UInt32) for before in accumulate(counts, initial=0))
        frames = [f.select(n.alias(name), pl.all()) for f, n in zip(self.frames, numbers, strict=False)]
        return Buckets(self.shuffler, frames)

    def kept(self) -> "Buckets":
        return self if self.height is not None else self.routed(None)

    def by(self, column: str) -> "Buckets":
        """Equal values go to the same bucket, in any table."""
        return self.routed(pl.col(column).hash() % self.shuffler.count)

    def home(self, column: str = "row") -> "Buckets":
        """To the bucket in which `with_rows` gave the number."""
        return self.routed(pl.col(column) // _ROWS_A_BUCKET)

    def ordered(self, *keys: str | pl.Expr, nulls_last: bool = False) -> "Buckets":
        """Sorted across buckets. Rows with the same first key share one."""
        rows, first = self, pl.col(keys[0]) if isinstance(keys[0], str) else keys[0]
        if (count := self.shuffler.count) > 1 and (height := (rows := self.kept()).height):
            step = max(height // count // _SAMPLES_A_BUCKET, 1)
            sample = pl.concat(rows.select(first.gather_every(step)).collect()).to_series().sort()
            bounds = sample.gather([len(sample) * bucket // count for bucket in range(1, count)])
            rows = rows.routed(pl.lit(bounds).search_sorted(first))
        return rows.map(lambda frame: frame.sort(keys, nulls_last=nulls_last, maintain_order=True)).kept()

    def routed(self, bucket: pl.Expr | None) -> "Buckets":
        """Each row goes to its `bucket`, or stays."""
        if self.shuffler.folder is None:
            [table] = self.collect()
            return Buckets(self.shuffler, [table.lazy()], table.height)
        stem = self.shuffler.folder / secrets.token_hex(6)
        heights = self.shuffler.run(partial(_store, stem, bucket), list(enumerate(self.frames)))
        empty, frames = pl.LazyFrame(schema=self.frames[0].collect_schema()), []
        for target in range(self.shuffler.count):
            files = [_file(stem, source, target) for source, written in enumerate(heights) if target in written]
            frames.append(pl.scan_ipc(files, glob=False) if files else empty)
        return Buckets(self.shuffler, frames, sum(sum(written.values()) for written in heights))

    def is_empty(self) -> bool:
        return not (
            sum(found.item() for found in self.select(pl.len()).collect()) if self.height is None else self.height
        )

    def collect(self) -> list[pl.DataFrame]:
        """For small results."""
        return self.shuffler.run(_collect, self.frames)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return map(_collect, self.frames)

    def write(self, path: Path) -> None:
        frames = self.frames if self.shuffler.count == 1 else self.kept().frames
        pl.concat(frames).sink_parquet(path, compression_level=1)


def _collect(frame: pl.LazyFrame) -> pl.DataFrame:
    return frame.collect(engine="streaming")


def _store(stem: Path, bucket: pl.Expr | None, job: tuple[int, pl.LazyFrame]) -> dict[int, int]:
    """Returns how many rows went to each bucket."""
    source, table = job[0], _collect(job[1])
    if table.is_empty():
        return {}
    if bucket is None:
        pieces = {(source,): table}
    else:
        pieces = table.with_columns(_bucket=bucket).partition_by("_bucket", as_dict=True, include_key=False)
    for (target,), piece in pieces.items():
        piece.write_ipc(_file(stem, source, target), compression="lz4")
    return {target: piece.height for (target,), piece in pieces.items()}


def _file(stem: Path, source: int, target: int) -> str:
    return f"{stem}-{source}-{target}.arrow"
