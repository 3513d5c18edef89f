"""Joins the scans of all pieces into one catalog. The result does not depend on the order of the pieces."""

from collections.abc import Mapping

import polars as pl

from tagweave.sources.folders.mirrors import FOLDER_KEY_SUFFIX
from tagweave.sources.joining.boilerplate import without_boilerplate
from tagweave.sources.joining.keys import CaptureIndex, collect, hashed, seconds, unsized
from tagweave.sources.joining.revisits import with_revisits
from tagweave.sources.joining.shows import find_shows
from tagweave.sources.pieces import PASSED_OVER
from tagweave.sources.rows import SCHEMAS, Kind
from tagweave.sources.storage.locations import SIZE_IN_LOCATION


def join(tables: Mapping[str, pl.LazyFrame]) -> dict[str, pl.LazyFrame]:
    """The tables images, addresses, captures, pages, links, shows, missing and skipped. Each id is a row number.

    Every row of `skipped` is a record that the scan counted as used.
    """
    scanned = with_revisits({name: tables.get(name, pl.LazyFrame(schema=schema)) for name, schema in SCHEMAS.items()})
    captures, superseded = _good_captures(scanned["images"])
    pages = _pages(_without_bare_folders(scanned["pages"], scanned["references"]))
    page_ids = pages.select("page_id", source=hashed("key"))

    references = scanned["references"].with_row_index("row")
    sheets = references.filter(pl.col("kind").is_between(int(Kind.SHEET_IMAGE), int(Kind.SHEET_IMPORT))).select(
        key="page"
    )
    keys = pl.concat([captures.lazy().select("key"), pages.lazy().select("key"), sheets])
    resolved = CaptureIndex(keys, scanned["redirects"]).resolve(references)
    columns = "row", "node", "kind", "capture", hashed("page").alias("source"), seconds().alias("time")
    edges = collect(resolved.drop_nulls("node").select(columns))
    edges = pl.concat([edges, collect(_at_other_sizes(references, edges, captures).select(columns))])
    captures, placeholders = _without_placeholders(captures, edges, pages)
    images, addresses, captures = _images(captures)
    versions = captures.select("address_id", "image_id", node=hashed("key"), time=seconds())

    return {
        "images": images.lazy(),
        "addresses": addresses.lazy(),
        "captures": _records(captures),
        "pages": pages.drop("key").lazy(),
        "links": _links(edges, page_ids),
        "shows": without_boilerplate(
            find_shows(edges, page_ids, versions, references.select("row", "caption", "nearby")), pages
        ),
        "missing": _missing(references, edges, scanned),
        "skipped": pl.concat([scanned["skipped"], superseded, placeholders]),
    }


def _good_captures(images: pl.LazyFrame) -> tuple[pl.DataFrame, pl.LazyFrame]:
    """A capture that was cut short gives way to a whole one of the same URL."""
    captures = collect(images.drop("record_id"))
    cut = captures.filter(~pl.col("is_whole"))
    whole = captures.select("key", "sha256", "is_whole").join(cut, on="key", how="semi").filter("is_whole")
    beaten = cut.join(whole, on="key", how="semi").join(whole, on=["key", "sha256"], how="anti")
    listed = beaten.select("address", reason=pl.lit("partial content"), detail=pl.lit("a whole capture replaces it"))
    if not beaten.is_empty():
        captures = captures.join(beaten, on=["key", "sha256"], how="anti")
    return captures, listed.sort("address").lazy()


def _at_other_sizes(references: pl.LazyFrame, edges: pl.DataFrame, captures: pl.DataFrame) -> pl.LazyFrame:
    """References to an image that was captured only under a query for some size, with each such `node`."""
    sized = captures.lazy().filter(pl.col("key").str.contains("?", literal=True)).select("key").unique()
    lost = references.filter(pl.col("kind").is_in([int(Kind.IMAGE), int(Kind.IMAGE_LINK)])).join(
        edges.lazy(), "row", "anti"
    )
    return lost.with_columns(unsized=unsized("target")).join(
        sized.select(unsized=unsized("key"), node=hashed("key")), "unsized"
    )


def _without_placeholders(
    captures: pl.DataFrame, edges: pl.DataFrame, pages: pl.DataFrame
) -> tuple[pl.DataFrame, pl.LazyFrame]:
    """Those that no page shows in any other way."""
    by_pages = edges.filter(
        ~pl.col("source").is_in(pages.filter("is_folder").select(hashed("key")).to_series().implode())
    )
    only = by_pages.group_by("node").agg((pl.col("kind") == Kind.PLACEHOLDER).all()).filter("kind")["node"]
    is_one = hashed("key").is_in(only.implode())
    listed = captures.filter(is_one).select("address", reason=pl.lit(PASSED_OVER), detail=pl.lit("a placeholder"))
    return captures.filter(~is_one), listed.sort("address").lazy()


def _images(captures: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Distinct images, their addresses, and the captures of each. The first real capture gives the provenance."""
    captures = captures.sort(
        "sha256", "is_revisit", "captured", "archive", "offset", "location", "caption", nulls_last=True
    )
    captures = captures.with_columns(image_id=pl.col("sha256").rle_id().cast(pl.UInt32))
    images = captures.select("image_id", "sha256", "width", "height", "location").filter(_starts_run("image_id"))
    size = pl.col("location").str.extract(SIZE_IN_LOCATION).cast(pl.Int64)
    captures = captures.with_columns(size=size).drop("sha256", "width", "height", "location")
    captures = captures.sort("address", "image_id", maintain_order=True)
    captures = captures.with_columns(is_first=_starts_run("address") | _starts_run("image_id"))
    captures = captures.with_columns(address_id=pl.col("is_first").cum_sum().cast(pl.UInt32) - 1)
    addresses = captures.filter("is_first").select(
        "address_id", "address", "image_id", "captured", "archive", "offset", "path", "caption"
    )
    return images, addresses, captures


def _records(captures: pl.DataFrame) -> pl.LazyFrame:
    """A file that two sources hold was captured once."""
    identity = ["address_id", "captured", "archive", "offset"]
    columns = captures.lazy().select(*identity, "length", "digest", "type", "size", "is_revisit", "is_first")
    return columns.unique(identity, keep="first", maintain_order=True)


def _starts_run(column: str) -> pl.Expr:
    return pl.col(column).ne_missing(pl.col(column).shift())


def _without_bare_folders(pages: pl.LazyFrame, references: pl.LazyFrame) -> pl.LazyFrame:
    """Only now is it known which folders hold an image, themselves or further down."""
    contents = references.filter(pl.col("page").str.ends_with(FOLDER_KEY_SUFFIX))
    holds = (pl.col("kind") == Kind.IMAGE) | ~pl.col("target").str.ends_with(FOLDER_KEY_SUFFIX)  # Or a video.
    kept = found = collect(contents.filter(holds).select("page").unique())
    subfolders = collect(contents.filter(kind=int(Kind.LINK)).select("page", "target"))
    while not found.is_empty():
        parents = subfolders.join(found, left_on="target", right_on="page", how="semi").select("page").unique()
        found = parents.join(kept, on="page", how="anti")
        kept = pl.concat([kept, found])
    return pages.filter(~pl.col("is_folder") | pl.col("key").is_in(kept["page"].implode()))


def _pages(captures: pl.LazyFrame) -> pl.DataFrame:
    """One row for each page, with the title of its latest capture."""
    columns = ["address", "host", "title", "description", "is_folder"]
    pages = collect(captures.select("key", "captured", *columns)).sort("captured", "address", "title", "description")
    return pages.unique("key", keep="last").sort("address", "key").select(*columns, "key").with_row_index("page_id")


def _links(edges: pl.DataFrame, page_ids: pl.DataFrame) -> pl.LazyFrame:
    """The captures of a page repeat its links, so the capture with the most gives the count."""
    return (
        edges.lazy()
        .filter(pl.col("kind") <= Kind.IMAGE_LINK, pl.col("source") != pl.col("node"))
        .join(page_ids.lazy().rename({"page_id": "target", "source": "node"}), on="node")
        .join(page_ids.lazy(), on="source")
        .group_by("page_id", "target", "capture")
        .len("count")
        .group_by(pl.col("page_id").alias("source"), "target")
        .agg(pl.col("count").max())
        .sort("source", "target")
    )


def _missing(references: pl.LazyFrame, edges: pl.DataFrame, scanned: Mapping[str, pl.LazyFrame]) -> pl.LazyFrame:
    """Web images that a page shows and that were not captured. A capture of no use, such as a tracker, counts."""
    shown = references.filter(
        pl.col("kind").is_in([int(Kind.IMAGE), int(Kind.IMAGE_LINK)]), pl.col("target").str.starts_with("http")
    )
    found = edges.lazy().filter(pl.col("kind") != Kind.LINK).select("row")
    unresolved = collect(shown.select("row", "target").join(found, on="row", how="anti").select("target").unique())
    candidates = unresolved.with_row_index("row").with_columns(fallbacks=pl.lit(None, pl.String)).lazy()
    resolved = CaptureIndex(scanned["unused"].select("key"), scanned["redirects"]).resolve(candidates)
    return resolved.filter(pl.col("node").is_null()).select(url="target").sort("url")
