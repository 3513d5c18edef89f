"""A fit as rows: one for each image address, page or host."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagweave.errors import InputError
from tagweave.labels.identity import known_spelling
from tagweave.outputs.tables import output_format, write_table
from tagweave.progress import say, task
from tagweave.steps.truth import read_truth
from tagweave.workspace.catalog import Catalog
from tagweave.workspace.fits import Fit
from tagweave.workspace.store import Workspace

_CELLS_AT_ONCE = 2_000_000
_LABELS_IN_SUMMARY = 12


@dataclass(frozen=True)
class Export:
    """What to write, checked before any long work."""

    output: Path | None
    format: str
    per: str = "image"
    rank: str | None = None
    vectors: bool = False
    short_sidecar_names: bool = False

    @classmethod
    def checked(
        cls,
        output: Path | None,
        format: str | None = None,
        per: str = "image",
        rank: str | None = None,
        vectors: bool = False,
        short_sidecar_names: bool = False,
    ) -> "Export":
        export = cls(output, output_format(output, format), per, rank, vectors, short_sidecar_names)
        if per not in ("image", "page", "host"):
            raise InputError(f"Rows are per image, page or host, not per {per!r}.")
        if per != "image" and (vectors or format == "xmp"):
            raise InputError("Vectors and XMP sidecars belong to images, so they do not go with --per page or host.")
        if format == "xmp" and (vectors or rank):
            raise InputError("XMP sidecars hold tags alone, so they do not go with --vectors or --rank.")
        return replace(export, format="csv") if vectors and export.format == "text" else export

    def refuse_to_replace(self, *inputs: str | os.PathLike[str] | None) -> None:
        if self.output is not None and self.output.is_file():
            for name in filter(None, inputs):
                if os.path.realpath(name) == os.path.realpath(self.output):
                    raise InputError(f"{self.output} is an input of this project. Choose another name for the output.")


@dataclass(frozen=True)
class _Scored:
    """Rows of output, each of which points with its `node` at a row of the arrays."""

    rows: pl.DataFrame
    leading: list[str]  # The columns that go before the tags.
    labels: list[str]
    probabilities: NDArray[Any]
    tagged: NDArray[np.bool_]
    counts: NDArray[Any] | None = None


def export(workspace: Workspace, fit: Fit, wanted: Export) -> None:
    truth = read_truth(workspace, "all")
    chosen = workspace.verdicts.thresholds()
    thresholds = np.array([chosen.get(label, own) for label, own in zip(fit.labels, fit.thresholds, strict=True)])
    tagged = _overruled(fit.probabilities >= thresholds, fit.labels, truth.y, truth.labels)
    if wanted.per == "image":
        scored = _Scored(_image_rows(workspace.catalog), ["image", "sha256"], fit.labels, fit.probabilities, tagged)
    else:
        scored = _gathered(workspace.catalog, fit, tagged, wanted.per)
    if wanted.per == "page" and truth.page_y is not None:
        scored = replace(scored, tagged=_overruled(scored.tagged, fit.labels, truth.page_y, truth.labels))
    if wanted.rank is not None:
        scored = _ranked(scored, wanted.rank)

    if wanted.format == "xmp":
        _write_sidecars(scored, wanted)
    else:
        parts = _parts(scored, workspace.vectors.matrix() if wanted.vectors else None)
        write_table((part.drop("path", strict=False) for part in parts), wanted.output, wanted.format)
        if wanted.output:
            say(f"Wrote {scored.rows.height:,} rows to {wanted.output}.")
    if fit.labels:
        say(_summary(fit.labels, tagged))


def _overruled(tagged: NDArray[np.bool_], labels: list[str], y: NDArray[Any], y_labels: list[str]) -> NDArray[np.bool_]:
    """The user's own verdicts win."""
    for column, label in enumerate(labels):
        if label in y_labels:
            said = y[:, y_labels.index(label)]
            tagged[:, column] = np.where(np.isnan(said), tagged[:, column], said == 1)
    return tagged


def _image_rows(catalog: Catalog) -> pl.DataFrame:
    images = catalog.images.select("sha256", "group").collect()
    sha256 = pl.lit(images["sha256"])
    return catalog.addresses.collect().select(
        pl.col("address").alias("image"),
        sha256.gather(pl.col("image_id")).alias("sha256"),
        "captured",
        "archive",
        "offset",
        "path",
        duplicate_group=sha256.gather(pl.lit(images["group"]).gather(pl.col("image_id"))),
        node="image_id",
    )


def _gathered(catalog: Catalog, fit: Fit, tagged: NDArray[np.bool_], per: str) -> _Scored:
    """A page or host has the tags of its images, their highest probability, and their count for each label."""
    pages = catalog.pages.select("page_id", pl.col("address" if per == "page" else "host").alias(per)).collect()
    rows = pages.select(per)
    if per == "host":
        rows = rows.filter(pl.col("host") != "").unique().sort("host")
        if rows.is_empty():
            raise InputError("No page in this workspace has a host. Try --per page.")
    rows = rows.with_row_index("node")
    owners = pages.join(rows, on="host") if per == "host" else pages.with_columns(node="page_id")
    pairs = catalog.shows.join(owners.lazy(), on="page_id").select("node", "image_id").unique().collect()
    node, image = pairs["node"].to_numpy(), pairs["image_id"].to_numpy()
    shape = rows.height, len(fit.labels)
    highest, counts = np.zeros(shape, fit.probabilities.dtype), np.zeros(shape, np.uint32)
    for column in range(len(fit.labels)):
        np.maximum.at(highest[:, column], node, fit.probabilities[image, column])
        counts[:, column] = np.bincount(node[tagged[image, column]], minlength=rows.height)
    rows = rows.with_columns(images=pl.Series(np.bincount(node, minlength=rows.height))).sort(per)
    return _Scored(rows, [per], fit.labels, highest, counts > 0, counts)


def _ranked(scored: _Scored, label: str) -> _Scored:
    label = known_spelling([label], scored.labels)[label]
    if label not in scored.labels:
        raise InputError(f"There is no label {label!r} to rank by. The labels: {', '.join(scored.labels)}.")
    column = [scored.labels.index(label)]
    probabilities = scored.probabilities[:, column]
    rows = scored.rows[np.argsort(-probabilities[scored.rows["node"].to_numpy(), 0], kind="stable")]
    rows = rows.with_columns(rank=pl.int_range(1, pl.len() + 1))
    counts = None if scored.counts is None else scored.counts[:, column]
    return _Scored(rows, scored.leading, [label], probabilities, scored.tagged[:, column], counts)


def _parts(scored: _Scored, vectors: NDArray[np.float16] | None = None) -> Iterator[pl.DataFrame]:
    step = max(1, _CELLS_AT_ONCE // (10 + len(scored.labels) + (0 if vectors is None else vectors.shape[1])))
    with task("Writing", scored.rows.height, "rows") as advance:
        for start in range(0, max(scored.rows.height, 1), step):
            rows = scored.rows.slice(start, step)
            node = rows["node"].to_numpy()
            columns = [_tag_lists(scored.tagged[node], scored.labels)] if scored.labels else []
            for prefix, values in ("p_", scored.probabilities), ("n_", scored.counts):
                if values is not None:
                    columns += map(pl.Series, [prefix + label for label in scored.labels], values[node].T)
            columns += rows.drop("node", *scored.leading).get_columns()
            if vectors is not None:
                columns.append(pl.Series("vector", vectors[node].astype(np.float32)).arr.to_list())
            yield rows.select(scored.leading).hstack(columns)
            advance(rows.height)


def _tag_lists(tagged: NDArray[np.bool_], labels: list[str]) -> pl.Series:
    row, column = np.nonzero(tagged)
    lists = pl.DataFrame({"row": row, "tags": pl.Series(labels).gather(column)}).group_by("row").agg("tags")
    every_row = pl.DataFrame({"row": np.arange(len(tagged))})
    return every_row.join(lists, "row", "left", maintain_order="left")["tags"].fill_null([])


def _write_sidecars(scored: _Scored, wanted: Export) -> None:
    from tagweave.outputs.sidecars import write_sidecars

    assert wanted.output is not None
    rows = pl.concat(part.select("path", "tags", address="image") for part in _parts(scored))
    say(str(write_sidecars(rows, scored.labels, wanted.output, wanted.short_sidecar_names)))


def _summary(labels: list[str], tagged: NDArray[np.bool_]) -> str:
    counts = sorted(zip(labels, tagged.sum(axis=0), strict=True), key=lambda pair: -pair[1])
    listed = [f"{label} {count:,}" for label, count in counts[:_LABELS_IN_SUMMARY]]
    more = f" and {len(labels) - len(listed):,} more labels" if len(labels) > len(listed) else ""
    return f"Tagged {tagged.any(axis=1).sum():,} of {len(tagged):,} images: {', '.join(listed)}{more}."
