"""Where the text around an image spells out a label's name."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tagweave.features.words import count_terms, may_hold, terms

# A caption is about its image; a page's title or a neighbouring sentence only may be.
_FIELD_STRENGTHS = {"own": 1.0, "page": 0.5, "nearby": 0.4}


def find_mentions(fields: pl.DataFrame, names: Sequence[str]) -> NDArray[np.float32]:
    """(images, names), from 0 to 1. A field mentions a name when it holds every term of it, in any inflection."""
    vocabulary, wanted = _terms_of(tuple(names))
    needed = wanted.sum(axis=1)
    doubt = np.ones((fields.height, len(names)), np.float32)
    for field, strength in _FIELD_STRENGTHS.items():
        if not fields[field].str.len_bytes().sum():
            continue
        likely = fields[field].zip_with(may_hold(fields[field], vocabulary), pl.Series([""]))
        matched = (_present(terms(likely), fields.height, vocabulary) @ wanted.T).tocoo()
        whole = matched.data == needed[matched.col]
        doubt[matched.row[whole], matched.col[whole]] *= 1 - strength
    return 1 - doubt


@lru_cache(1)  # A service looks for the same names in each request.
def _terms_of(names: tuple[str, ...]) -> tuple[pl.Series, csr_array]:
    found = terms(pl.Series(names, dtype=pl.String))
    vocabulary = found["term"].unique().sort()
    return vocabulary, _present(found, len(names), vocabulary)


def _present(found: pl.DataFrame, rows: int, vocabulary: pl.Series) -> csr_array:
    return count_terms(found, rows, vocabulary).sign()
