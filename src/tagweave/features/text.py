"""The words that the model reads for each image, gathered from the catalog."""

from collections.abc import Iterator, Sequence

import polars as pl

from tagweave.features.words import address_words
from tagweave.workspace.catalog import Catalog

# The image's own captions and address; the words around it; the title, description and address of its pages.
FIELDS = ("own", "nearby", "page")
_MOST_PLACES = 8  # A logo's millionth page adds nothing to its eighth.
_MOST_STARTS = 1000
_IMAGES_A_SCAN = 500_000
_IMAGES_A_BATCH = 25_000


def text_fields(catalog: Catalog, chosen: pl.Expr | None = None) -> pl.LazyFrame:
    """image_id and the `FIELDS`, in order, for the images that `chosen`, a test of image_id, lets through."""
    images, addresses, shows = (
        table if chosen is None else table.filter(chosen)
        for table in (catalog.images.select("image_id"), catalog.addresses, catalog.shows)
    )
    first_places = pl.int_range(pl.len()).over("image_id") < _MOST_PLACES
    addresses = addresses.select("image_id", "address", "caption").filter(first_places)
    shows = shows.select("image_id", "page_id", "caption", "nearby").with_columns(pl.col("caption").fill_null(""))
    shows = shows.sort(pl.col("caption") == "", maintain_order=True).filter(first_places)
    pages = shows.select("image_id", "page_id").join(catalog.pages, on="page_id", maintain_order="left")
    above = "|".join(
        map(pl.escape_regex, sorted(catalog.summary.get("above", []), key=len, reverse=True)[:_MOST_STARTS])
    )
    words = address_words(pl.col("address").str.replace(f"^(?:{above})", ""))
    sources = {
        "own": [(shows, pl.col("caption")), (addresses, pl.col("caption")), (addresses, words)],
        "nearby": [(shows, pl.col("nearby"))],
        "page": [(pages, pl.col("title")), (pages, pl.col("description")), (pages, words)],
    }
    for field, parts in sources.items():
        pieces = pl.concat(table.select("image_id", text.alias(field)) for table, text in parts)
        pieces = pieces.filter(pl.col(field) != "").unique(keep="first", maintain_order=True)
        joined = pieces.group_by("image_id").agg(field).with_columns(pl.col(field).list.join("\n"))
        images = images.join(joined, on="image_id", how="left", maintain_order="left")
    return images.with_columns(pl.col(FIELDS).fill_null(""))


def text_of(catalog: Catalog, image_ids: Sequence[int]) -> pl.DataFrame:
    """The `text_fields` of some images, in the order given."""
    wanted = pl.DataFrame({"image_id": image_ids}, {"image_id": pl.UInt32})
    fields = text_fields(catalog, pl.col("image_id").is_in(wanted["image_id"].implode())).collect()
    return wanted.join(fields, on="image_id", maintain_order="left")


def text_batches(catalog: Catalog) -> Iterator[pl.DataFrame]:
    """The `text_fields` of all images, in order, in batches of bounded size."""
    for start in range(0, catalog.image_count, _IMAGES_A_SCAN):
        chosen = pl.col("image_id").is_between(start, start + _IMAGES_A_SCAN, closed="left")
        yield from text_fields(catalog, chosen).collect().iter_slices(_IMAGES_A_BATCH)


def image_texts(catalog: Catalog, chosen: pl.Expr | None = None) -> pl.LazyFrame:
    """image_id and `text`: all fields in one."""
    parts = [pl.col(field).replace("", None) for field in FIELDS]
    return text_fields(catalog, chosen).select("image_id", text=pl.concat_str(parts, separator="\n", ignore_nulls=True))


def captions_only(texts: Sequence[str]) -> pl.DataFrame:
    """The fields of images that came with a text and no page."""
    return pl.DataFrame({field: texts if field == "own" else [""] * len(texts) for field in FIELDS})
