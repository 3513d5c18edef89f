"""What the catalog knows of each image address or capture, as the columns of an export."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import polars as pl

from tagweave.execution.shuffling import Shuffler, row_count
from tagweave.sources.urls import HOST_IN_URL
from tagweave.workspace.catalog import Catalog

if TYPE_CHECKING:
    from tagweave.execution.ray_runner import RayRunner

DETAILS = "host", "type", "size", "width", "height", "page", "caption", "length", "digest"
_BYTES_A_ROW = 2048


def image_rows(catalog: Catalog, every_capture: bool = False) -> pl.DataFrame:
    return pl.concat(image_batches(catalog, every_capture))


def image_batches(
    catalog: Catalog, every_capture: bool = False, runner: "RayRunner | None" = None
) -> Iterator[pl.DataFrame]:
    """At least one. By address, and then by time. An address's own row describes its first capture."""
    with Shuffler.open(row_count(catalog.captures) * _BYTES_A_ROW, catalog.cache, runner) as shuffler:
        images = shuffler.sliced(catalog.images.select("image_id", "sha256", "group", "width", "height"))
        images = images.join(images.select(group="image_id", duplicate_group="sha256"), "group")
        addresses = shuffler.sliced(
            catalog.addresses.select("address_id", "image_id", "path", "caption", image="address")
        )
        pages = shuffler.sliced(catalog.pages.select("page_id", pl.col("host").replace("", None), page="address"))
        shows = shuffler.sliced(catalog.shows.select("address_id", "page_id", caption_of_page="caption"))
        in_order = pl.col("address_id") // (catalog.summary["addresses"] // shuffler.count + 1)
        captures = shuffler.sliced(catalog.captures).filter(pl.lit(every_capture) | pl.col("is_first"))
        rows = captures.routed(in_order).meet(addresses.join(images, "image_id").routed(in_order), "address_id")
        first_pages = shows.by("address_id").map(_first_shows).join(pages, "page_id").routed(in_order)
        rows = rows.meet(first_pages, "address_id", "left").with_columns(
            host=pl.coalesce(pl.col("image").str.to_lowercase().str.extract(f"^{HOST_IN_URL}"), "host"),
            caption=pl.coalesce("caption", "caption_of_page").replace("", None),
        )
        columns = "image", "sha256", "captured", "archive", "offset", "duplicate_group", *DETAILS, "path", "is_revisit"
        rows = rows.select(*columns, node="image_id")
        yield from rows.ordered("image", "captured") if every_capture else rows


def _first_shows(shows: pl.LazyFrame) -> pl.LazyFrame:
    """For each address, the first page that gives it a caption, or else the first that shows it."""
    return shows.sort(pl.col("caption_of_page").fill_null("") == "", "page_id").unique("address_id", keep="first")
