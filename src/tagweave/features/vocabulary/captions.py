"""Words and pairs of words from a collection's own captions and titles, which may name what its pictures show."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagweave.arrays import Array
from tagweave.features.names import spoken

_LEAST_IMAGES = 3
_TOGETHER = 0.5
_PHRASES_WEIGHED = 2000
_CHARACTERS_READ = 500


def telling_phrases(fields: pl.DataFrame, vectors: Array, known: set[str], count: int) -> dict[str, NDArray[np.bool_]]:
    """The `count` phrases, other than those `known`, whose images look most alike, each with those images."""
    text = pl.concat_str(pl.col("own", "page").str.head(_CHARACTERS_READ), separator="\n").str.to_lowercase()
    words = fields.select(word=text.str.extract_all(r"[\p{L}\p{M}]+|[^\p{L}\p{M} ]")).with_row_index("row")
    word = pl.when(pl.col("word").str.len_bytes() > 2, pl.col("word").str.contains(r"^\p{L}")).then("word")
    said = words.explode("word").select("row", first=word, second=word.shift(-1).over("row")).drop_nulls("first")
    said = _set_phrases(said).filter(
        ~pl.col("phrase").is_in(known), ~pl.col("phrase").str.strip_suffix("s").is_in(known)
    )
    said = said.filter(pl.col("images").is_between(_LEAST_IMAGES, fields.height // 2))
    phrases = {
        phrase: rows
        for phrase, rows, _ in said.sort("images", "phrase", descending=True).head(_PHRASES_WEIGHED).rows()
        if spoken(phrase)
    }
    centred = vectors - vectors.mean(axis=0)
    spread = np.square(centred).sum(axis=1).mean()

    def likeness(phrase: str) -> float:
        """The mean product of two of its images, times the root of their number."""
        own = centred[phrases[phrase]]
        return float((np.square(own.sum(axis=0)).sum() - np.square(own).sum()) / spread / len(own) ** 1.5)

    # Of phrases that the same images say, such as the words of one long title, the shortest.
    distinct = {tuple(phrases[phrase]): phrase for phrase in sorted(phrases, key=len, reverse=True)}
    best = sorted(distinct.values(), key=likeness, reverse=True)[:count]
    return {phrase: np.isin(np.arange(fields.height), phrases[phrase]) for phrase in best}


def _set_phrases(said: pl.DataFrame) -> pl.DataFrame:
    """phrase, row and images. Two words that mostly come together are one phrase, and no longer one each."""
    rows = pl.col("row").unique().sort()
    words = said.group_by(phrase="first").agg(rows).with_columns(images=pl.col("row").list.len())
    pairs = said.drop_nulls().group_by("first", "second").agg(rows).with_columns(images=pl.col("row").list.len())
    alone = (pl.col(part).replace_strict(words["phrase"], words["images"], default=0) for part in ("first", "second"))
    pairs = pairs.filter(pl.col("images") >= _TOGETHER * pl.max_horizontal(alone))
    words = words.filter(~pl.col("phrase").is_in(pl.concat([pairs["first"], pairs["second"]]).implode()))
    return pl.concat([words, pairs.select(pl.format("{} {}", "first", "second").alias("phrase"), "row", "images")])
