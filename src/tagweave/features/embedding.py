"""Images to vectors. Worker processes decode while the encoder runs."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tagweave.errors import ItemError
from tagweave.execution.pool import WorkerPool
from tagweave.features.decoding import Decoded, Undecoded, prepare
from tagweave.features.encoder import Encoder, EncoderSpec, load_encoder
from tagweave.features.encoder.framing import Framing
from tagweave.features.encoder.sizes import framings
from tagweave.features.encoder.windows import pack_windows

Items = Iterable[tuple[str, bytes | Undecoded]]

DECODE_SECONDS = 30.0
NOT_FINITE = "no finite vector"
NO_VECTOR = "no vector"

# A decoder is sent this many bytes at once, counting both the files and the pixels that come back.
_BYTES_A_MESSAGE = 1 << 19
# At full precision a JPEG is decoded this much larger than the model needs, where a draft leaves no trace.
_FULL_PRECISION_MARGIN = 4
_SIDE_FOR_A_SIGNATURE = 224
_BYTES_OF_AN_UNREAD_FILE = 1 << 17
_BATCHES_A_WAIT = 32  # A picture of a rare size waits so long for others of that size.


@dataclass(frozen=True, slots=True)
class Embedded:
    vector: NDArray[np.float16]
    windows: bytes
    content_id: str
    signature: bytes
    secret: bytes = b""


@dataclass
class _Batch:
    """Pictures of one size."""

    pictures: list[Decoded] = field(default_factory=list)
    results: Future[list[Embedded | ItemError]] | None = None


class Embedder:
    """Owns a model and its decoders, which start with the first image and use `cores` (by default, all).

    One that is `prompt` answers a lone image sooner. Several threads may use it once the encoder is loaded.
    """

    def __init__(self, spec: EncoderSpec, cores: int | None = None, prompt: bool = False) -> None:
        self.spec, self._cores, self._prompt = spec, cores, prompt
        self.framings = framings(spec)
        margin = _FULL_PRECISION_MARGIN if spec.mode == "full" else 1
        self._at_least = max(self.framings[0].detail * margin, _SIDE_FOR_A_SIGNATURE)
        self._decoders = WorkerPool(cores, DECODE_SECONDS)
        self._encoder: Encoder | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def encoder(self) -> Encoder:
        self._encoder = self._encoder or load_encoder(self.spec, self._cores, self._prompt)
        return self._encoder

    def close(self) -> None:
        self._decoders.close()
        self._encoder = None

    def embed(self, items: Items, salt: bytes = b"") -> Iterator[tuple[str, Embedded | ItemError]]:
        """For each (key, image), in order, the key and the result. Only a few batches are read ahead."""
        keys: deque[str] = deque()
        for result in self._encode_all(_decoded(self._decoders, items, keys, self.framings, self._at_least, salt)):
            yield keys.popleft(), result

    def identify(self, items: Items) -> Iterator[tuple[str, Decoded | ItemError]]:
        """Like `embed`, but only as far as the signature."""
        keys: deque[str] = deque()
        for result in _decoded(self._decoders, items, keys, [], self._at_least, b""):
            yield keys.popleft(), result

    def _encode_all(self, decoded: Iterator[Decoded | ItemError]) -> Iterator[Embedded | ItemError]:
        waiting: deque[tuple[_Batch, int] | ItemError] = deque()
        filling: dict[tuple[int, int], _Batch] = {}
        running: deque[Future[list[Embedded | ItemError]]] = deque()
        streams: ThreadPoolExecutor | None = None

        def start(size: tuple[int, int]) -> None:
            nonlocal streams
            streams = streams or ThreadPoolExecutor(self.encoder.streams, "tagweave-encoder")
            batch = filling.pop(size)
            batch.results, batch.pictures = streams.submit(_encode, self.encoder, batch.pictures), []
            running.append(batch.results)
            if len(running) > 3 * self.encoder.streams:
                running.popleft().result()

        def ready(backlog: int) -> Iterator[Embedded | ItemError]:
            """What is done, and more until only `backlog` are left."""
            while waiting:
                if isinstance(head := waiting[0], tuple):
                    batch, place = head
                    if len(waiting) <= backlog and not (batch.results and batch.results.done()):
                        return
                    if batch.results is None:
                        start(batch.pictures[0].size)
                    assert batch.results
                    result = batch.results.result()[place]
                else:
                    result = head
                waiting.popleft()
                yield result

        try:
            for picture in decoded:
                if isinstance(picture, ItemError):
                    waiting.append(picture)
                    continue
                batch, encoder = filling.setdefault(picture.size, _Batch()), self.encoder
                waiting.append((batch, len(batch.pictures)))
                batch.pictures.append(picture)
                if len(batch.pictures) >= (full := encoder.batch_size(picture.size)):
                    start(picture.size)
                    yield from ready(_BATCHES_A_WAIT * encoder.streams * full)
            for size in list(filling):
                start(size)
            yield from ready(0)
        finally:
            if streams:
                streams.shutdown(cancel_futures=True)


class GivenVectors:
    """Stands in for an `Embedder` where the user has the vectors. Images are decoded only to know their copies."""

    def __init__(self, by_sha256: Mapping[str, NDArray[np.float16]]) -> None:
        self._vectors = by_sha256

    def embed(self, items: Items, salt: bytes = b"") -> Iterator[tuple[str, Embedded | ItemError]]:
        keys: deque[str] = deque()
        with WorkerPool(timeout=DECODE_SECONDS) as pool:
            for found in _decoded(pool, items, keys, [], _SIDE_FOR_A_SIGNATURE, salt):
                if (vector := self._vectors.get(key := keys.popleft())) is None:
                    yield key, ItemError(NO_VECTOR, "its row has no finite vector of the usual length")
                else:
                    yield key, found if isinstance(found, ItemError) else _embedded(found, vector, b"")


def _decoded(
    pool: WorkerPool, items: Items, keys: deque[str], sizes: list[Framing], at_least: int, salt: bytes
) -> Iterator[Decoded | ItemError]:
    """Each item's key joins `keys` as it is taken."""
    pixel_bytes = 3 * sizes[0].size[0] * sizes[0].size[1] if sizes else 1024

    def pictures() -> Iterator[Undecoded]:
        for key, picture in items:
            keys.append(key)
            yield picture if isinstance(picture, Undecoded) else Undecoded(picture)

    def weigh(picture: Undecoded) -> int:
        return pixel_bytes + (len(picture.content) if isinstance(picture.content, bytes) else _BYTES_OF_AN_UNREAD_FILE)

    return pool.map(partial(prepare, sizes, at_least, salt), pictures(), _BYTES_A_MESSAGE, weigh)


def _encode(encoder: Encoder, pictures: list[Decoded]) -> list[Embedded | ItemError]:
    pixels = np.frombuffer(bytearray().join(picture.pixels for picture in pictures), np.uint8)
    views = encoder.encode(pixels.reshape(len(pictures), *pictures[0].size[::-1], 3))
    are_finite = np.isfinite(views.sum(axis=(1, 2)))
    views[~are_finite] = 0
    vectors = views[:, 0].astype(np.float16)
    rows = zip(pictures, vectors, pack_windows(views[:, 1:], vectors), are_finite, strict=True)
    return [
        _embedded(picture, vector, windows.tobytes()) if is_finite else ItemError(NOT_FINITE, "try full precision")
        for picture, vector, windows, is_finite in rows
    ]


def _embedded(picture: Decoded, vector: NDArray[np.float16], windows: bytes) -> Embedded:
    return Embedded(vector, windows, picture.content_id, picture.signature, picture.secret)
