"""Some of a workspace's images and pages, as a workspace of their own that reads the same vector shards."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from tagweave.arrays import Array
from tagweave.execution.partitions import Part
from tagweave.workspace.catalog import table_file
from tagweave.workspace.manifest import FORMAT
from tagweave.workspace.store import Workspace


@contextmanager
def excerpt(workspace: Workspace, part: Part) -> Iterator[Workspace]:
    """Links that leave the part are dropped."""
    catalog = workspace.catalog
    addresses = _renumbered(catalog.addresses, "image_id", part.images).collect()
    kept_addresses = addresses["address_id"].to_numpy()
    shows = _renumbered(_renumbered(catalog.shows, "image_id", part.images), "page_id", part.pages)
    tables = {
        "images": _renumbered(catalog.images, "image_id", part.images).with_columns(
            group=pl.col("image_id").min().over("group")
        ),
        "addresses": _renumbered(addresses.lazy(), "address_id", kept_addresses),
        "pages": _renumbered(catalog.pages, "page_id", part.pages),
        "links": _renumbered(_renumbered(catalog.links, "source", part.pages), "target", part.pages),
        "shows": _renumbered(shows, "address_id", kept_addresses),
    }
    with TemporaryDirectory(prefix="excerpt-", dir=workspace.cache) as folder:
        small = Workspace(Path(folder), create=True, vector_folder=workspace.vector_folder)
        counts = {"images": len(part.images), "pages": len(part.pages)}
        small.commit(replace(workspace.manifest, summary=workspace.manifest.summary | counts, home="", format=FORMAT))
        small.catalog.folder.mkdir(parents=True)
        for name, table in tables.items():
            table.sink_parquet(table_file(small.catalog.folder, name), compression_level=1)
        small.vectors.gather(_renumbered(workspace.vectors.places(), "image_id", part.images).collect())
        yield small


def _renumbered(table: pl.LazyFrame, column: str, kept: Array) -> pl.LazyFrame:
    numbers = pl.LazyFrame({column: kept}).cast(pl.UInt32).with_row_index("_place")
    return (
        table.join(numbers, column, maintain_order="left").with_columns(pl.col("_place").alias(column)).drop("_place")
    )
