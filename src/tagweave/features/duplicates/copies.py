"""Which images can do without a vector of their own, because they are smaller copies of another."""

import numpy as np
import polars as pl

from tagweave.features.duplicates import Bytes, Indices, group_leaders

_SHAPE_STEP = 0.03  # In the logarithm of width over height. Rounding moves a thumbnail's by less.
_LEAST_ENLARGEMENT = 1.2
# A possible copy is decoded twice if it proves to be none. Sites make no copies of this size.
_MOST_PIXELS = 5_000_000

PIXELS = pl.col("width").cast(pl.Int64) * pl.col("height")
SHAPE = ((pl.col("width") / pl.col("height")).log() / _SHAPE_STEP).floor().cast(pl.Int32)
KIND = ["width", "height", "type"]


def similar_shapes(shapes: pl.DataFrame) -> pl.DataFrame:
    """Each row thrice: with its `shape`, and with the two next to it."""
    return pl.concat(shapes.with_columns(pl.col("shape") + step) for step in (-1, 0, 1))


def kinds_of_copies(kinds: pl.DataFrame) -> pl.DataFrame:
    """Those of the distinct `KIND`s that have a larger one of their shape, or one of their size in another format."""
    kinds = kinds.with_columns(shape=SHAPE, pixels=PIXELS)
    largest = similar_shapes(kinds).group_by("shape").agg(largest=pl.col("pixels").max())
    has_original = (pl.col("largest") >= _LEAST_ENLARGEMENT * PIXELS) | (pl.len().over("width", "height") > 1)
    return kinds.join(largest, "shape").filter(has_original, PIXELS <= _MOST_PIXELS).select(KIND)


def originals(images: pl.DataFrame, signatures: Bytes) -> Indices:
    """For each of the `images` (`KIND`), the row of the largest that shows the same. Of equals, the first.

    An image of that one's size and format is its own original: no site made it as a copy, and a word may differ.
    """
    leader = group_leaders(signatures, None, images.select(PIXELS).to_series().to_numpy())
    kind = images.select(pl.struct(KIND).hash()).to_series().to_numpy()
    return np.where(kind[leader] == kind, np.arange(len(leader)), leader)
