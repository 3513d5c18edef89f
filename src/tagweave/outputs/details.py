"""What the catalog knows of each image address or capture, as the columns of an export."""

import polars as pl

from tagweave.sources.urls import HOST_IN_URL
from tagweave.workspace.catalog import Catalog

DETAILS = "host", "type", "size", "width", "height", "page", "caption", "length", "digest"


def image_rows(catalog: Catalog, every_capture: bool = False) -> pl.DataFrame:
    """By address, and then by time. An address's own row describes its first capture."""
    images = catalog.images.select("sha256", "group", "width", "height").collect()
    captures = catalog.captures if every_capture else catalog.captures.filter("is_first")
    addresses = catalog.addresses.select("address_id", "image_id", "path", "caption", image="address")
    rows = captures.join(addresses, "address_id", maintain_order="left")
    rows = rows.join(_first_pages(catalog), "address_id", "left", suffix="_of_page", maintain_order="left")
    own = {name: pl.lit(images[name]).gather(pl.col("image_id")) for name in images.columns}
    rows = rows.with_columns(
        **own,
        duplicate_group=pl.lit(images["sha256"]).gather(own["group"]),
        host=pl.coalesce(pl.col("image").str.to_lowercase().str.extract(f"^{HOST_IN_URL}"), "host"),
        caption=pl.coalesce("caption", "caption_of_page").replace("", None),
    )
    rows = rows.sort("image", "captured", maintain_order=True) if every_capture else rows
    columns = "image", "sha256", "captured", "archive", "offset", "duplicate_group", *DETAILS, "path", "is_revisit"
    return rows.select(*columns, node="image_id").collect()


def _first_pages(catalog: Catalog) -> pl.LazyFrame:
    """For each address, the first page that gives it a caption, or else the first that shows it."""
    shows = catalog.shows.select("address_id", "page_id", "caption")
    first = shows.sort(pl.col("caption").fill_null("") == "", "page_id").unique("address_id", keep="first")
    return first.join(catalog.pages.select("page_id", pl.col("host").replace("", None), page="address"), "page_id")
