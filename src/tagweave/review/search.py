"""Ranking images by words or by their likeness to one image."""

import threading
from functools import cached_property, lru_cache
from string import punctuation

import numpy as np
import polars as pl

from tagweave.arrays import Array
from tagweave.features.encoder import EncoderSpec, embed_texts
from tagweave.features.text import image_texts
from tagweave.review.collection import Collection
from tagweave.scoring.ranking import Ids, highest
from tagweave.workspace.store import Workspace

_SEARCHES_KEPT = 8
_MOST_WORDS = 12
_MENTION = 2.0  # Times the root of a match's surprise, in standard deviations of the pixels' likeness to the words.


class Search:
    def __init__(self, workspace: Workspace, collection: Collection) -> None:
        self._workspace, self._collection = workspace, collection
        self._one_at_a_time = threading.Lock()
        self._scores = lru_cache(_SEARCHES_KEPT)(self._score)

    def best(self, query: str | int, count: int) -> Ids:
        """The best matches for some words, or for an image's id."""
        with self._one_at_a_time:
            scores = self._scores(query)
        return highest(scores, scores > -np.inf, count)

    def _score(self, query: str | int) -> Array:
        from tagweave.review.likeness import likeness

        vectors = self._collection.where.vectors
        if not isinstance(query, str):
            scores = likeness(vectors, vectors[query])
            scores[query] = np.inf
            return scores
        mentions, spec = self._mentions(query), EncoderSpec.from_json(self._workspace.encoder)
        if not spec.has_text or not len(vectors):
            return np.where(mentions > 0, mentions, -np.inf)
        scores = likeness(vectors, embed_texts(spec, [query])[0])
        # Words such as a file's name say nothing of pixels, so a low likeness does not count against a mention.
        mentioned = np.maximum(scores, scores.mean()) + _MENTION * scores.std() * mentions
        combined: Array = np.where(mentions > 0, mentioned, scores)
        return combined

    def _mentions(self, words: str) -> Array:
        """How well each image's text matches. A rare word counts for much, and a part of the words for little."""
        surprise, most = np.zeros(self._collection.size, np.float32), 1e-9
        for word in filter(None, [part.strip(punctuation) for part in words.lower().split()[:_MOST_WORDS]]):
            # Words are matched by their start, but not in scripts that are written without spaces.
            start = r"(?-u:\b)" if word[0].isascii() and word[0].isalnum() else ""
            found = self._texts.str.contains(start + pl.escape_regex(word)).to_numpy()
            weight = np.log((len(found) + 2) / (np.count_nonzero(found) + 1))
            surprise[found] += weight
            most += weight
        matches: Array = np.sqrt(surprise) * (surprise / most) ** 2
        return matches

    @cached_property
    def _texts(self) -> pl.Series:
        return image_texts(self._collection.catalog).select(pl.col("text").str.to_lowercase()).collect()["text"]
