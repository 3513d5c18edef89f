"""Gathers the images of concurrent requests into the batches at which the encoder is fastest."""

import io
import threading
from collections import deque
from concurrent.futures import Future
from typing import Self

from PIL import Image

from tagweave.arrays import Array
from tagweave.errors import ItemError, OverloadedError
from tagweave.scoring.tagger import Tagger, Upload

MOST_WAITING = 1024
_SECONDS_TO_FILL_A_BATCH = 0.02

Job = tuple[Upload, Future[Array | ItemError]]


class Batcher:
    """A lone image goes at once. While others are at work, one waits a moment for company."""

    def __init__(self, tagger: Tagger) -> None:
        self.tagger, encoder = tagger, tagger.embedder.encoder
        self._size, self._working, self._is_closed = encoder.batch_size(tagger.embedder.framings[0].size), 0, False
        self._waiting: deque[Job] = deque()
        self._changed, self._gathering = threading.Condition(), threading.Lock()
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(encoder.streams)]

    def __enter__(self) -> Self:
        for framing in self.tagger.embedder.framings:  # Starts the decoders, and compiles for every shape.
            Image.new("RGB", framing.size, "grey").save(picture := io.BytesIO(), "JPEG")
            for count in self._size * len(self._threads), 1:
                self.tagger.score([Upload(picture.getvalue(), "warming up")] * count)
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def submit(self, uploads: list[Upload]) -> list[Future[Array | ItemError]]:
        jobs: list[Job] = [(upload, Future()) for upload in uploads]
        with self._changed:
            if len(self._waiting) + len(jobs) > MOST_WAITING:
                raise OverloadedError(f"Over {MOST_WAITING:,} images would be waiting. Try again in a moment.")
            self._waiting += jobs
            self._changed.notify_all()
        return [future for _, future in jobs]

    def _work(self) -> None:
        while (batch := self._next_batch()) is not None:
            try:
                results = self.tagger.score(upload for upload, _ in batch)
            except Exception as error:  # It fails these requests, and not the service.
                for _, future in batch:
                    future.set_exception(error)
                continue
            finally:
                with self._changed:
                    self._working -= 1
            for (_, future), result in zip(batch, results, strict=True):
                future.set_result(result)

    def _next_batch(self) -> list[Job] | None:
        with self._gathering, self._changed:
            self._changed.wait_for(lambda: self._waiting or self._is_closed)
            if self._is_closed:
                return None
            if self._working:
                self._changed.wait_for(lambda: len(self._waiting) >= self._size, _SECONDS_TO_FILL_A_BATCH)
            self._working += 1
            batch = [self._waiting.popleft() for _ in range(min(self._size, len(self._waiting)))]
        return [job for job in batch if job[1].set_running_or_notify_cancel()]
