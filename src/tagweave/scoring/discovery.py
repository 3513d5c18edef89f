"""Labels that describe a collection: frequent, distinct from each other, and plainly present.

A word fits a region of an image if it is among the best of a broad vocabulary there, and the encoder is fairly sure of
it. Words are then taken one by one, each for the most images with a region that no earlier word fits.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from tagweave.arrays import Array
from tagweave.errors import InputError
from tagweave.features import vocabulary
from tagweave.features.encoder import EncoderSpec
from tagweave.features.encoder.windows import WINDOWS, unpack_windows
from tagweave.features.names import unit
from tagweave.features.text import text_of
from tagweave.features.vocabulary.captions import telling_phrases
from tagweave.scoring.ranking import Ids
from tagweave.workspace.store import Workspace

_SAMPLE, _SHARDS_SAMPLED = 4000, 32
_IMAGES_AT_ONCE = 256
_PHRASES_TRIED = 40
_SAME_WORD = 0.85  # At this cosine, a phrase is a word of the vocabulary in another spelling.
_LEAST_AGREEMENT = 0.75  # The chance that an image which says a phrase looks more like it than one which does not.
# In the encoder's own log odds, which are low: a whole caption that is right reaches about 0.
_UNSURE, _SURE = -7, -4.5
_SOFTENING = 0.5
_WINDOW_WEIGHT = 0.8
_LEAST_FIT = 0.5
_LEAST_NEW = 0.2  # Of a word's images, the share that it must be the first to fit.
_LABELS_A_BROAD_ONE = 6
_LEAST_BROAD = 0.03  # The share of the images that one of its kinds must describe best as a whole.
_MOST_OF_ONE_KIND = 0.6  # Beyond this share, the kind's own word says as much as the broad one.
_GROUP_COSINE, _LEAST_GROUP, _MOST_GROUPS = 0.7, 3, 8


class Suggestion(NamedTuple):
    label: str
    images: int  # Estimated from the sample, in a large collection.
    examples: Ids  # The best first.


@dataclass(frozen=True)
class Discovery:
    suggestions: list[Suggestion]
    unnamed: list[Suggestion]  # Groups of like images that no suggestion fits, with empty labels.
    sampled: int
    total: int  # Near-duplicates count once.


def discover_labels(workspace: Workspace, top: int) -> Discovery:
    spec = EncoderSpec.from_json(workspace.encoder)
    if not workspace.catalog.image_count:
        raise InputError("The sources hold no usable image.")
    if not spec.has_text:
        raise InputError(f"Suggestions need an encoder that reads words, such as the default. This is {spec.name}.")
    ids, vectors, windows, total = _sample(workspace)
    own = _own_phrases(workspace, spec, ids, vectors.astype(np.float32))
    words, fits = [*vocabulary.words(), *own], pl.concat(_fits(spec, own, vectors, windows))

    def found(label: str, rows: Array) -> Suggestion:
        return Suggestion(label, round(len(rows) * total / len(ids)), ids[rows])

    chosen = {words[word]: _images_of(fits.filter(word=word)) for word in _cover(fits, len(ids), top)}
    broad = dict(islice(_broad_labels(fits, words), top // _LABELS_A_BROAD_ONE))
    chosen = dict(islice((broad | chosen | broad).items(), top))
    rest = np.setdiff1d(np.arange(len(ids)), np.concatenate([np.empty(0, int), *chosen.values()]))
    suggestions = sorted((found(*pair) for pair in chosen.items()), key=lambda each: -each.images)
    return Discovery(suggestions, [found("", rest[group]) for group in _groups(vectors[rest])], len(ids), total)


def _sample(workspace: Workspace) -> tuple[Ids, Array, Array, int]:
    """Ids, vectors, packed windows, and how many images they stand for. Ids follow hashes, so the first are fair."""
    leaders = workspace.catalog.images.filter(pl.col("image_id") == pl.col("group")).select("image_id")
    places = workspace.vectors.places().join(leaders, "image_id").collect()
    shards = places["shard"].unique().sort().head(_SHARDS_SAMPLED)
    sample = places.filter(pl.col("shard").is_in(shards.implode())).sort("image_id").head(_SAMPLE)
    ids, vectors, windows = map(np.concatenate, zip(*workspace.vectors.batches(sample), strict=True))
    order = np.argsort(ids)
    return ids[order].astype(np.intp), vectors[order], windows[order], places.height


def _own_phrases(workspace: Workspace, spec: EncoderSpec, ids: Ids, vectors: Array) -> dict[str, Array]:
    """Those of the collection's own phrases that can be seen in its pictures, each marking the images that say it."""
    known = {word.lower() for word in vocabulary.words()}
    phrases = telling_phrases(text_of(workspace.catalog, ids.tolist()), vectors, known, _PHRASES_TRIED)
    own, words = vocabulary.word_vectors(spec, list(phrases)), vocabulary.vocabulary_vectors(spec)
    closeness = (unit(own - words.mean(axis=0)) @ unit(words - words.mean(axis=0)).T).max(axis=1)
    ranks = (own @ vectors.T).argsort(axis=1).argsort(axis=1)
    return {
        phrase: said
        for (phrase, said), rank, cosine in zip(phrases.items(), ranks, closeness, strict=True)
        if cosine < _SAME_WORD and (rank[said].mean() - (said.sum() - 1) / 2) / (~said).sum() >= _LEAST_AGREEMENT
    }


def _fits(spec: EncoderSpec, own: dict[str, Array], vectors: Array, windows: Array) -> Iterator[pl.DataFrame]:
    """row, region, word, fit, and whether the word `is_sure` to be the best there.

    A phrase of the collection's own counts only where it is said: to the encoder, every cocktail may be a negroni.
    """
    directions = np.vstack([vocabulary.vocabulary_vectors(spec), vocabulary.word_vectors(spec, list(own))])
    weights = np.array([1, *[_WINDOW_WEIGHT] * WINDOWS], np.float32)
    for start in range(0, len(vectors), _IMAGES_AT_ONCE):
        rows = slice(start, start + _IMAGES_AT_ONCE)
        regions = np.concatenate([vectors[rows, None], unpack_windows(windows[rows], vectors[rows])], axis=1)
        logits = regions.reshape(-1, regions.shape[2]) @ (spec.logit_scale * directions.T) + spec.logit_bias
        for column, said in enumerate(own.values(), -len(own)):
            logits[np.repeat(~said[rows], len(weights)), column] = -np.inf
        behind = logits - logits.max(axis=1, keepdims=True)
        place, word = np.nonzero(behind > np.log(_LEAST_FIT) / _SOFTENING)
        logit, gap, (row, region) = logits[place, word], behind[place, word], np.divmod(place, len(weights))
        fit = weights[region] * np.exp(_SOFTENING * gap) / (1 + np.exp(_UNSURE - logit))
        table = {"row": start + row, "region": region, "word": word, "fit": fit}
        yield pl.DataFrame(table | {"is_sure": (gap == 0) & (logit > _SURE)}).filter(pl.col("fit") > _LEAST_FIT)


def _cover(fits: pl.DataFrame, images: int, top: int) -> Iterator[int]:
    least = math.ceil(math.sqrt(images) / 7)  # 1 of 49, and 10 of 4,000.
    words = fits.group_by("word").agg(images=pl.col("row").n_unique(), sure=pl.col("row").filter("is_sure").n_unique())
    open_ = fits.join(words.filter(pl.col("sure") >= least), "word")
    for _ in range(top):
        by_image = open_.group_by("word", "row").agg(pl.col("fit", "images").max())
        gains = by_image.group_by("word").agg(pl.col("fit").sort().sum(), pl.col("images").max(), new=pl.len())
        gains = gains.filter(pl.col("new") >= least, pl.col("new") >= _LEAST_NEW * pl.col("images"))
        if gains.is_empty():
            return
        yield (word := gains.sort("fit", "word")["word"][-1])
        open_ = open_.join(open_.filter(word=word), ["row", "region"], "anti")


def _broad_labels(fits: pl.DataFrame, words: list[str]) -> Iterator[tuple[str, Array]]:
    """The commonest first. No picture looks as much like "animal" as like "zebra", so the kinds speak for it."""
    found = []
    for label, kinds in vocabulary.kinds().items():
        own = fits.filter(pl.col("word").is_in([*map(words.index, kinds)]))
        images = _images_of(own)
        of_a_kind = own.filter(pl.col("word") != words.index(label)).group_by("word").agg(pl.col("row").n_unique())
        is_varied = max(of_a_kind["row"], default=0) <= _MOST_OF_ONE_KIND * len(images)
        if is_varied and own.filter("is_sure", region=0).height >= max(
            _LEAST_BROAD * fits["row"].n_unique(), _LEAST_GROUP
        ):
            found.append((label, images))
    return iter(sorted(found, key=lambda pair: -len(pair[1])))


def _images_of(fits: pl.DataFrame) -> Array:
    best = fits.group_by("row").agg(pl.col("fit").max())
    return best.sort("fit", "row", descending=True)["row"].to_numpy()


def _groups(vectors: Array) -> Iterator[Array]:
    """The image with most others near it, and those others, again and again. Last come all that are left."""
    cosines, is_left = vectors.astype(np.float32) @ vectors.astype(np.float32).T, np.ones(len(vectors), bool)
    for _ in range(_MOST_GROUPS if len(vectors) else 0):
        nearest = cosines[(cosines >= _GROUP_COSINE).sum(axis=1).argmax()]
        if len(group := np.argsort(-nearest, kind="stable")[: (nearest >= _GROUP_COSINE).sum()]) < _LEAST_GROUP:
            break
        yield group
        cosines[group], cosines[:, group], is_left[group] = 0, 0, False
    if is_left.any():
        yield np.flatnonzero(is_left)
