"""Image bytes to vectors. Worker processes decode while the encoder runs."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tagweave.errors import ItemError
from tagweave.execution.pool import WorkerPool
from tagweave.features.duplicates import signature
from tagweave.features.encoder import Encoder, EncoderSpec, load_encoder
from tagweave.features.encoder.framing import Framing, read_framing
from tagweave.features.encoder.windows import pack_windows
from tagweave.sources.pictures import content_id, decode

DECODE_SECONDS = 30.0
NOT_FINITE = "no finite vector"
NO_VECTOR = "no vector"

# A decoder is sent this many bytes at once, counting both the files and the pixels that come back.
_BYTES_A_MESSAGE = 1 << 19
# At full precision a JPEG is decoded this much larger than the model needs, where a draft leaves no trace.
_FULL_PRECISION_MARGIN = 4
_SIDE_FOR_A_SIGNATURE = 224


@dataclass(frozen=True, slots=True)
class Embedded:
    vector: NDArray[np.float16]
    windows: bytes
    content_id: str
    signature: bytes


class _Decoded(NamedTuple):
    pixels: bytes
    content_id: str
    signature: bytes


class Embedder:
    """Owns a model and its decoders, which start with the first image and use `cores` (by default, all).

    One that is `prompt` answers a lone image sooner. Several threads may use it once the encoder is loaded.
    """

    def __init__(self, spec: EncoderSpec, cores: int | None = None, prompt: bool = False) -> None:
        self.spec, self._cores, self._prompt = spec, cores, prompt
        self._framing = read_framing(spec.checkpoint())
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

    def embed(self, items: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, Embedded | ItemError]]:
        """For each (key, image bytes), in order, the key and the result. Only a few batches are read ahead."""
        keys: deque[str] = deque()
        width, height = self._framing.size
        at_least = self._framing.detail * (_FULL_PRECISION_MARGIN if self.spec.mode == "full" else 1)
        prepare = partial(_prepare, self._framing, at_least)
        contents = _contents(items, keys)
        decoded = self._decoders.map(prepare, contents, _BYTES_A_MESSAGE, lambda data: len(data) + 3 * width * height)
        for result in self._encode_all(decoded):
            yield keys.popleft(), result

    def _encode_all(self, decoded: Iterator[_Decoded | ItemError]) -> Iterator[Embedded | ItemError]:
        for first in decoded:
            if not isinstance(first, ItemError):
                break
            yield first
        else:
            return
        encoder = self.encoder
        pending: deque[Future[list[Embedded | ItemError]]] = deque()
        decoded = chain([first], decoded)
        streams = ThreadPoolExecutor(encoder.streams, "tagweave-encoder")
        try:
            while batch := list(islice(decoded, encoder.batch_size)):
                pending.append(streams.submit(self._encode, encoder, batch))
                if len(pending) > 3 * encoder.streams:
                    yield from pending.popleft().result()
            while pending:
                yield from pending.popleft().result()
        finally:
            streams.shutdown(cancel_futures=True)

    def _encode(self, encoder: Encoder, batch: list[_Decoded | ItemError]) -> list[Embedded | ItemError]:
        pictures = [item for item in batch if isinstance(item, _Decoded)]
        results: deque[Embedded | ItemError] = deque()
        if pictures:
            pixels = np.frombuffer(bytearray().join(picture.pixels for picture in pictures), np.uint8)
            views = encoder.encode(pixels.reshape(len(pictures), *self._framing.size[::-1], 3))
            are_finite = np.isfinite(views.sum(axis=(1, 2)))
            views[~are_finite] = 0
            vectors = views[:, 0].astype(np.float16)
            packed = pack_windows(views[:, 1:], vectors)
            for picture, vector, windows, is_finite in zip(pictures, vectors, packed, are_finite, strict=True):
                embedded = Embedded(vector, windows.tobytes(), picture.content_id, picture.signature)
                results.append(embedded if is_finite else ItemError(NOT_FINITE, "try full precision"))
        return [item if isinstance(item, ItemError) else results.popleft() for item in batch]


class GivenVectors:
    """Stands in for an `Embedder` where the user has the vectors. Images are decoded only to know their copies."""

    def __init__(self, by_sha256: Mapping[str, NDArray[np.float16]]) -> None:
        self._vectors = by_sha256

    def embed(self, items: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, Embedded | ItemError]]:
        keys: deque[str] = deque()
        with WorkerPool(timeout=DECODE_SECONDS) as pool:
            for result in pool.map(_identify, _contents(items, keys), _BYTES_A_MESSAGE, len):
                if (vector := self._vectors.get(key := keys.popleft())) is None:
                    yield key, ItemError(NO_VECTOR, "its row has no finite vector of the usual length")
                else:
                    yield key, result if isinstance(result, ItemError) else Embedded(vector, b"", *result)


def _contents(items: Iterable[tuple[str, bytes]], keys: deque[str]) -> Iterator[bytes]:
    for key, data in items:
        keys.append(key)
        yield data


def _identify(data: bytes) -> tuple[str, bytes]:
    return content_id(data), signature(decode(data, _SIDE_FOR_A_SIGNATURE))


def _prepare(framing: Framing, at_least: int, data: bytes) -> _Decoded:
    image = decode(data, at_least)
    return _Decoded(framing.apply(image).tobytes(), content_id(data), signature(image))
