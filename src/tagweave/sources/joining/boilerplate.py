"""Text that most pages of a site repeat says nothing of any one picture."""

import polars as pl

from tagweave.execution.shuffling import Buckets

_LEAST_PAGES, _LEAST_SHARE = 5, 0.5
_CHARACTERS_COMPARED = 60
_PAGES_A_SITE = 50_000  # A larger host is cut, in the order of its addresses.


def with_sites(pages: Buckets) -> Buckets:
    """`host` gives way to a number for the `site`."""
    run = (pl.col("page_id").rank("ordinal").over("host") - 1) // _PAGES_A_SITE
    hosts = pages.with_columns(pl.col("host").fill_null("").hash()).by("host")
    return hosts.with_columns(site=pl.struct("host", run).hash()).drop("host")


def without_boilerplate(shows: pl.LazyFrame) -> pl.LazyFrame:
    """`nearby` comes with one block of the page a line, and leaves as one line."""
    texts = shows.with_row_index("row").filter(pl.col("nearby") != "")
    lines = texts.select("row", "page_id", "site", "caption", line=pl.col("nearby").str.split("\n")).explode("line")
    # The first and the last line may be cut, so a line is known by either of its ends.
    line = pl.col("line")
    ends = {"head": line.str.head(_CHARACTERS_COMPARED).hash(), "tail": line.str.tail(_CHARACTERS_COMPARED).hash()}
    marks = lines.select("row", "page_id", "site", has_caption=pl.col("caption") != "", **ends)
    count = pl.col("page_id").n_unique()
    least = pl.max_horizontal(_LEAST_PAGES, (_LEAST_SHARE * count.over("site")).floor() + 1)
    marks = marks.with_columns(is_repeated=pl.any_horizontal(count.over("site", end) >= least for end in ends))
    # On a site with no other words, they at least tell it from other sites.
    has_others = (pl.col("has_caption") | ~pl.col("is_repeated")).any().over("site")
    marks = marks.with_columns(is_kept=~(pl.col("is_repeated") & has_others))
    kept = marks.filter(~pl.col("is_kept").all().over("row")).group_by("row").agg(pl.col("is_kept").arg_true())
    own = pl.col("nearby").str.split("\n")
    nearby = pl.when(pl.col("is_kept").is_null()).then(own).otherwise(own.list.gather("is_kept")).list.join(" ")
    joined = shows.with_row_index("row").join(kept, "row", "left", maintain_order="left")
    return joined.with_columns(nearby=nearby).drop("row", "is_kept", "site")
