"""Which page shows which image, and with what words."""

import polars as pl

from tagweave.execution.shuffling import Buckets
from tagweave.sources.joining.boilerplate import without_boilerplate
from tagweave.sources.rows import Kind

# A style sheet cannot say which pages use which rule. One that a whole site shares is decoration.
PAGES_A_STYLE_SHEET = 20

_IMPORT_DEPTH = 3
_CAPTION_CHARACTERS = 1000


def find_shows(by_source: Buckets, by_node: Buckets, versions: Buckets, texts: Buckets) -> Buckets:
    """The first two are the resolved references (row, source, node, kind, time, and a page's page_id and site).

    `versions` has node, time, address_id and image_id for each capture of an image, and `texts` each row's words.
    """
    direct = by_node.filter(pl.col("kind") <= Kind.IMAGE, pl.col("page_id").is_not_null())
    candidates = direct.select("row", "page_id", "site", "node", "time")
    if not by_source.filter(kind=int(Kind.SHEET_IMAGE)).is_empty():
        candidates += _through_style_sheets(by_source, by_node).by("node")
    worded = (
        candidates.map(_with_versions, versions)
        .home()
        .map(pl.LazyFrame.unique)
        .meet(texts, "row")
        .drop("row")
        .by("site")
    )
    return worded.map(_merged).kept().map(without_boilerplate).ordered("page_id", "address_id")


def _through_style_sheets(by_source: Buckets, by_node: Buckets) -> Buckets:
    def first_users(uses: pl.LazyFrame) -> pl.LazyFrame:
        ordered = uses.select("page_id", "site", "time", source="node").sort("page_id", "time")
        ordered = ordered.unique(["page_id", "source"], keep="first", maintain_order=True)
        return ordered.filter(pl.int_range(pl.len()).over("source") < PAGES_A_STYLE_SHEET)

    def follow(uses: Buckets, kind: Kind) -> Buckets:
        return uses.meet(by_source.filter(kind=int(kind)).select("source", "row", "node"), "source")

    level = every = by_node.filter(pl.col("page_id").is_not_null(), kind=int(Kind.STYLE_SHEET)).map(first_users).kept()
    for _ in range(_IMPORT_DEPTH):
        level = follow(level, Kind.SHEET_IMPORT).by("node").map(first_users).kept()
        every += level
    return follow(every, Kind.SHEET_IMAGE)


def _with_versions(candidates: pl.LazyFrame, versions: pl.LazyFrame) -> pl.LazyFrame:
    changed = versions.group_by("node").agg(pl.col("image_id").n_unique()).filter(pl.col("image_id") > 1).select("node")
    steady = versions.join(changed, on="node", how="anti").drop("time").unique()
    pairs = candidates.join(steady, on="node"), _nearest_in_time(candidates.join(changed, on="node"), versions)
    return pl.concat(each.select("row", "page_id", "site", "address_id", "image_id") for each in pairs)


def _nearest_in_time(candidates: pl.LazyFrame, versions: pl.LazyFrame) -> pl.LazyFrame:
    """Where a URL held different images, a page's capture takes the nearest, and each image its nearest page."""
    versions = versions.join(candidates, on="node", how="semi").rename({"time": "image_time"})
    times = {"time": candidates, "image_time": versions}
    times = {name: table.select("node", name).unique().sort(name) for name, table in times.items()}

    def nearest(left: str, right: str) -> pl.LazyFrame:
        matched = times[left].join_asof(
            times[right], left_on=left, right_on=right, by="node", strategy="nearest", check_sortedness=False
        )
        return matched.select("node", "time", "image_time")

    pairs = pl.concat([nearest("time", "image_time"), nearest("image_time", "time")]).unique()
    return candidates.join(pairs, on=["node", "time"]).join(versions, on=["node", "image_time"])


def _merged(shows: pl.LazyFrame) -> pl.LazyFrame:
    """A page that shows an image several times gives all its captions, and the fullest of its nearby words."""
    ids = ["page_id", "address_id", "image_id", "site"]
    is_repeated = pl.len().over("page_id", "address_id") > 1
    merged = (
        shows.filter(is_repeated)
        .sort(pl.col("nearby").str.len_bytes(), "nearby", descending=True)
        .group_by(ids)
        .agg(pl.col("caption").unique().sort(), pl.col("nearby").first())
        .with_columns(pl.col("caption").list.join(" ").str.strip_chars().str.head(_CAPTION_CHARACTERS))
    )
    return pl.concat([shows.filter(~is_repeated).select(*ids, "caption", "nearby"), merged])
