"""The standing verdicts on each image, page and host of the catalog, and the same as arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagweave.arrays import Array
from tagweave.execution.partitions import Part
from tagweave.labels.history import History
from tagweave.labels.rules import Rules
from tagweave.labels.statements import Statements, winners
from tagweave.labels.taxonomy import Taxonomy
from tagweave.workspace.catalog import Catalog
from tagweave.workspace.store import Workspace

Scope = Literal["training", "audit", "all"]
Table = NDArray[np.float32]


@dataclass(frozen=True)
class Targets:
    labels: list[str]
    y: Table  # (images, labels): 1, 0, or NaN for unknown.
    page_y: Table | None = None  # (pages, labels), with host verdicts spread over their pages.
    nodes: Part | None = None  # The rows' ids, if the targets are sparse: they then leave out what has no verdict.

    def among(self, part: Part) -> "Targets":
        """Of sparse targets, the part's."""
        assert self.nodes
        images, pages = (np.isin(own, wanted) for own, wanted in zip(self.nodes, part, strict=True))
        nodes = Part(self.nodes.images[images], self.nodes.pages[pages])
        return Targets(self.labels, self.y[images], None if self.page_y is None else self.page_y[pages], nodes)

    def for_all(self, catalog: Catalog) -> "Targets":
        return self.within(Part(np.arange(catalog.image_count), np.arange(catalog.page_count)))

    def within(self, part: Part) -> "Targets":
        """From sparse targets, a row for each of the part's images and pages."""

        def spread(table: Table, own: Array, wanted: Array) -> Table:
            rows = np.full((len(wanted), len(self.labels)), np.nan, np.float32)
            is_wanted = np.isin(own, wanted)
            rows[np.searchsorted(wanted, own[is_wanted])] = table[is_wanted]
            return rows

        assert self.nodes
        page_y = None if self.page_y is None else spread(self.page_y, self.nodes.pages, part.pages)
        return Targets(self.labels, spread(self.y, self.nodes.images, part.images), page_y)


class Answers(NamedTuple):
    """One label's verdicts by image. The arrays never change, so readers need no lock."""

    merged: Table  # 1, 0 or NaN.
    training: Table
    audit: Table
    entry: NDArray[np.int32]  # That gave the verdict.
    first: NDArray[np.int32]  # The entry that first answered. It may be 0 for an answer from before the audit.
    order: NDArray[np.int32]  # Higher for a later verdict, of any label.

    @classmethod
    def blank(cls, images: int) -> "Answers":
        unknown, never = np.full(images, np.nan, np.float32), np.zeros(images, np.int32)
        return cls(unknown, unknown, unknown, never, never, never)

    def with_verdicts(self, images: Any, values: Any, is_audit: Any, entry: Any, first: Any, order: Any) -> "Answers":
        changed = Answers._make(column.copy() for column in self)
        given = values, np.where(is_audit, np.nan, values), np.where(is_audit, values, np.nan), entry, first, order
        for column, part in zip(changed, given, strict=True):
            column[images] = part
        return changed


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
    def pages_and_hosts(self) -> pl.DataFrame:
        """The verdicts that pages and hosts have of their own, with `kind` and `subject`."""
        rows = self._rows.filter(pl.col("kind") != "image")
        places = rows.select("row", node=pl.struct("kind", "subject").rank("dense"), closeness=0).collect()
        at = self.statements.at
        latest = winners(self._cells, places)
        return latest.select("row", "column", at("kind"), at("subject"), at("value")).drop_nulls("value")

    @cached_property
    def hosts(self) -> pl.DataFrame:
        """Each `host` with its own verdict, or else that of the nearest domain above it."""
        given = self.pages_and_hosts.lazy().filter(kind="host")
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
        own = self.pages_and_hosts.lazy().filter(kind="page").join(pages, left_on="subject", right_on="address")
        both = [
            table.select("node", "column", "row", "value") for table in (own, self.hosts.lazy().join(pages, "host"))
        ]
        return pl.concat(both).unique(["node", "column"], keep="first").collect()

    def targets(self, scope: Scope = "training", taxonomy: Taxonomy | None = None) -> Targets:
        return self.sparse_targets(scope, taxonomy).for_all(self.catalog)

    def sparse_targets(self, scope: Scope = "training", taxonomy: Taxonomy | None = None) -> Targets:
        """The verdicts in `scope` with all that they imply, by default in the workspace's taxonomy."""
        taxonomy = taxonomy or self.history.taxonomy
        labels, pages, page_y = sorted(taxonomy.family(self.labels)), np.empty(0, np.uint32), None
        verdicts = self.images if scope == "all" else self.images.filter(is_audit=scope == "audit")
        images, y = self.sparse_table(verdicts, labels, taxonomy)
        if scope != "audit" and self.pages_and_hosts.height:
            pages, page_y = self.sparse_table(self.pages, labels, taxonomy.for_pages())
        return Targets(labels, y, page_y, Part(images, pages))

    def sparse_table(self, verdicts: pl.DataFrame, labels: list[str], taxonomy: Taxonomy) -> tuple[Array, Table]:
        """The nodes that have a verdict, and their rows of the `table`."""
        nodes, places = np.unique(verdicts["node"].to_numpy(), return_inverse=True)
        return nodes, self.table(verdicts.with_columns(node=places), len(nodes), labels, taxonomy)

    def table(self, verdicts: pl.DataFrame, nodes: int, labels: list[str], taxonomy: Taxonomy) -> Table:
        """(nodes, labels) of 1, 0 and NaN, with what the verdicts imply."""
        every = taxonomy.family(self.labels)
        cells, rules = (verdicts["node"].to_numpy(), verdicts["column"].to_numpy()), Rules(taxonomy, every)
        y: Array = np.full((nodes, len(every)), np.nan, np.float32)
        y[cells] = verdicts["value"].to_numpy()
        if rules:
            order = np.zeros(y.shape, np.uint32)
            order[cells] = verdicts["row"].to_numpy()
            y = rules.implied(y, order)
        return y if labels == every else columns_for(labels, every, y, np.nan)

    def answers(self, label: str) -> Answers:
        rows = self.images.filter(column=self.labels.index(label))
        rows = rows.with_columns(self.statements.at("entry"), pl.col("first").fill_null(0))
        columns = (rows[name].to_numpy() for name in ("node", "value", "is_audit", "entry", "first", "row"))
        return Answers.blank(self.catalog.image_count).with_verdicts(*columns)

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


def read_targets(workspace: Workspace, scope: Scope = "training") -> Targets:
    return Standing.read(workspace).targets(scope)


def columns_for(wanted: list[str], labels: list[str], values: Array, fill: float) -> Array:
    """The columns of `values` for the `wanted` labels, with `fill` for one that is not among `labels`."""
    place = {label: column for column, label in enumerate(labels)}
    padded = np.column_stack([values, np.full(len(values), fill, values.dtype)])
    return padded[:, [place.get(label, -1) for label in wanted]]
