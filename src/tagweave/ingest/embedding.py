"""Images to vector shards, the same here and on Ray."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import polars as pl

from tagweave.errors import ItemError
from tagweave.execution.pool import CRASHED, TIMED_OUT
from tagweave.features.decoding import Undecoded, Unread
from tagweave.features.embedding import NO_VECTOR, NOT_FINITE, Embedder, GivenVectors
from tagweave.features.encoder import EncoderSpec
from tagweave.progress import Advance
from tagweave.sources.pictures import OUT_OF_MEMORY
from tagweave.sources.reading import is_read_alone, read_images
from tagweave.sources.storage import CHANGED, UNREADABLE
from tagweave.workspace.shared_vectors import SharedVectors
from tagweave.workspace.vectors import VectorRow, VectorShards

if TYPE_CHECKING:
    from tagweave.execution.ray_runner import RayRunner

Result = TypeVar("Result")

# A kill loses at most this much embedding.
_SECONDS_A_SHARD = 30
_BYTES_A_SHARD = 32 << 20
_MOST_IMAGES_A_TASK = 2048
_MOST_IMAGES_HERE = 1 << 17
_TASKS_AN_ACTOR = 4  # At least, so that actors end together.
_IDENTITIES = pl.Schema({"sha256": pl.String, "content_id": pl.String, "signature": pl.Binary})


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
    """Whether a failure to read, decode or encode an image may be the machine's, and not the image's."""
    return reason in (CRASHED, TIMED_OUT, NOT_FINITE, NO_VECTOR, UNREADABLE, CHANGED) or detail == OUT_OF_MEMORY


class Embedders:
    """One on this machine, or one for each of a cluster's actors. `images` have a sha256 and a location."""

    def __init__(self, spec: EncoderSpec, local: Embedder | None, remote: Any = None) -> None:
        self.spec, self._local, self._remote = spec, local, remote

    @classmethod
    @contextmanager
    def open(cls, spec: EncoderSpec, runner: "RayRunner | None") -> Iterator["Embedders"]:
        with runner.actors(partial(Embedder, spec)) if runner else Embedder(spec) as opened:
            yield cls(spec, opened) if isinstance(opened, Embedder) else cls(spec, None, opened)

    def embed(self, images: pl.DataFrame, stores: Stores, advance: Advance) -> list[Failure]:
        # With no cuts by the clock a retry writes the same shards again, in place of a second copy.
        work = partial(embed_to_shards, stores=stores, seconds_a_shard=_SECONDS_A_SHARD if self._local else math.inf)
        return [failure for failed in self._map(work, images, advance) for failure in failed]

    def identify(self, images: pl.DataFrame, advance: Advance) -> Iterator[pl.DataFrame]:
        """sha256, content_id and signature of those that can be decoded, in parts of no order."""
        return self._map(_identities, images, advance)

    def _map(self, work: Callable[..., Result], images: pl.DataFrame, advance: Advance) -> Iterator[Result]:
        images = images.select("sha256", "location")
        if self._local:
            yield from (work(self._local, part, advance=advance) for part in images.iter_slices(_MOST_IMAGES_HERE))
            return
        size = min(_MOST_IMAGES_A_TASK, math.ceil(images.height / (_TASKS_AN_ACTOR * self._remote.count)))
        parts = list(images.iter_slices(max(size, 1)))
        for index, result in self._remote.map(work, parts):
            yield result
            advance(parts[index].height)


def embed_to_shards(
    embedder: Embedder | GivenVectors,
    images: pl.DataFrame,
    stores: Stores,
    advance: Advance = lambda count: None,
    seconds_a_shard: float = _SECONDS_A_SHARD,
) -> list[Failure]:
    """Embed `images` (sha256, location), and return those that failed."""
    failures: list[Failure] = []
    rows: dict[VectorRow, bytes] = {}  # With the key to each one's signature.

    def fail(sha256: str, error: ItemError) -> None:
        failures.append(Failure(sha256, error.reason, error.detail, may_pass(error.reason, error.detail)))
        advance(1)

    def store(full: dict[VectorRow, bytes]) -> None:
        if stores.shared:
            stores.shared.keep(list(full), list(full.values()))
        stores.shards.write(list(full))

    size, started = 0, time.monotonic()
    try:
        for sha256, result in embedder.embed(_pictures(images, fail), stores.shared.salt if stores.shared else b""):
            if isinstance(result, ItemError):
                fail(sha256, result)
                continue
            advance(1)
            row = VectorRow(sha256, result.content_id, result.signature, result.vector.tobytes(), result.windows)
            rows[row], size = result.secret, size + sum(map(len, row))
            if size >= _BYTES_A_SHARD or time.monotonic() - started >= seconds_a_shard:
                full, rows, size, started = rows, {}, 0, time.monotonic()
                store(full)
    finally:  # Ctrl-C keeps what is done.
        store(rows)
    return failures


def _identities(embedder: Embedder, images: pl.DataFrame, advance: Advance = lambda count: None) -> pl.DataFrame:
    rows = []
    for sha256, found in embedder.identify(_pictures(images, lambda sha256, error: advance(1))):
        advance(1)
        if not isinstance(found, ItemError):
            rows.append((sha256, found.content_id, found.signature))
    return pl.DataFrame(rows, _IDENTITIES, orient="row")


def _pictures(images: pl.DataFrame, fail: Callable[[str, ItemError], None]) -> Iterator[tuple[str, Undecoded]]:
    """Workers read what they can. The rest is read here, in one pass over each container."""
    places = list(zip(images["sha256"], images["location"], map(is_read_alone, images["location"]), strict=True))
    contents = read_images(location for _, location, is_alone in places if not is_alone)
    for sha256, location, is_alone in places:
        if isinstance(content := Unread(location) if is_alone else next(contents), ItemError):
            fail(sha256, content)
        else:
            yield sha256, Undecoded(content, sha256)
