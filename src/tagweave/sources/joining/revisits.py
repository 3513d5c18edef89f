"""Gives each revisit record the content of the capture that it repeats, in whatever file that lies."""

from collections.abc import Mapping

import polars as pl

from tagweave.sources.joining.keys import collect, hashed, seconds
from tagweave.sources.rows import SCHEMAS

_ORIGINALS = ("images", "pages", "unused")
_OWN_COLUMNS = ("key", "address", "captured", "archive", "offset", "length")


def with_revisits(tables: Mapping[str, pl.LazyFrame]) -> dict[str, pl.LazyFrame]:
    """The tables with a row added for each revisit. `skipped` holds just the revisits that lead to nothing."""
    result = {**tables, "images": tables["images"].with_columns(is_revisit=False)}
    revisits = collect(tables["revisits"]).with_row_index("revisit")
    if revisits.is_empty():
        return result | {"skipped": pl.LazyFrame(schema=SCHEMAS["skipped"])}
    found = revisits.join(_originals(revisits, tables), on="revisit", how="left").lazy()

    def copies(name: str, *own: str) -> pl.LazyFrame:
        originals = tables[name].with_row_index("row").rename({"key": "from_key", "captured": "from_captured"})
        repeats = found.filter(table=_ORIGINALS.index(name)).select("row", *_OWN_COLUMNS, *own)
        return collect(originals.drop("address", "archive", "offset", "length", *own).join(repeats, on="row")).lazy()

    pages = copies("pages", "host")
    moved = pages.filter(pl.col("key") != pl.col("from_key")).select("from_key", "from_captured", "key", "captured")
    references = tables["references"].rename({"page": "from_key", "captured": "from_captured"})
    copied = references.join(moved, on=["from_key", "from_captured"], nulls_equal=True).rename({"key": "page"})
    copied = copied.with_columns(capture=(pl.col("capture") ^ hashed("captured").cast(pl.UInt32, wrap_numerical=True)))
    additions = {
        "images": copies("images").with_columns(is_revisit=True),
        "pages": pages,
        "unused": copies("unused"),
        "references": collect(copied).lazy(),
    }
    for name, rows in additions.items():
        result[name] = pl.concat([result[name], rows.select(result[name].collect_schema().names())])
    is_lost = pl.col("table").is_null()
    result["skipped"] = (
        found.filter("is_counted", is_lost | (pl.col("table") == _ORIGINALS.index("unused")))
        .select(
            "address",
            reason=pl.when(is_lost)
            .then(pl.lit("revisit without original"))
            .otherwise(pl.lit("revisit of unused record")),
            detail=pl.format("repeats {} of {}", "original_key", pl.col("original_date").fill_null("an earlier date")),
        )
        .sort(pl.all())
    )
    return result


def _originals(revisits: pl.DataFrame, tables: Mapping[str, pl.LazyFrame]) -> pl.DataFrame:
    """For each revisit that has one, its original's `table` and `row`, by the surest name that the two share."""
    algorithm = pl.col("digest").str.head(4).hash() * pl.col("digest").is_not_null()
    originals = pl.concat(
        collect(
            tables[name]
            .with_row_index("row")
            .select("row", *_names("key", "captured", "record_id"), algorithm=algorithm, table=pl.lit(table, pl.UInt8))
        )
        for table, name in enumerate(_ORIGINALS)
    ).sort("table", "time", "key", "digest", "id")
    wanted = revisits.select(
        "revisit", *_names("original_key", "original_date", "original_id"), algorithm=algorithm, visited=seconds()
    )
    matches = [
        wanted.join(originals.unique(names, keep="first"), on=names)
        for names in (["key", "digest"], ["digest"], ["id"], ["key", "time"])
    ]
    # Otherwise the URL's last capture before the revisit, unless their digests show that the bytes differ.
    latest = wanted.sort("visited").join_asof(
        originals.sort("time", maintain_order=True),
        left_on="visited",
        right_on="time",
        by="key",
        check_sortedness=False,
    )
    matches.append(latest.filter((pl.col("algorithm") == 0) | (pl.col("algorithm") != pl.col("algorithm_right"))))
    ranked = pl.concat(match.select("revisit", "table", "row") for match in matches)
    return ranked.drop_nulls().unique("revisit", keep="first")


def _names(key: str, date: str, record_id: str) -> list[pl.Expr]:
    optional = {"digest": "digest", "id": record_id}
    return [
        hashed(key).alias("key"),
        seconds(date).alias("time"),
        *(pl.when(pl.col(column).is_not_null()).then(hashed(column)).alias(name) for name, column in optional.items()),
    ]
