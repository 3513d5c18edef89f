"""The standing verdicts on each image, page and host of the catalog, and the same as arrays."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagweave.labels.history import History
from tagweave.labels.standing import Statements, winners
from tagweave.steps.labelling import match_label_file
from tagweave.workspace.catalog import Catalog
from tagweave.workspace.store import Workspace

Scope = Literal["training", "audit", "all"]
Table = NDArray[np.float32]


@dataclass(frozen=True)
class Truth:
    labels: list[str]
    y: Table  # (images, labels): 1, 0, or NaN for unknown.
    page_y: Table | None = None  # (pages, labels), with host verdicts spread over their pages.
    queued: NDArray[np.bool_] | None = None  # (images, labels): the verdict was given in review, not in a file.


class Standing:
    """Each table has a row for each verdict that counts: its `row` in the statements, and its label's `column`."""

    def __init__(self, catalog: Catalog, history: History, statements: Statements) -> None:
        self.catalog, self.history, self.labels = catalog, history, statements.labels
        self.statements = statements.following(catalog.images)
        self._rows = self.statements.rows.lazy().with_row_index("row")
        self._cells = self.statements.cells()

    @classmethod
    def read(cls, workspace: Workspace) -> "Standing":
        return cls(workspace.catalog, *workspace.verdicts.read())

    @cached_property
    def images(self) -> pl.DataFrame:
        """With the image's id as `node`, `is_audit`, and for an audited label the entry that answered `first`."""
        rows, images = (
            self._rows.filter(kind="image"),
            self.catalog.images.select("sha256", "content_id", node="image_id"),
        )
        # A verdict on these very bytes outranks one on a copy with other metadata.
        places = rows.join(images, on="content_id").select(
            "row", "node", closeness=pl.col("subject") == pl.col("sha256")
        )
        return self._with_audits(places.collect())

    @cached_property
    def subjects(self) -> pl.DataFrame:
        """The verdicts as they were given, on a `kind` and a `subject` that the catalog may lack."""
        places = self._rows.select("row", node=pl.struct("kind", "subject").rank("dense"), closeness=0)
        return self._with_audits(places.collect()).with_columns(
            self.statements.at("kind"), self.statements.at("subject")
        )

    @cached_property
    def wholes(self) -> pl.DataFrame:
        """The verdicts that pages and hosts have of their own, with `kind` and `subject`."""
        rows = self._rows.filter(pl.col("kind") != "image")
        places = rows.select("row", node=pl.struct("kind", "subject").rank("dense"), closeness=0).collect()
        at = self.statements.at
        latest = winners(self._cells, places)
        return latest.select("row", "column", at("kind"), at("subject"), at("value")).drop_nulls("value")

    @cached_property
    def hosts(self) -> pl.DataFrame:
        """Each `host` with its own verdict, or else that of the nearest domain above it."""
        given = self.wholes.lazy().filter(kind="host")
        return (
            given.join(self.catalog.domains(), left_on="subject", right_on="domain")
            .sort(pl.col("subject").str.len_bytes())
            .unique(["host", "column"], keep="last")
            .select("host", "column", "row", "value")
            .collect()
        )

    @cached_property
    def pages(self) -> pl.DataFrame:
        """Each page, as `node`, with its own verdict or else its host's."""
        pages = self.catalog.pages.select("address", "host", node="page_id")
        own = self.wholes.lazy().filter(kind="page").join(pages, left_on="subject", right_on="address")
        both = [
            table.select("node", "column", "row", "value") for table in (own, self.hosts.lazy().join(pages, "host"))
        ]
        return pl.concat(both).unique(["node", "column"], keep="first").collect()

    def truth(self, scope: Scope = "training") -> Truth:
        images = self.images if scope == "all" else self.images.filter(is_audit=scope == "audit")
        y, queued = (
            self.table(images, self.catalog.image_count),
            np.zeros((self.catalog.image_count, len(self.labels)), bool),
        )
        in_review = images.filter(self.statements.at("source") != "file")
        queued[in_review["node"].to_numpy(), in_review["column"].to_numpy()] = True
        has_pages = scope != "audit" and self.wholes.height
        return Truth(self.labels, y, self.table(self.pages, self.catalog.page_count) if has_pages else None, queued)

    def table(self, verdicts: pl.DataFrame, nodes: int) -> Table:
        """(nodes, labels) of 1, 0 and NaN."""
        y: NDArray[Any] = np.full((nodes, len(self.labels)), np.nan, np.float32)
        y[verdicts["node"].to_numpy(), verdicts["column"].to_numpy()] = verdicts["value"].to_numpy()
        return y

    def label(self) -> pl.Expr:
        return pl.lit(pl.Series(self.labels, dtype=pl.String)).gather("column")

    def time(self) -> pl.Expr:
        times = pl.Series([entry.time for entry in self.history.entries], dtype=pl.String)
        return pl.lit(times).gather(self.statements.at("entry") - 1)

    def _with_audits(self, places: pl.DataFrame) -> pl.DataFrame:
        """An answer that an audit asked for stays an audit answer, wherever it is corrected, until it is cleared."""
        at, cell = self.statements.at, ["node", "column"]
        audited = self._cells.filter(at("source") == "audit")["column"].unique().implode()
        told = self._cells.filter(pl.col("column").is_in(audited)).join(places, on="row").with_columns(at("value"))
        cleared = told.filter(pl.col("value").is_null()).group_by(cell).agg(cleared=pl.col("row").max())
        first = (
            told.join(cleared, on=cell, how="left")
            .filter((pl.col("row") > pl.col("cleared")).fill_null(True))
            .group_by(cell)
            .agg(pl.col("row").min())
            .select(*cell, first=at("entry"), is_audit=at("source") == "audit")
        )
        standing = winners(self._cells, places).with_columns(at("value")).drop_nulls("value")
        return standing.join(first, on=cell, how="left").with_columns(pl.col("is_audit").fill_null(False))


def read_truth(workspace: Workspace, scope: Scope = "training") -> Truth:
    return Standing.read(workspace).truth(scope)


def truth_from_file(workspace: Workspace, path: Path, partial: bool = False) -> Truth:
    """A label file's verdicts, without storing them."""
    report, verdicts = match_label_file(workspace, path, partial)
    return Standing(workspace.catalog, History([]), Statements.of_file(report.labels, verdicts)).truth()


def columns_for(wanted: list[str], labels: list[str], values: NDArray[Any], fill: float) -> NDArray[Any]:
    """The columns of `values` for the `wanted` labels, with `fill` for one that is not among `labels`."""
    place = {label: column for column, label in enumerate(labels)}
    padded = np.column_stack([values, np.full(len(values), fill, values.dtype)])
    return padded[:, [place.get(label, -1) for label in wanted]]
