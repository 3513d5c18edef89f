"""Embedding each picture once. A site's smaller copies of it take the vector of its largest."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from tagweave.features.duplicates import SIGNATURE_BYTES
from tagweave.features.duplicates.copies import KIND, SHAPE, kinds_of_copies, originals, similar_shapes
from tagweave.files import PARTIAL_PREFIX
from tagweave.ingest.embedding import Embedders, Failure, Stores
from tagweave.progress import counted, say, task
from tagweave.workspace.vectors import VectorRow, VectorShards, as_matrix, mapped_array

_COPIES_A_SHARD = 4096


def embed_once(embedders: Embedders, new: pl.DataFrame, scanned: pl.LazyFrame, stores: Stores) -> list[Failure]:
    """`new` (sha256, location, `KIND`) are those of the `scanned` images that have no vector."""

    def embed(images: pl.DataFrame, title: str = "Embedding") -> list[Failure]:
        with task(title, images.height, "images") as advance:
            return embedders.embed(images, stores, advance)

    suspects = new.join(kinds_of_copies(scanned.select(KIND).unique().collect()), KIND, "semi", maintain_order="left")
    if suspects.is_empty() or embedders.spec.mode == "full":
        return embed(new)
    failures = embed(new.join(suspects, "sha256", "anti", maintain_order="left"), "Embedding the largest images")
    copies = _copies(embedders, suspects, scanned, stores.shards)
    failures += embed(suspects.join(copies, "sha256", "anti", maintain_order="left"))
    places = copies.join(stores.shards.places().select("shard", "row", original="sha256").collect(), "original")
    # They stay out of the shared cache, or a picture's tags would depend on the sites that earlier runs have seen.
    for part, found in stores.shards.read(places, ["vector", "windows"]):
        for rows in part.hstack(found).select(VectorRow._fields).iter_slices(_COPIES_A_SHARD):
            stores.shards.write(list(map(VectorRow._make, rows.iter_rows())))
    if places.height:
        say(f"Smaller copies, which share the vector of their picture: {counted(places.height, 'image')}.")
    orphans = copies.join(places, "sha256", "anti")  # Their original failed.
    return failures + embed(suspects.join(orphans, "sha256", "semi", maintain_order="left"))


def _copies(embedders: Embedders, suspects: pl.DataFrame, scanned: pl.LazyFrame, shards: VectorShards) -> pl.DataFrame:
    """sha256, content_id and signature of each suspect that is a copy, with its `original`'s sha256."""
    shapes = similar_shapes(suspects.select(shape=SHAPE).unique())["shape"].implode()
    alike = scanned.filter(SHAPE.is_in(shapes)).select("sha256", *KIND).unique("sha256")
    # Those with a vector come first, so that of two equals the new one is the copy.
    stored = alike.join(shards.places(), "sha256").sort("sha256").collect()
    images = pl.concat([stored.select("sha256", *KIND), suspects.select("sha256", *KIND).sort("sha256")])
    rows = images.select("sha256").with_row_index("place")
    with TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=shards.folder.parent.parent) as folder:
        signatures = mapped_array(Path(folder, "signatures.npy"), (images.height, SIGNATURE_BYTES), np.uint8)
        for part, found in shards.read(stored.with_row_index("place"), ["signature"]):
            signatures[part["place"].to_numpy()] = as_matrix(found["signature"], np.uint8)
        known = []
        with task("Finding copies", suspects.height, "images") as advance:
            for part in embedders.identify(suspects, advance):
                if (part := part.join(rows, "sha256")).height:
                    signatures[part["place"].to_numpy()] = as_matrix(part["signature"], np.uint8)
                known.append(part.drop("signature"))
        original = pl.Series(originals(images, signatures))
        found = pl.concat(known).filter(pl.lit(original).gather("place") != pl.col("place")).sort("place")
        marks = pl.Series([row.tobytes() for row in signatures[found["place"].to_numpy()]], dtype=pl.Binary)
        del signatures  # Windows deletes no mapped file.
    return found.drop("place").with_columns(signature=marks, original=images["sha256"].gather(original[found["place"]]))
