"""Which verdict wins.

Within one file, or one request, a yes outranks a no: that is how a list's labels outrank its no for all the others,
and how two labels merge. Between them, the latest wins.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from tagweave.labels.entries import Given, Verdict
from tagweave.labels.history import History

VERDICT = pl.Schema([(name, pl.Boolean if name == "value" else pl.String) for name in Verdict._fields])
CELL = ["kind", "subject", "label"]
STRENGTH = pl.col("value").cast(pl.UInt64).mul(2).fill_null(1)  # No, unknown, yes.

_ROW = pl.Schema({"id": pl.Int64(), "entry": pl.Int64(), **VERDICT, "value": pl.Int8()})
_USE = pl.Schema({"entry": pl.Int64, "label": pl.String, "present": pl.String})
_GIVEN = pl.Schema({"entry": pl.Int64, "source": pl.String, "file": pl.Int64})
_ROWS = 1 << 32


@dataclass(frozen=True)
class Statements:
    """The verdicts that were not undone, withdrawn or forgotten, under their labels' present names."""

    labels: list[str]
    rows: pl.DataFrame  # Oldest first: `VERDICT`, id, entry, source and file.
    file_labels: dict[int, list[str]]

    @classmethod
    def of(cls, history: History, stored: Sequence[tuple[Any, ...]]) -> "Statements":
        """`stored` holds (id, entry, *Verdict)."""
        uses = [(use.entry, use.spelling, name) for name, label in history.labels.items() for use in label.uses]
        given = [
            (entry.id, change.source, change.file)
            for entry in history.entries
            if isinstance(change := entry.change, Given) and (change.file is None or change.file in history.imports)
        ]
        rows = (
            pl.DataFrame(stored, _ROW, orient="row")
            .join(pl.DataFrame(given, _GIVEN, orient="row"), on="entry")
            .join(pl.DataFrame(uses, _USE, orient="row"), on=["entry", "label"], how="left")
            .filter(pl.col("label").is_null() | pl.col("present").is_not_null())
            .with_columns(pl.col("value").cast(pl.Boolean), label="present")
            .drop("present")
            .sort("id")
        )
        for entry, addresses in history.moves:
            is_moved = (pl.col("kind") == "page") & (pl.col("entry") < entry)
            rows = rows.with_columns(
                subject=pl.when(is_moved).then(pl.col("subject").replace(addresses)).otherwise("subject")
            )
        file_labels = {file: sorted(set(history.read_as(file).values())) for file in history.imports}
        return cls(sorted({name for _, _, name in uses}), rows, file_labels)

    @classmethod
    def of_file(cls, labels: Sequence[str], verdicts: pl.DataFrame) -> "Statements":
        rows = verdicts.with_columns(
            id=pl.int_range(pl.len()), entry=0, source=pl.lit("file"), file=pl.lit(0, pl.Int64)
        )
        return cls(sorted(labels), rows, {0: list(labels)})

    def following(self, images: pl.LazyFrame) -> "Statements":
        """An edit of its metadata gives an image another hash. Its verdicts move to the one among `images`."""
        gone = self.rows.lazy().filter(kind="image").join(images, left_on="subject", right_on="sha256", how="anti")
        heirs = images.join(gone, on="content_id", how="semi").unique("content_id", keep="none")
        moves = gone.select("id", "content_id").join(heirs, on="content_id").select("id", "sha256").collect()
        rows = self.rows.join(moves, on="id", how="left", maintain_order="left")
        return replace(self, rows=rows.with_columns(subject=pl.coalesce("sha256", "subject")).drop("sha256"))

    def cells(self) -> pl.DataFrame:
        """row and column: the one row of each file or request that speaks for it on a subject and a label."""
        column = pl.col("label").cast(pl.Enum(self.labels)).to_physical().cast(pl.UInt32)
        speaker = pl.struct("kind", "subject", pl.coalesce("file", -pl.col("entry"))).rank("dense")
        rows = self.rows.lazy().select("label", "file", speaker=speaker, claim=STRENGTH * _ROWS + _row_number())
        listed = [(file, label) for file, labels in self.file_labels.items() for label in labels]
        others = pl.LazyFrame(listed, {"file": pl.Int64, "label": pl.String}, orient="row").select(
            "file", column=column
        )
        claims = [
            rows.drop_nulls("label").select("speaker", "claim", column=column),
            rows.filter(pl.col("label").is_null()).join(others, on="file").select("speaker", "claim", "column"),
        ]
        says_something = self.rows["value"].is_not_null() | self.rows["file"].is_null()
        return (
            pl.concat(claims)
            .group_by("speaker", "column")
            .agg(row=(pl.col("claim").max() % _ROWS).cast(pl.UInt32))
            .select("row", "column")
            .filter(pl.lit(says_something).gather(pl.col("row")))
            .collect()
        )

    def at(self, name: str, rows: str = "row") -> pl.Expr:
        """A column of `self.rows`, for a table that points at them."""
        return pl.lit(self.rows[name]).gather(pl.col(rows)).alias(name)


def winners(cells: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """node, column and row. `places` (row, node, closeness) say what rows are about. The closest, then latest, wins."""
    return (
        cells.lazy()
        .join(places.lazy(), on="row")
        .group_by("node", "column")
        .agg(row=((pl.col("closeness").cast(pl.UInt64) * _ROWS + pl.col("row")).max() % _ROWS).cast(pl.UInt32))
        .collect()
    )


def _row_number() -> pl.Expr:
    return pl.int_range(pl.len(), dtype=pl.UInt64)
