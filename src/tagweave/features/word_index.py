"""Which images each word and each exact name leads to. It is made at the first search, and cached."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import polars as pl

from tagweave.arrays import Array
from tagweave.errors import TagweaveError
from tagweave.features.text import FIELDS, text_batches
from tagweave.features.words import terms, unescaped
from tagweave.files import atomic
from tagweave.progress import task
from tagweave.workspace.catalog import Catalog
from tagweave.workspace.seals import is_whole_parquet
from tagweave.workspace.store import Workspace

_FILE = "words-1.parquet"  # Raise the number when the index would hold other terms.
_TERMS_A_GROUP = 4096
_MOST_WORDS = 24
# These start the terms that are no words: a whole address, its last one or two parts, and an identifier.
_WHOLE, _TAIL, _IDENTIFIER = "=", "/", "#"
_JOINED_WORDS = r"\w+(?:[-./:]\w+)*"


class WordIndex:
    def __init__(self, workspace: Workspace) -> None:
        self._images, path = workspace.catalog.image_count, workspace.catalog.folder / "cache" / _FILE
        self._table = pl.scan_parquet(path, glob=False)
        if not is_whole_parquet(path):
            table = pl.concat(_postings(workspace.catalog)).sort("term")
            self._table = table.lazy()
            with suppress(OSError, TagweaveError), atomic(path) as partial:
                table.write_parquet(partial, compression="lz4", row_group_size=_TERMS_A_GROUP)

    def look_up(self, query: str) -> tuple[Array, Array]:
        """For each image: how well its text matches, and in how many ways the query is exactly its name.

        A rare word counts for much, and a part of the words for little. One that no image has may be the start of one.
        """
        words = terms(pl.Series([query]))["term"].unique().sort().head(_MOST_WORDS).to_list()
        plain = _plain(pl.lit(query.strip().strip("\"'“”").replace("\\", "/")))
        names = set(pl.select(pl.concat_list(*_names(plain), _IDENTIFIER + plain)).item())
        term = pl.col("term")
        tests = {name: term == name for name in names} | {
            word: term.is_between(pl.lit(word), pl.lit(f"{word}\U0010ffff")) for word in words
        }
        found = self._table.filter(pl.any_horizontal(tests.values())).collect()
        surprise, exact, most = np.zeros(self._images, np.float32), np.zeros(self._images, np.float32), 1e-9
        for wanted, test in sorted(tests.items()):
            rows = same if (same := found.filter(term == wanted)).height else found.filter(test)
            has = np.zeros(self._images, bool)
            has[rows["image_id"].explode().drop_nulls().to_numpy()] = True
            if wanted in names:
                exact += has
            else:
                surprise += has * (weight := np.log((self._images + 2) / (np.count_nonzero(has) + 1)))
                most += weight
        return np.sqrt(surprise) * (surprise / most) ** 2, exact


def _postings(catalog: Catalog) -> Iterator[pl.DataFrame]:
    """term, and a list of image_id. A term may come in several parts."""
    address = _plain(pl.col("address"))
    name = address.str.replace(r"[?#].*", "").str.extract(r"([^/]*?)(?:\.\w{1,5})?$")
    parts = pl.concat_list(address.str.extract_all(r"[^/?&=#]+"), name, name.str.extract_all(r"\d+"))
    addresses = catalog.addresses.select("image_id", "address")
    pages = catalog.shows.select("image_id", "page_id").join(catalog.pages, "page_id")
    yield _grouped(addresses.select("image_id", term=pl.concat_list(_names(address))).explode("term"))
    yield _grouped(_identifiers(addresses.select("image_id", term=parts), r"[\d_]|\w-\w"))
    yield _grouped(pages.select("image_id", term=_WHOLE + _bare(address)))
    with task("Indexing words", catalog.image_count, "images") as advance:
        for fields in text_batches(catalog):
            ids = fields["image_id"]
            words = (
                terms(fields[field]).select("term", image_id=pl.lit(ids).gather(pl.col("row"))) for field in FIELDS
            )
            yield _grouped(pl.concat(words).lazy())
            text = pl.concat_str(FIELDS, separator=" ")
            numbered = fields.lazy().filter(text.str.contains(r"\d"))
            joined = numbered.select("image_id", term=text.str.to_lowercase().str.extract_all(_JOINED_WORDS))
            yield _grouped(_identifiers(joined, r"\d"))
            advance(fields.height)


def _identifiers(lists: pl.LazyFrame, mark: str) -> pl.LazyFrame:
    term = pl.col("term")
    marked = lists.explode("term").filter(term.str.contains(mark), term.str.len_chars().is_between(3, 80))
    return marked.with_columns(term=_IDENTIFIER + _plain(term))


def _grouped(pairs: pl.LazyFrame) -> pl.DataFrame:
    return pairs.drop_nulls().group_by("term").agg(pl.col("image_id").unique()).collect()


def _names(address: pl.Expr) -> list[pl.Expr]:
    path = address.str.replace(r"[?#].*", "")
    return [
        _WHOLE + _bare(address),
        *(_TAIL + path.str.extract(tail) for tail in (r"((?:[^/]*/)?[^/]*)$", r"([^/]*)$")),
    ]


def _bare(address: pl.Expr) -> pl.Expr:
    return address.str.replace(r"^(?:https?://)?(?:www\.)?", "").str.strip_suffix("/")


def _plain(text: pl.Expr) -> pl.Expr:
    """Without escapes, capitals and accents."""
    text = text.map_batches(unescaped, pl.String, is_elementwise=True)
    return text.str.normalize("NFKD").str.replace_all(r"[\u0300-\u036f]", "").str.to_lowercase()
