"""Embedding each picture once. A site's smaller copies of it take the vector of its largest."""

import numpy as np
import polars as pl

from tagweave.features.duplicates import SIGNATURE_BYTES
from tagweave.features.duplicates.copies import KIND, SHAPE, kinds_of_copies, originals, similar_shapes
from tagweave.ingest.embedding import Embedders, Failure, Stores
from tagweave.progress import counted, say, task
from tagweave.workspace.vectors import VectorRow, VectorShards, as_matrix

_COPIES_A_SHARD = 4096
# Of the images from before. Comparing with so many costs less than embedding one.
_COMPARED_A_SUSPECT, _MOST_COMPARED = 1000, 250_000
_HOST = pl.col("key").str.extract("^[^/]*//([^/]*)").fill_null("")


class CopyFinder:
    def __init__(self, embedders: Embedders, scanned: pl.LazyFrame) -> None:
        """`scanned` are all the workspace's images."""
        self._embedders, self._scanned = embedders, scanned
        self._kinds = kinds_of_copies(scanned.select(KIND).unique().collect())

    def embed_once(self, new: pl.DataFrame, stores: Stores) -> list[Failure]:
        """`new` (sha256, location, key, `KIND`) have no vector."""

        def embed(images: pl.DataFrame, title: str = "Embedding") -> list[Failure]:
            with task(title, images.height, "images") as advance:
                return self._embedders.embed(images, stores, advance)

        suspects = new.join(self._kinds, KIND, "semi", maintain_order="left")
        if suspects.is_empty() or self._embedders.spec.mode == "full":
            return embed(new)
        largest = new.join(suspects, "sha256", "anti", maintain_order="left")
        failures = embed(largest, "Embedding the largest images")
        copies = self._copies(suspects, self._stored_like(suspects, largest, stores.shards), stores.shards)
        failures += embed(suspects.join(copies, "sha256", "anti", maintain_order="left"))
        places = stores.shards.places(copies["original"]).select("shard", "row", original="sha256")
        places = copies.join(places, "original")
        # They stay out of the shared cache, or a picture's tags would depend on the sites that earlier runs have seen.
        for part, found in stores.shards.read(places, ["vector", "windows"]):
            for rows in part.hstack(found).select(VectorRow._fields).iter_slices(_COPIES_A_SHARD):
                stores.shards.write(list(map(VectorRow._make, rows.iter_rows())))
        if places.height:
            say(f"Smaller copies, which share the vector of their picture: {counted(places.height, 'image')}.")
        orphans = copies.join(places, "sha256", "anti")  # Their original failed.
        return failures + embed(suspects.join(orphans, "sha256", "semi", maintain_order="left"))

    def _stored_like(self, suspects: pl.DataFrame, largest: pl.DataFrame, shards: VectorShards) -> pl.DataFrame:
        """Images of the suspects' shapes that have a vector, with its place. Those of the same hosts are preferred."""
        is_alike = SHAPE.is_in(similar_shapes(suspects.select(shape=SHAPE).unique())["shape"].implode())
        known = pl.concat([suspects["sha256"], largest["sha256"]]).implode()
        alike = self._scanned.select("sha256", "key", *KIND).filter(is_alike, ~pl.col("sha256").is_in(known))
        most = min(_COMPARED_A_SUSPECT * suspects.height, _MOST_COMPARED)
        near = alike.filter(_HOST.is_in(suspects.select(_HOST.unique()).to_series().implode())).head(most).collect()
        others = pl.concat([near, alike.head(most).collect()]).unique("sha256", maintain_order=True).head(most)
        found = pl.concat([others, largest.filter(is_alike).select(others.columns)])
        return found.join(shards.places(found["sha256"]), "sha256").sort("sha256")

    def _copies(self, suspects: pl.DataFrame, stored: pl.DataFrame, shards: VectorShards) -> pl.DataFrame:
        """sha256, content_id and signature of each suspect that is a copy, with its `original`'s sha256."""
        # Those with a vector come first, so that of two equals the new one is the copy.
        images = pl.concat([stored.select("sha256", *KIND), suspects.select("sha256", *KIND).sort("sha256")])
        rows, known = images.select("sha256").with_row_index("place"), []
        signatures = np.zeros((images.height, SIGNATURE_BYTES), np.uint8)
        for part, found in shards.read(stored.with_row_index("place"), ["signature"]):
            signatures[part["place"].to_numpy()] = as_matrix(found["signature"], np.uint8)
        with task("Finding copies", suspects.height, "images") as advance:
            for part in self._embedders.identify(suspects, advance):
                if (part := part.join(rows, "sha256")).height:
                    signatures[part["place"].to_numpy()] = as_matrix(part["signature"], np.uint8)
                known.append(part)
        original = pl.Series(originals(images, signatures))
        found = pl.concat(known).filter(pl.lit(original).gather("place") != pl.col("place")).sort("place")
        return found.drop("place").with_columns(original=images["sha256"].gather(original[found["place"]]))
