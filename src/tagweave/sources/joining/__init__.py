"""Joins the scans of all pieces into one catalog. The result depends neither on their order nor on the buckets."""

from collections.abc import Mapping

import polars as pl

from tagweave.execution.shuffling import Buckets
from tagweave.sources.folders.mirrors import FOLDER_KEY_SUFFIX
from tagweave.sources.joining.boilerplate import with_sites
from tagweave.sources.joining.keys import CaptureIndex, hashed, seconds, unsized
from tagweave.sources.joining.revisits import with_revisits
from tagweave.sources.joining.shows import find_shows
from tagweave.sources.pieces import PASSED_OVER
from tagweave.sources.rows import Kind
from tagweave.sources.storage.locations import SIZE_IN_LOCATION

_SHOWS_AN_IMAGE = pl.col("kind").is_in([int(Kind.IMAGE), int(Kind.IMAGE_LINK)])


def join(tables: Mapping[str, Buckets]) -> dict[str, Buckets]:
    """The tables images, addresses, captures, pages, links, shows, missing and skipped. Each id is a row number.

    Every row of `skipped` is a record that the scan counted as used.
    """
    scanned = with_revisits(tables)
    captures = scanned["images"].drop("record_id").with_columns(node=hashed("key")).by("node")
    if not (superseded := captures.map(_superseded).kept()).is_empty():
        captures = captures.meet(superseded, ["key", "sha256"], "anti").kept()
    pages = _pages(_without_bare_folders(scanned["pages"], scanned["references"]))
    page_ids = with_sites(pages.select("page_id", "host", "is_folder", source=hashed("key"))).by("source")

    references = scanned["references"].with_rows()
    sheets = references.filter(pl.col("kind").is_between(int(Kind.SHEET_IMAGE), int(Kind.SHEET_IMPORT)))
    keys = captures.select("key") + pages + sheets.select(key="page")
    found = CaptureIndex(keys, scanned["redirects"]).resolve(references)
    lost = references.filter(_SHOWS_AN_IMAGE).select("row", "target").meet(found, "row", "anti").kept()
    resized = _at_other_sizes(lost, captures)
    edges = references.select("row", "kind", "capture", source=hashed("page"), time=seconds())
    by_source = edges.meet(found + resized, "row").by("source").meet(page_ids, "source", "left").kept()
    by_node = by_source.by("node")

    placeholders = by_node.map(_placeholders).kept()
    images, captured = _images(captures.meet(placeholders, "node", "anti"))
    versions = captured.select("address_id", "image_id", "node", time=seconds()).by("node")
    addresses = "address_id", "address", "image_id", "captured", "archive", "offset", "path", "caption"
    return {
        "images": images,
        "addresses": captured.filter("is_first").select(addresses),
        "captures": captured.map(_records),
        "pages": pages.drop("key"),
        "links": by_node.map(_links, page_ids).ordered("source", "target"),
        "shows": find_shows(by_source, by_node, versions, references.select("row", "caption", "nearby")),
        "missing": _missing(lost.meet(resized, "row", "anti"), scanned),
        "skipped": scanned["skipped"]
        + _listed(superseded, "partial content", "a whole capture replaces it")
        + _listed(captures.meet(placeholders, "node", "semi"), PASSED_OVER, "a placeholder"),
    }


def _listed(captures: Buckets, reason: str, detail: str) -> Buckets:
    return captures.select("address", reason=pl.lit(reason), detail=pl.lit(detail))


def _superseded(captures: pl.LazyFrame) -> pl.LazyFrame:
    """A capture that was cut short gives way to a whole one of the same URL."""
    cut = captures.filter(~pl.col("is_whole")).select("key", "sha256", "address")
    whole = captures.filter("is_whole").select("key", "sha256").join(cut, on="key", how="semi")
    return cut.join(whole, on="key", how="semi").join(whole, on=["key", "sha256"], how="anti")


def _at_other_sizes(lost: Buckets, captures: Buckets) -> Buckets:
    """row and node, for references to an image that was captured only under a query for some size."""
    sized = captures.filter(pl.col("key").str.contains("?", literal=True)).select("node", unsized=unsized("key"))
    pairs = lost.select("row", unsized=unsized("target")).join(sized.map(pl.LazyFrame.unique), "unsized")
    return pairs.select("row", "node").home()


def _placeholders(edges: pl.LazyFrame) -> pl.LazyFrame:
    """The nodes that no page shows in any other way."""
    kinds = edges.filter(~pl.col("is_folder").fill_null(False)).group_by("node")
    return kinds.agg((pl.col("kind") == Kind.PLACEHOLDER).all()).filter("kind").select("node")


def _images(captures: Buckets) -> tuple[Buckets, Buckets]:
    """Distinct images, and their captures by address. The first real capture gives the provenance."""
    order = "sha256", "is_revisit", "captured", "archive", "offset", "location", "caption"
    captures = captures.drop("key").ordered(*order, nulls_last=True).numbered("image_id", _starts_run("sha256"))
    images = captures.select("image_id", "sha256", "width", "height", "location").filter(_starts_run("image_id"))
    size = pl.col("location").str.extract(SIZE_IN_LOCATION).cast(pl.Int64)
    captures = captures.with_columns(size=size).drop("sha256", "width", "height", "location")
    captures = captures.ordered("address", "image_id")
    captures = captures.with_columns(is_first=_starts_run("address") | _starts_run("image_id"))
    return images, captures.numbered("address_id", pl.col("is_first"))


def _records(captures: pl.LazyFrame) -> pl.LazyFrame:
    """A file that two sources hold was captured once."""
    identity = ["address_id", "captured", "archive", "offset"]
    columns = captures.select(*identity, "length", "digest", "type", "size", "is_revisit", "is_first")
    return columns.unique(identity, keep="first", maintain_order=True)


def _starts_run(column: str) -> pl.Expr:
    return pl.col(column).ne_missing(pl.col(column).shift())


def _without_bare_folders(pages: Buckets, references: Buckets) -> Buckets:
    """Only now is it known which folders hold an image, themselves or further down."""
    contents = references.filter(pl.col("page").str.ends_with(FOLDER_KEY_SUFFIX))
    holds = (pl.col("kind") == Kind.IMAGE) | ~pl.col("target").str.ends_with(FOLDER_KEY_SUFFIX)  # Or a video.
    kept = found = pl.concat(contents.filter(holds).select(pl.col("page").unique()).collect())
    subfolders = pl.concat(contents.filter(~holds, kind=int(Kind.LINK)).select("page", "target").collect())
    while not found.is_empty():
        parents = subfolders.join(found, left_on="target", right_on="page", how="semi").select("page").unique()
        found = parents.join(kept, on="page", how="anti")
        kept = pl.concat([kept, found])
    return pages.filter(~pl.col("is_folder") | pl.col("key").is_in(kept["page"].implode()))


def _pages(captures: Buckets) -> Buckets:
    """One row for each page, with the title of its latest capture."""
    columns = "address", "host", "title", "description", "is_folder", "key"

    def latest(pages: pl.LazyFrame) -> pl.LazyFrame:
        return pages.sort("captured", "address", "title", "description").unique("key", keep="last").select(columns)

    return captures.select("captured", *columns).by("key").map(latest).ordered("address", "key").numbered("page_id")


def _links(edges: pl.LazyFrame, page_ids: pl.LazyFrame) -> pl.LazyFrame:
    """The captures of a page repeat its links, so the capture with the most gives the count."""
    return (
        edges.filter(pl.col("kind") <= Kind.IMAGE_LINK, pl.col("source") != pl.col("node"))
        .drop_nulls("page_id")
        .join(page_ids.select(target="page_id", node="source"), on="node")
        .group_by("page_id", "target", "capture")
        .len("count")
        .group_by(pl.col("page_id").alias("source"), "target")
        .agg(pl.col("count").max())
    )


def _missing(lost: Buckets, scanned: Mapping[str, Buckets]) -> Buckets:
    """Web images that a page shows and that were not captured. A capture of no use, such as a tracker, counts."""
    urls = lost.select("target").filter(pl.col("target").str.starts_with("http")).ordered("target")
    urls = urls.filter(_starts_run("target")).with_rows().with_columns(fallbacks=pl.lit(None, pl.String))
    if not urls.is_empty():
        urls = urls.meet(CaptureIndex(scanned["unused"], scanned["redirects"]).resolve(urls), "row", "anti")
    return urls.select(url="target")
