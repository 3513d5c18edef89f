"""The catalog as a weighted directed graph. Node i < image_count is image i; the pages follow."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tagweave.workspace.catalog import Catalog

_SHOWS_WEIGHT = 2.0  # As Mahajan and Slaney have it. A link between pages weighs its count.


def link_graph(catalog: Catalog) -> csr_array | None:
    """Pages point to the images that they show and the pages that they link to.

    None if that says nothing: no page shows an image, or there is one page, such as a flat folder.
    """
    if catalog.page_count < 2:
        return None
    first_page = catalog.image_count
    shows = catalog.shows.select(source=pl.col("page_id") + first_page, target="image_id").unique()
    shows = shows.with_columns(count=pl.lit(_SHOWS_WEIGHT))
    links = catalog.links.select(pl.col("source", "target") + first_page, "count")
    kinds = {"source": pl.Int32(), "target": pl.Int32(), "count": pl.Float32()}
    edges = pl.concat([shows.cast(kinds), links.cast(kinds)]).collect()  # type: ignore[arg-type]
    if not (edges["target"] < first_page).any():
        return None
    source, target, weight = (column.to_numpy() for column in edges)
    nodes = first_page + catalog.page_count
    return csr_array((weight, (source, target)), shape=(nodes, nodes))


def page_hosts(catalog: Catalog) -> NDArray[np.int32]:
    """(pages,): a number for each page's host, or -1 for a page without one."""
    numbers = pl.col("host").rank("dense").cast(pl.Int32).fill_null(-1)
    return catalog.pages.select(numbers).collect().to_series().to_numpy()


def duplicate_sets(catalog: Catalog) -> NDArray[np.uint32]:
    """(images,): the lowest id among each image's near-duplicates."""
    return catalog.images.select(pl.col("group").cast(pl.UInt32)).collect().to_series().to_numpy()
