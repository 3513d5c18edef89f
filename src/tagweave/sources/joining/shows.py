"""Which page shows which image, and with what words."""

import polars as pl

from tagweave.sources.joining.keys import collect
from tagweave.sources.rows import Kind

# A style sheet cannot say which pages use which rule. One that a whole site shares is decoration.
PAGES_A_STYLE_SHEET = 20

_IMPORT_DEPTH = 3
_CAPTION_CHARACTERS = 1000


def find_shows(edges: pl.DataFrame, pages: pl.DataFrame, versions: pl.DataFrame, texts: pl.LazyFrame) -> pl.LazyFrame:
    """`edges` (row, source, node, kind, time) are resolved references, and `texts` their words by row.

    `pages` has (source, page_id), and `versions` (node, time, address_id, image_id) for each capture of an image.
    """
    direct = edges.lazy().filter(pl.col("kind") <= Kind.IMAGE).join(pages.lazy(), on="source")
    columns = ["row", "page_id", "node", "time"]
    candidates = pl.concat([direct.select(columns), _through_style_sheets(edges, pages).lazy().select(columns)])
    candidates = candidates.join(versions.lazy(), on="node", how="semi")
    changed = versions.group_by("node").agg(pl.col("image_id").n_unique()).filter(pl.col("image_id") > 1).select("node")
    steady = versions.join(changed, on="node", how="anti").drop("time").unique()
    columns = ["row", "page_id", "address_id", "image_id"]
    pairs = pl.concat(
        [
            collect(candidates.join(steady.lazy(), on="node").select(columns)),
            _nearest_in_time(collect(candidates.join(changed.lazy(), on="node")), versions).select(columns),
        ]
    )
    return _with_words(pairs, texts)


def _through_style_sheets(edges: pl.DataFrame, pages: pl.DataFrame) -> pl.DataFrame:
    def of_kind(kind: Kind) -> pl.DataFrame:
        return edges.filter(kind=int(kind))

    def first_users(uses: pl.DataFrame) -> pl.DataFrame:
        ordered = (
            uses.select("page_id", "time", sheet="node")
            .sort("page_id", "time")
            .unique(["page_id", "sheet"], keep="first", maintain_order=True)
        )
        return ordered.filter(pl.int_range(pl.len()).over("sheet") < PAGES_A_STYLE_SHEET)

    def follow(uses: pl.DataFrame, kind: Kind) -> pl.DataFrame:
        return uses.join(of_kind(kind).drop("time"), left_on="sheet", right_on="source")

    levels = [first_users(of_kind(Kind.STYLE_SHEET).join(pages, on="source"))]
    for _ in range(_IMPORT_DEPTH):
        levels.append(first_users(follow(levels[-1], Kind.SHEET_IMPORT)))
    return follow(pl.concat(levels), Kind.SHEET_IMAGE)


def _nearest_in_time(candidates: pl.DataFrame, versions: pl.DataFrame) -> pl.DataFrame:
    """Where a URL held different images, a page's capture takes the nearest, and each image its nearest page."""
    versions = versions.join(candidates, on="node", how="semi").rename({"time": "image_time"})
    page_times = candidates.select("node", "time").unique().sort("time")
    image_times = versions.select("node", "image_time").unique().sort("image_time")

    def nearest(left: pl.DataFrame, right: pl.DataFrame) -> pl.DataFrame:
        matched = left.join_asof(
            right,
            left_on=left.columns[1],
            right_on=right.columns[1],
            by="node",
            strategy="nearest",
            check_sortedness=False,
        )
        return matched.select("node", "time", "image_time")

    times = pl.concat([nearest(page_times, image_times), nearest(image_times, page_times)]).unique()
    return candidates.join(times, on=["node", "time"]).join(versions, on=["node", "image_time"])


def _with_words(pairs: pl.DataFrame, texts: pl.LazyFrame) -> pl.LazyFrame:
    """A page that shows an image several times gives all its captions, and the fullest of its nearby words."""
    ids = ["page_id", "address_id", "image_id"]
    pairs = pairs.unique().with_columns(is_repeated=pl.len().over("page_id", "address_id") > 1)
    worded = texts.join(pairs.lazy(), on="row")
    merged = (
        texts.join(pairs.filter("is_repeated").lazy(), on="row")
        .sort(pl.col("nearby").str.len_bytes(), "nearby", descending=True)
        .group_by(ids)
        .agg(pl.col("caption").unique().sort(), pl.col("nearby").first())
        .with_columns(pl.col("caption").list.join(" ").str.strip_chars().str.head(_CAPTION_CHARACTERS))
    )
    single = worded.filter(~pl.col("is_repeated")).select(*ids, "caption", "nearby")
    return pl.concat([single, collect(merged).lazy()]).sort("page_id", "address_id")
