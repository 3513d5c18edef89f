"""Text in any script to terms: stemmed words, or characters and their pairs where words have no spaces."""

import re
import unicodedata
from functools import cache
from urllib.parse import unquote

import numpy as np
import polars as pl
import Stemmer
from scipy.sparse import csr_array

from tagweave.sources.rows import FRAME_ENDING

# Korean has spaces, but glues particles to its words, so it is cut the same way.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ーｰﾞﾟ\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_UNSPACED_RUN = rf"[[{_UNSPACED}]&&[\p{{L}}\p{{M}}]]+"
_WORD = rf"[\p{{L}}--[{_UNSPACED}]][[\p{{L}}\p{{M}}]--[{_UNSPACED}]]*|\p{{Nd}}+"
_MOST_CHARACTERS = 4000  # Of one text. Slicing a run is quadratic in its length.
_LONGEST_WORD = 40
_STEMMER_OF_SCRIPT = {
    "ARABIC": "arabic",
    "ARMENIAN": "armenian",
    "CYRILLIC": "russian",
    "DEVANAGARI": "hindi",
    "GREEK": "greek",
    "LATIN": "english",
    "TAMIL": "tamil",
}
_NO_TERMS = pl.DataFrame(schema={"row": pl.UInt32, "word": pl.String, "term": pl.String})
_ACCENTS = re.compile("[\u0300-\u036f]")


def address_words(address: pl.Expr) -> pl.Expr:
    """The words of a URL or path, without its scheme, extension, hashes and serial numbers."""
    return (
        address.map_batches(unescaped, pl.String, is_elementwise=True)
        .str.replace(r"^[a-zA-Z]+://(www\.)?", "")
        .str.replace(FRAME_ENDING, "")
        .str.replace(r"\.[a-zA-Z0-9]{2,5}($|[?#])", " ")
        .str.replace_all(r"[0-9a-fA-F]{12,}|\b[0-9a-f]*[0-9][0-9a-f]{3,}\b|[0-9]+", " ")
        .str.replace_all(r"(\p{Ll})(\p{Lu})", "$1 $2")
        .str.replace_all(r"[^\p{L}\p{M}]+", " ")
        .str.strip_chars()
    )


def terms(texts: pl.Series) -> pl.DataFrame:
    """One row for each word of each text: `row`, the `word` in lower case, and its `term`."""
    if not texts.cast(pl.String).str.len_bytes().sum():
        return _NO_TERMS
    frame = pl.DataFrame({"text": texts.cast(pl.String).str.head(_MOST_CHARACTERS)}).with_row_index("row")
    plain = pl.col("spelt").str.normalize("NFKC").str.to_lowercase()
    words = _matches(frame, _WORD)
    distinct = words.select(pl.col("spelt").unique()).filter(pl.col("spelt").str.len_chars() <= _LONGEST_WORD)
    distinct = distinct.with_columns(word=plain)
    distinct = distinct.with_columns(term=pl.Series([_stem(word) for word in distinct["word"]], dtype=pl.String))
    runs = _matches(frame, _UNSPACED_RUN)
    grams = _character_grams(runs.select("row", word=plain)) if runs.height else _NO_TERMS
    return pl.concat([words.join(distinct, on="spelt").drop("spelt"), grams])


def may_hold(texts: pl.Series, wanted: pl.Series) -> pl.Series:
    """A quick test that is true of every text that has one of the `wanted` terms, and of some others."""
    beginnings = wanted.str.replace(r"(.)[eily]$", "$1")  # The English stemmer changes these endings.
    beyond_ascii = texts.str.contains(r"[[\p{L}\p{M}\p{Nd}]--\p{ASCII}]")
    return beyond_ascii | texts.str.contains_any(beginnings.to_list() or [""], ascii_case_insensitive=True)


def count_terms(found: pl.DataFrame, rows: int, vocabulary: pl.Series) -> csr_array:
    """(rows, len(vocabulary)): how often each term of the vocabulary is among those that `terms` found."""
    if found.is_empty():
        return csr_array((rows, len(vocabulary)), dtype=np.float32)
    columns = pl.DataFrame({"term": vocabulary}).with_row_index("column")
    cells = found.select("row", "term").join(columns, on="term")
    at = cells["row"].cast(pl.Int32).to_numpy(), cells["column"].cast(pl.Int32).to_numpy()
    return csr_array((np.ones(len(cells), np.float32), at), shape=(rows, len(vocabulary)))


def unescaped(addresses: pl.Series) -> pl.Series:
    escaped = addresses.filter(addresses.str.contains("%", literal=True)).unique()
    return addresses.replace(escaped, [unquote(address) for address in escaped])


def _matches(frame: pl.DataFrame, pattern: str) -> pl.DataFrame:
    return frame.select("row", spelt=pl.col("text").str.extract_all(pattern)).explode("spelt").drop_nulls()


def _character_grams(runs: pl.DataFrame) -> pl.DataFrame:
    starts = runs.with_columns(at=pl.int_ranges(pl.col("word").str.len_chars())).explode("at")
    single, pair = (starts.select("row", pl.col("word").str.slice(pl.col("at"), size)) for size in (1, 2))
    # A Chinese character or a Korean syllable can be a word. One letter of the other scripts cannot.
    single = single.filter(pl.col("word").str.contains(r"[\p{Han}\p{Hangul}]"))
    return pl.concat([single, pair.filter(pl.col("word").str.len_chars() == 2)]).with_columns(term=pl.col("word"))


def _stem(word: str) -> str:
    if word.isascii():
        return str(_stemmer("english").stemWord(word))
    language = _STEMMER_OF_SCRIPT.get(unicodedata.name(word[0], "").partition(" ")[0])
    if language == "english":  # Addresses and hurried captions leave accents out.
        word = _ACCENTS.sub("", unicodedata.normalize("NFD", word))
    return str(_stemmer(language).stemWord(word)) if language else word


@cache
def _stemmer(language: str) -> Stemmer.Stemmer:
    return Stemmer.Stemmer(language, 0)
