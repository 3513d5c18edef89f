"""Gives each revisit record the content of the capture that it repeats, in whatever file that lies."""

from collections.abc import Mapping

import polars as pl

from tagweave.execution.shuffling import Buckets
from tagweave.sources.joining.keys import hashed, seconds

_ORIGINALS = ("images", "pages", "unused")
_PREFERENCE = ("table", "time", "key", "digest", "id")
_OWN_COLUMNS = ("key", "address", "captured", "archive", "offset", "length")


def with_revisits(tables: Mapping[str, Buckets]) -> dict[str, Buckets]:
    """The tables with a row added for each revisit. `skipped` holds just the revisits that lead to nothing."""
    result = {**tables, "images": tables["images"].with_columns(is_revisit=False)}
    revisits = tables["revisits"].with_rows("revisit")
    if revisits.is_empty():
        return result | {"skipped": tables["skipped"].map(pl.LazyFrame.clear)}
    found = revisits.meet(_originals(revisits, tables), "revisit", "left").kept()

    def copies(name: str, *own: str) -> Buckets:
        originals = tables[name].with_rows().with_columns(from_key="key", from_captured="captured")
        repeats = found.filter(table=_ORIGINALS.index(name)).select("row", *_OWN_COLUMNS, *own).home()
        return repeats.meet(originals.drop(*_OWN_COLUMNS, *own), "row").kept()

    pages = copies("pages", "host")
    result["images"] += copies("images").with_columns(is_revisit=True)
    result["pages"] += pages
    result["unused"] += copies("unused")
    origin = pl.struct("from_key", "from_captured").hash()
    moved = pages.filter(pl.col("key") != pl.col("from_key")).select("captured", origin=origin, page="key")
    if not moved.is_empty():
        references = tables["references"].with_columns(from_key="page", from_captured="captured")
        copied = references.with_columns(origin=origin).drop("page", "captured", "from_key").join(moved, "origin")
        capture = pl.col("capture") ^ hashed("captured").cast(pl.UInt32, wrap_numerical=True)
        result["references"] += copied.with_columns(capture).kept()
    is_lost = pl.col("table").is_null()
    result["skipped"] = found.filter("is_counted", is_lost | (pl.col("table") == _ORIGINALS.index("unused"))).select(
        "address",
        reason=pl.when(is_lost).then(pl.lit("revisit without original")).otherwise(pl.lit("revisit of unused record")),
        detail=pl.format("repeats {} of {}", "original_key", pl.col("original_date").fill_null("an earlier date")),
    )
    return result


def _originals(revisits: Buckets, tables: Mapping[str, Buckets]) -> Buckets:
    """For each revisit that has one, its original's `table` and `row`, by the surest name that the two share."""
    algorithm = pl.col("digest").str.head(4).hash() * pl.col("digest").is_not_null()
    first, second, third = (
        tables[name]
        .with_rows()
        .select("row", *_names("key", "captured", "record_id"), algorithm=algorithm, table=pl.lit(table, pl.UInt8))
        for table, name in enumerate(_ORIGINALS)
    )
    originals = (first + second + third).by("key")
    names = _names("original_key", "original_date", "original_id")
    wanted = revisits.select("revisit", *names, algorithm=algorithm, visited=seconds()).by("key")

    def sharing(*names: str) -> Buckets:
        ours, theirs = (
            table if names[0] == "key" else table.filter(pl.col(names[0]).is_not_null()).by(names[0])
            for table in (wanted, originals)
        )
        return ours.meet(theirs.map(lambda rows: rows.sort(_PREFERENCE).unique(names, keep="first")), names)

    matches = sharing("key", "digest"), sharing("digest"), sharing("id"), sharing("key", "time")
    ranked = [
        match.select("revisit", "table", "row", rank=rank)
        for rank, match in enumerate([*matches, wanted.map(_last_before, originals)])
    ]
    every = sum(ranked[1:], ranked[0]).filter(pl.col("row").is_not_null()).home("revisit")
    return every.map(lambda rows: rows.sort("rank").unique("revisit", keep="first"))


def _last_before(wanted: pl.LazyFrame, originals: pl.LazyFrame) -> pl.LazyFrame:
    """The URL's last capture before the revisit, unless their digests show that the bytes differ."""
    latest = wanted.sort("visited").join_asof(
        originals.sort("time", "table", "digest", "id"),
        left_on="visited",
        right_on="time",
        by="key",
        check_sortedness=False,
    )
    return latest.filter((pl.col("algorithm") == 0) | (pl.col("algorithm") != pl.col("algorithm_right")))


def _names(key: str, date: str, record_id: str) -> list[pl.Expr]:
    optional = {"digest": "digest", "id": record_id}
    return [
        hashed(key).alias("key"),
        seconds(date).alias("time"),
        *(pl.when(pl.col(column).is_not_null()).then(hashed(column)).alias(name) for name, column in optional.items()),
    ]
