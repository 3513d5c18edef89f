"""Ranking images by words, or by their likeness to one image."""

import re
import threading
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from tagweave.arrays import Array
from tagweave.errors import InputError
from tagweave.features.encoder import EncoderSpec, embed_texts
from tagweave.features.word_index import WordIndex
from tagweave.workspace.store import Workspace

LONGEST_QUERY = 2000
_SEARCHES_KEPT = 8
_MENTION = 2.0  # Times the root of a match's surprise, in standard deviations of the pixels' likeness to the words.
_IMAGES_WORTH_A_KERNEL = 1_000_000  # For a single search. Loading Numba takes a second.
_IMAGES_AT_ONCE = 256


class Search:
    """Scores are by image_id, and minus infinity for an image that does not match at all."""

    def __init__(self, workspace: Workspace, once: bool = False) -> None:
        self._once = once
        self._workspace, self._vectors = workspace, workspace.vectors.matrix()
        self._one_at_a_time = threading.Lock()
        self._scores = lru_cache(_SEARCHES_KEPT)(self._score)

    def scores(self, query: str | int) -> Array:
        """For some words, or for an image's id. That image, and any that the words name exactly, gains 1 or more."""
        if isinstance(query, str) and not 0 < len(query.strip()) <= LONGEST_QUERY:
            raise InputError(f"Search for some words, of at most {LONGEST_QUERY:,} characters.")
        with self._one_at_a_time:
            return self._scores(query)

    def likeness(self, vector: Array) -> Array:
        """Each image's cosine to a unit vector."""
        if self._once and len(self._vectors) < _IMAGES_WORTH_A_KERNEL:
            parts = np.split(np.asarray(self._vectors), range(_IMAGES_AT_ONCE, len(self._vectors), _IMAGES_AT_ONCE))
            return np.concatenate(
                [part.astype(np.float32) @ vector for part in parts if len(part)] or [np.empty(0, np.float32)]
            )
        from tagweave.scoring.likeness import likeness

        return likeness(self._vectors, vector)

    def _score(self, query: str | int) -> Array:
        if not isinstance(query, str):
            scores = self.likeness(self._vectors[query])
            scores[query] = 2
            return scores
        query = query.strip().encode(errors="replace").decode()
        (mentions, exact), spec = self._index.look_up(query), EncoderSpec.from_json(self._workspace.encoder)
        if re.fullmatch(r"[0-9a-fA-F]{8,64}", query):
            hashes = self._workspace.catalog.images.filter(pl.col("sha256").str.starts_with(query.lower()))
            exact[hashes.select("image_id").collect().to_series()] += 1
        if not spec.has_text or not len(self._vectors):
            return np.where(mentions + exact > 0, mentions / (1 + mentions) + exact, -np.inf)
        scores = self.likeness(embed_texts(spec, [query])[0])
        # Words such as a file's name say nothing of pixels, so a low likeness does not count against a mention.
        mentioned = np.maximum(scores, scores.mean()) + _MENTION * scores.std() * mentions + exact
        return np.where(mentions + exact > 0, mentioned, scores)

    @cached_property
    def _index(self) -> WordIndex:
        return WordIndex(self._workspace)
