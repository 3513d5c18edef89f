"""A saved model that tags single pictures. It needs no workspace, and changes nothing."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, islice
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from tagweave.arrays import Array
from tagweave.errors import InputError, ItemError
from tagweave.features.embedding import Embedded, Embedder
from tagweave.labels.rules import Rules
from tagweave.labels.tagging import tags
from tagweave.scoring.model import Model, read_model
from tagweave.scoring.predicting import score_images
from tagweave.sources.pictures.loading import picture_bytes
from tagweave.spreadsheets.reading import storable

_IMAGES_SCORED_AT_ONCE = 256


class Upload(NamedTuple):
    data: bytes
    text: str = ""


def score_uploads(model: Model, embedder: Embedder, uploads: Iterable[Upload]) -> Iterator[Array | ItemError]:
    """Each picture's probabilities, or why it has none."""
    embedded = embedder.embed((text, data) for data, text in uploads)
    while batch := list(islice(embedded, _IMAGES_SCORED_AT_ONCE)):
        images, texts = (
            [one for _, one in batch if isinstance(one, Embedded)],
            [t for t, one in batch if isinstance(one, Embedded)],
        )
        rows = iter(score_images(model, images, texts).probabilities if images else ())
        yield from (one if isinstance(one, ItemError) else next(rows) for _, one in batch)


class Tagger:
    """What `tagweave.load` returns. The encoder is loaded for the first picture, and kept until `close`."""

    def __init__(self, path: Path) -> None:
        self.model = read_model(path)
        self.labels = self.model.labels
        self.thresholds = self.model.weights.content.thresholds  # Those for a picture without links.
        with path.open("rb") as file:
            self.sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        self.rules = Rules(self.model.settings.taxonomy, self.labels)
        self.embedder = Embedder(self.model.encoder, prompt=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.embedder.close()

    def predict(self, images: Any, text: str | Iterable[str | None] | None = None) -> pl.DataFrame:
        """One row for each path, bytes or PIL image, with its `tags` and each `p_<label>`. `text` has their captions.

        A picture that cannot be read has nulls, and the cause in `skipped`.
        """
        pictures = list(images) if _is_several(images) else [images]
        given = [None] * len(pictures) if text is None else [text] if isinstance(text, str) else list(text)
        if len(given) != len(pictures):
            raise InputError(f"Give a text, or None, for each of the {len(pictures):,} pictures, not {len(given):,}.")
        hashes: list[str | None] = []
        unread: dict[int, ItemError] = {}

        def uploads() -> Iterator[Upload]:
            for row, (picture, caption) in enumerate(zip(pictures, given, strict=True)):
                if isinstance(data := picture_bytes(picture), ItemError):
                    unread[row], data = data, b""
                hashes.append(hashlib.sha256(data).hexdigest() if data else None)
                yield Upload(data, storable(caption) if isinstance(caption, str) else "")

        results = [unread.get(row, result) for row, result in enumerate(self.score(uploads()))]
        names = [storable(os.fsdecode(one)) if isinstance(one, str | os.PathLike) else None for one in pictures]
        return self._table(names, hashes, results)

    def score(self, uploads: Iterable[Upload]) -> list[Array | ItemError]:
        return list(score_uploads(self.model, self.embedder, uploads))

    def _table(self, names: Sequence[str | None], hashes: Sequence[str | None], results: Sequence[Any]) -> pl.DataFrame:
        problems = [str(result) if isinstance(result, ItemError) else None for result in results]
        probabilities = np.full((len(results), len(self.labels)), np.nan, np.float32)
        for row in (row for row, problem in enumerate(problems) if not problem):
            probabilities[row] = results[row]
        tagged = tags(probabilities, self.thresholds, rules=self.rules)
        lists = [None if bad else [*compress(self.labels, row)] for bad, row in zip(problems, tagged, strict=True)]
        scores = (
            pl.Series(f"p_{label}", column, nan_to_null=True)
            for label, column in zip(self.labels, probabilities.T, strict=True)
        )
        return pl.DataFrame(
            [
                pl.Series("image", names, pl.String),
                pl.Series("sha256", hashes, pl.String),
                pl.Series("tags", lists, pl.List(pl.String)),
                *scores,
                pl.Series("skipped", problems, pl.String),
            ]
        )


def _is_several(images: object) -> bool:
    return isinstance(images, Iterable) and not isinstance(images, str | bytes | bytearray | memoryview | dict)
