"""Some of a workspace's images and pages, as a workspace of their own that reads the same vector shards."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import polars as pl

from tagweave.arrays import Array
from tagweave.execution.capacity import release_memory
from tagweave.execution.partitions import Part
from tagweave.execution.shuffling import Shuffler
from tagweave.files import scratch
from tagweave.workspace.catalog import table_file
from tagweave.workspace.manifest import FORMAT
from tagweave.workspace.store import Workspace


@contextmanager
def split_tables(workspace: Workspace, parts: Sequence[Part]) -> Iterator[list[dict[str, pl.LazyFrame]]]:
    """For each part, tables that hold its rows and few others, so that no excerpt reads the whole catalog."""
    of_image, of_page = (np.empty(sum(map(len, ids)), np.uint32) for ids in zip(*parts, strict=True))
    for number, part in enumerate(parts):
        of_image[part.images] = of_page[part.pages] = number
    by_image, pages = pl.lit(pl.Series(of_image)).gather("image_id"), pl.lit(pl.Series(of_page))
    routes = {"pages": pages.gather("page_id"), "links": pages.gather("source")}
    with scratch(workspace.cache) as folder:
        shuffler, tables = Shuffler(len(parts), folder), _tables(workspace)
        split = (shuffler.sliced(table).routed(routes.get(name, by_image)).frames for name, table in tables.items())
        yield [dict(zip(tables, frames, strict=True)) for frames in zip(*split, strict=True)]


@contextmanager
def excerpt(workspace: Workspace, part: Part, own: Mapping[str, pl.LazyFrame] | None = None) -> Iterator[Workspace]:
    """Links that leave the part are dropped. `own` is from `split_tables`."""
    own = own or _tables(workspace)
    addresses = _renumbered(own["addresses"], "image_id", part.images).collect()
    kept_addresses = addresses["address_id"].to_numpy()
    shows = _renumbered(_renumbered(own["shows"], "image_id", part.images), "page_id", part.pages)
    tables = {
        "images": _renumbered(own["images"], "image_id", part.images).with_columns(
            group=pl.col("image_id").min().over("group")
        ),
        "addresses": _renumbered(addresses.lazy(), "address_id", kept_addresses),
        "pages": _renumbered(own["pages"], "page_id", part.pages),
        "links": _renumbered(_renumbered(own["links"], "source", part.pages), "target", part.pages),
        "shows": _renumbered(shows, "address_id", kept_addresses),
    }
    with scratch(workspace.cache) as folder:
        small = Workspace(folder, create=True, vector_folder=workspace.vector_folder)
        counts = {"images": len(part.images), "pages": len(part.pages)}
        small.commit(replace(workspace.manifest, summary=workspace.manifest.summary | counts, home="", format=FORMAT))
        small.catalog.folder.mkdir(parents=True)
        for name, table in tables.items():
            table.sink_parquet(table_file(small.catalog.folder, name), compression_level=1)
        small.vectors.gather(Shuffler().sliced(_renumbered(own["places"], "image_id", part.images)))
        yield small
    release_memory()


def _tables(workspace: Workspace) -> dict[str, pl.LazyFrame]:
    names = "images", "addresses", "pages", "links", "shows"
    return {name: getattr(workspace.catalog, name) for name in names} | {"places": workspace.vectors.places()}


def _renumbered(table: pl.LazyFrame, column: str, kept: Array) -> pl.LazyFrame:
    numbers = pl.LazyFrame({column: kept}).cast(pl.UInt32).with_row_index("_place")
    return (
        table.join(numbers, column, maintain_order="left").with_columns(pl.col("_place").alias(column)).drop("_place")
    )
