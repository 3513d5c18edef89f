"""A fit as rows: one for each image address, capture, page, host or year."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagweave.arrays import Array, row_blocks
from tagweave.errors import InputError
from tagweave.labels.identity import known_spelling
from tagweave.labels.rules import Rules
from tagweave.labels.tagging import overruled, tags
from tagweave.outputs.details import DETAILS
from tagweave.progress import Advance
from tagweave.workspace.fits import Fit
from tagweave.workspace.verdicts.standing import Standing

_CELLS_AT_ONCE = 2_000_000
_INNER_COLUMNS = "node", "path", "is_revisit"


@dataclass(frozen=True)
class ScoredRows:
    """Rows of output, each of which points with its `node` at a row of the arrays."""

    rows: pl.DataFrame
    leading: list[str]  # The columns that go before the tags.
    labels: list[str]
    probabilities: Array
    tagged: NDArray[np.bool_]
    confirmed: NDArray[np.bool_]  # The tags that a person gave.
    counts: Array | None = None
    vectors: NDArray[np.float16] | None = None

    @classmethod
    def unlabelled(cls, rows: pl.DataFrame, images: int) -> "ScoredRows":
        nothing = np.empty((images, 0), bool)
        return cls(rows, ["image", "sha256"], [], nothing, nothing, nothing)

    def of_labels(self, columns: list[int]) -> "ScoredRows":
        return replace(
            self,
            labels=[self.labels[column] for column in columns],
            probabilities=self.probabilities[:, columns],
            tagged=self.tagged[:, columns],
            confirmed=self.confirmed[:, columns],
            counts=None if self.counts is None else self.counts[:, columns],
        )


def together(batches: Iterable[ScoredRows]) -> ScoredRows:
    """Of one or more with the same arrays."""
    every = list(batches)
    return replace(every[0], rows=pl.concat(batch.rows for batch in every))


class ImageTags(NamedTuple):
    tagged: NDArray[np.bool_]
    confirmed: NDArray[np.bool_]  # Those that a person gave.


def image_tags(standing: Standing, fit: Fit, thresholds: Array) -> ImageTags:
    rules, (tagged, confirmed) = Rules(fit.settings.taxonomy, fit.labels), np.zeros((2, *fit.probabilities.shape), bool)
    for rows in row_blocks(*tagged.shape):
        tagged[rows] = tags(fit.probabilities[rows], thresholds, rules=rules)
    judged, places = np.unique(standing.images["node"].to_numpy(), return_inverse=True)
    said = _verdicts(standing, standing.images.with_columns(node=places), len(judged), fit, of_images=True)
    tagged[judged], confirmed[judged] = tags(fit.probabilities[judged], thresholds, said, rules), said == 1
    return ImageTags(tagged, confirmed)


def _verdicts(standing: Standing, verdicts: pl.DataFrame, nodes: int, fit: Fit, of_images: bool = False) -> Array:
    """(nodes, the fit's labels), with what they imply. A saved model may have its own spellings and taxonomy."""
    own, fits = (
        taxonomy if of_images else taxonomy.for_pages()
        for taxonomy in (standing.history.taxonomy, fit.settings.taxonomy)
    )
    labels = list(known_spelling(fit.labels, standing.history.labels).values())
    said = standing.table(verdicts, nodes, labels, own)
    return said if own == fits else Rules(fits, fit.labels).implied(said)


def page_rows(standing: Standing, fit: Fit, thresholds: Array, tagged: NDArray[np.bool_]) -> ScoredRows:
    """A page has the tags of its images and their highest probability. One without images has what links gave it."""
    catalog = standing.catalog
    rows = catalog.pages.select(page="address", node="page_id").collect()
    node, image = catalog.shows.select("page_id", "image_id").unique().collect().to_numpy().T
    images, counts = np.bincount(node, minlength=rows.height), _totals(node, tagged, image, rows.height)
    probabilities = _highest(node, fit.probabilities, image, rows.height)
    if fit.page_probabilities is not None:
        probabilities = np.maximum(probabilities, fit.page_probabilities)
    said = _verdicts(standing, standing.pages, rows.height, fit)
    is_scored = (images == 0)[:, None] & (probabilities > 0)
    by_links = tags(probabilities, thresholds, said, Rules(fit.settings.taxonomy.for_pages(), fit.labels))
    tagged = overruled(np.where(is_scored, by_links, counts > 0), said)
    rows = rows.with_columns(images=pl.Series(images)).sort("page")
    return ScoredRows(rows, ["page"], fit.labels, probabilities, tagged, said == 1, counts)


def host_rows(standing: Standing, fit: Fit, pages: ScoredRows, tagged: NDArray[np.bool_]) -> ScoredRows:
    """A host has the tags of its pages and their highest probability."""
    catalog = standing.catalog
    rows = (
        catalog.pages.select("host").filter(pl.col("host") != "").unique().sort("host").with_row_index("node").collect()
    )
    if rows.is_empty():
        raise InputError("No page in this workspace has a host. Try --per page.")
    owners = catalog.pages.join(rows.lazy(), on="host").select("node", "page_id").collect()
    host, page = owners.to_numpy().T
    node, image = (
        catalog.shows.join(owners.lazy(), on="page_id").select("node", "image_id").unique().collect().to_numpy().T
    )
    said = _verdicts(standing, standing.hosts.join(rows, on="host"), rows.height, fit)
    return ScoredRows(
        rows.with_columns(images=pl.Series(np.bincount(node, minlength=rows.height))),
        ["host"],
        fit.labels,
        _highest(host, pages.probabilities, page, rows.height),
        overruled(_totals(host, pages.tagged, page, rows.height) > 0, said),
        said == 1,
        _totals(node, tagged, image, rows.height),
    )


def year_rows(captures: ScoredRows) -> ScoredRows:
    """A year has the tags of the images captured in it, and their highest probability."""
    year = pl.col("captured").str.head(4).cast(pl.Int32, strict=False)
    pairs = captures.rows.select("node", year=year).drop_nulls().unique()
    if pairs.is_empty():
        raise InputError("No image in this workspace has a date of capture. Only those in web archives do.")
    years, node, images = np.unique(pairs["year"].to_numpy(), return_inverse=True, return_counts=True)
    image, rows = pairs["node"].to_numpy(), pl.DataFrame({"year": years, "images": images}).with_row_index("node")
    counts, confirmed = (_totals(node, table, image, len(years)) for table in (captures.tagged, captures.confirmed))
    probabilities = _highest(node, captures.probabilities, image, len(years))
    return ScoredRows(rows, ["year"], captures.labels, probabilities, counts > 0, confirmed > 0, counts)


def _highest(owners: Array, values: Array, members: Array, count: int) -> Array:
    highest = np.zeros((count, values.shape[1]), values.dtype)
    for column in range(values.shape[1]):
        np.maximum.at(highest[:, column], owners, values[members, column])
    return highest


def _totals(owners: Array, tagged: NDArray[np.bool_], members: Array, count: int) -> NDArray[np.uint32]:
    totals = np.zeros((count, tagged.shape[1]), np.uint32)
    for column in range(tagged.shape[1]):
        totals[:, column] = np.bincount(owners[tagged[members, column]], minlength=count)
    return totals


def table_parts(scored: ScoredRows, advance: Advance = lambda count: None) -> Iterator[pl.DataFrame]:
    """The columns that a user sees, in at least one part."""
    vectors, details = scored.vectors, [name for name in DETAILS if name in scored.rows and name not in scored.leading]
    step = max(1, _CELLS_AT_ONCE // (20 + len(scored.labels) + (0 if vectors is None else vectors.shape[1])))
    for start in range(0, max(scored.rows.height, 1), step):
        rows = scored.rows.slice(start, step)
        node = rows["node"].to_numpy()
        columns = [tag_lists(scored.tagged[node], scored.labels)] if scored.labels else []
        for prefix, values in ("p_", scored.probabilities), ("n_", scored.counts):
            if values is not None:
                columns += map(pl.Series, [prefix + label for label in scored.labels], values[node].T)
        columns += rows.drop(*_INNER_COLUMNS, *scored.leading, *details, strict=False).get_columns()
        if scored.labels:
            columns.append(tag_lists(scored.confirmed[node], scored.labels).alias("confirmed"))
        columns += [rows[name] for name in details]
        if vectors is not None:
            columns.append(pl.Series("vector", vectors[node].astype(np.float32)).arr.to_list())
        yield rows.select(scored.leading).hstack(columns)
        advance(rows.height)


def tag_lists(tagged: NDArray[np.bool_], labels: list[str]) -> pl.Series:
    row, column = np.nonzero(tagged)
    lists = pl.DataFrame({"row": row, "tags": pl.Series(labels).gather(column)}).group_by("row").agg("tags")
    every_row = pl.DataFrame({"row": np.arange(len(tagged))})
    return every_row.join(lists, "row", "left", maintain_order="left")["tags"].fill_null([])
