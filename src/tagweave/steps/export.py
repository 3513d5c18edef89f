"""A fit as rows: one for each image address, page or host."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagweave.errors import InputError
from tagweave.labels.identity import known_spelling
from tagweave.labels.tagging import overruled, tags
from tagweave.labels.taxonomy import Taxonomy
from tagweave.outputs.tables import output_format, write_table
from tagweave.outputs.verdicts import verdict_table
from tagweave.progress import counted, say, task
from tagweave.review.audits.tallying import count_line, count_table, precision_notes
from tagweave.review.audits.thresholds import read_thresholds
from tagweave.workspace.catalog import Catalog
from tagweave.workspace.fits import Fit
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.standing import Standing

_CELLS_AT_ONCE = 2_000_000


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

    @property
    def table(self) -> Path | None:
        """The file that this export replaces, if it writes one."""
        return None if self.format == "xmp" else self.output


@dataclass(frozen=True)
class _Scored:
    """Rows of output, each of which points with its `node` at a row of the arrays."""

    rows: pl.DataFrame
    leading: list[str]  # The columns that go before the tags.
    labels: list[str]
    probabilities: NDArray[Any]
    tagged: NDArray[np.bool_]
    confirmed: NDArray[np.bool_]  # The tags that a person gave.
    counts: NDArray[Any] | None = None


def export(workspace: Workspace, fit: Fit, wanted: Export, is_own: bool = True) -> None:
    """Unless the fit `is_own`, the thresholds that were chosen or proven in this workspace mean nothing for it."""
    standing = Standing.read(workspace)
    in_force = read_thresholds(workspace, fit, standing) if is_own else {}
    thresholds = np.array([found.value for found in in_force.values()]) if is_own else fit.thresholds
    tagged, said = _image_tags(standing, fit, thresholds)
    if wanted.per == "image":
        rows = _image_rows(workspace.catalog)
        scored = _Scored(rows, ["image", "sha256"], fit.labels, fit.probabilities, tagged, said == 1)
    else:
        scored = _pages(standing, fit, thresholds, tagged)
        scored = _hosts(standing, fit, scored, tagged) if wanted.per == "host" else scored
    if wanted.rank is not None:
        scored = _ranked(scored, wanted.rank)

    if wanted.format == "xmp":
        _write_sidecars(scored, wanted, standing, fit.settings.taxonomy, standing.history.former if is_own else {})
    else:
        parts = _parts(scored, workspace.vectors.matrix() if wanted.vectors else None)
        write_table((part.drop("path", strict=False) for part in parts), wanted.output, wanted.format)
        if wanted.output:
            say(f"Wrote {scored.rows.height:,} rows to {wanted.output}.")
    if fit.labels:
        say("\n".join([count_line(fit.labels, tagged), *precision_notes(in_force, fit.settings.precision)]))


def announce(workspace: Workspace, fit: Fit) -> Fit:
    """Say what an export would tag. Returns the fit with the thresholds that it would use."""
    standing = Standing.read(workspace)
    in_force = read_thresholds(workspace, fit, standing)
    thresholds = np.array([found.value for found in in_force.values()])
    table = count_table(in_force, _image_tags(standing, fit, thresholds)[0])
    say("\n".join([table, *precision_notes(in_force, fit.settings.precision)]))
    return replace(fit, thresholds=thresholds)


def export_verdicts(workspace: Workspace, wanted: Export) -> None:
    if wanted != Export(wanted.output, wanted.format) or wanted.format == "xmp":
        raise InputError("--verdicts writes a table of its own, as CSV, Parquet or JSON Lines, and takes only -o.")
    table = verdict_table(Standing.read(workspace))
    write_table([table], wanted.output, "csv" if wanted.format == "text" else wanted.format)
    if wanted.output:
        say(f"Wrote {counted(table.height, 'verdict')} to {wanted.output}.")
    if groups := workspace.verdicts.history().taxonomy.groups:
        options = " ".join(f"--one-of {shlex.quote(','.join(group))}" for group in groups)
        say(f"The table cannot hold groups. In another workspace, give `fit` {options}.")


def _image_tags(standing: Standing, fit: Fit, thresholds: NDArray[Any]) -> tuple[NDArray[np.bool_], NDArray[Any]]:
    """The tags, and the verdicts that they obey."""
    said = _verdicts(standing, standing.images, standing.catalog.image_count, fit, of_images=True)
    return tags(fit.probabilities, thresholds, said, fit.settings.taxonomy.over(fit.labels)), said


def _verdicts(
    standing: Standing, verdicts: pl.DataFrame, nodes: int, fit: Fit, of_images: bool = False
) -> NDArray[Any]:
    """(nodes, the fit's labels), with what they imply. A saved model may have its own spellings and taxonomy."""
    own, fits = (
        taxonomy if of_images else taxonomy.for_pages()
        for taxonomy in (standing.history.taxonomy, fit.settings.taxonomy)
    )
    labels = list(known_spelling(fit.labels, standing.history.labels).values())
    said = standing.table(verdicts, nodes, labels, own)
    return said if own == fits else fits.over(fit.labels).implied(said)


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


def _pages(standing: Standing, fit: Fit, thresholds: NDArray[Any], tagged: NDArray[np.bool_]) -> _Scored:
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
    by_links = tags(probabilities, thresholds, said, fit.settings.taxonomy.for_pages().over(fit.labels))
    tagged = overruled(np.where(is_scored, by_links, counts > 0), said)
    rows = rows.with_columns(images=pl.Series(images)).sort("page")
    return _Scored(rows, ["page"], fit.labels, probabilities, tagged, said == 1, counts)


def _hosts(standing: Standing, fit: Fit, pages: _Scored, tagged: NDArray[np.bool_]) -> _Scored:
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
    return _Scored(
        rows.with_columns(images=pl.Series(np.bincount(node, minlength=rows.height))),
        ["host"],
        fit.labels,
        _highest(host, pages.probabilities, page, rows.height),
        overruled(_totals(host, pages.tagged, page, rows.height) > 0, said),
        said == 1,
        _totals(node, tagged, image, rows.height),
    )


def _highest(owners: NDArray[Any], values: NDArray[Any], members: NDArray[Any], count: int) -> NDArray[Any]:
    highest = np.zeros((count, values.shape[1]), values.dtype)
    for column in range(values.shape[1]):
        np.maximum.at(highest[:, column], owners, values[members, column])
    return highest


def _totals(owners: NDArray[Any], tagged: NDArray[np.bool_], members: NDArray[Any], count: int) -> NDArray[np.uint32]:
    totals = np.zeros((count, tagged.shape[1]), np.uint32)
    for column in range(tagged.shape[1]):
        totals[:, column] = np.bincount(owners[tagged[members, column]], minlength=count)
    return totals


def _ranked(scored: _Scored, label: str) -> _Scored:
    label = known_spelling([label], scored.labels)[label]
    if label not in scored.labels:
        raise InputError(f"There is no label {label!r} to rank by. The labels: {', '.join(scored.labels)}.")
    column = [scored.labels.index(label)]
    probabilities = scored.probabilities[:, column]
    rows = scored.rows[np.argsort(-probabilities[scored.rows["node"].to_numpy(), 0], kind="stable")]
    rows = rows.with_columns(rank=pl.int_range(1, pl.len() + 1))
    counts = None if scored.counts is None else scored.counts[:, column]
    return _Scored(
        rows, scored.leading, [label], probabilities, scored.tagged[:, column], scored.confirmed[:, column], counts
    )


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
            if scored.labels:
                columns.append(_tag_lists(scored.confirmed[node], scored.labels).alias("confirmed"))
            if vectors is not None:
                columns.append(pl.Series("vector", vectors[node].astype(np.float32)).arr.to_list())
            yield rows.select(scored.leading).hstack(columns)
            advance(rows.height)


def _tag_lists(tagged: NDArray[np.bool_], labels: list[str]) -> pl.Series:
    row, column = np.nonzero(tagged)
    lists = pl.DataFrame({"row": row, "tags": pl.Series(labels).gather(column)}).group_by("row").agg("tags")
    every_row = pl.DataFrame({"row": np.arange(len(tagged))})
    return every_row.join(lists, "row", "left", maintain_order="left")["tags"].fill_null([])


def _write_sidecars(
    scored: _Scored, wanted: Export, standing: Standing, taxonomy: Taxonomy, former: dict[str, str | None]
) -> None:
    """The time of each yes tells whether it came before or after the tag was deleted from a sidecar."""
    from tagweave.outputs.sidecars import write_sidecars

    assert wanted.output is not None
    spelt = {own: label for label, own in known_spelling(scored.labels, standing.labels).items()}
    label = standing.label().replace_strict(spelt, default=None, return_dtype=pl.String)
    yeses = standing.images.filter("value").select("node", confirmed=label, confirmed_at=standing.time()).drop_nulls()
    column = yeses["confirmed"].cast(pl.Enum(scored.labels)).to_physical().to_numpy()
    yeses = yeses.filter(scored.confirmed[yeses["node"].to_numpy(), column])  # Less those that were overruled.
    rows = pl.concat(part.select("path", "tags", address="image") for part in _parts(scored))
    if standing.labels:  # A run without a workspace must not clear the marks that one with verdicts made.
        rows = rows.hstack([scored.rows["node"]]).join(
            yeses.group_by("node").all(), "node", "left", maintain_order="left"
        )
    say(str(write_sidecars(rows, scored.labels, wanted.output, wanted.short_sidecar_names, former, taxonomy)))
