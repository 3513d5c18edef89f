"""Vector shards, keyed by the SHA-256 of each image, and a catalog's view of them by image_id."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagweave.arrays import Array
from tagweave.errors import TagweaveError
from tagweave.execution.scattering import Put, scattered
from tagweave.execution.shuffling import Buckets, Shuffler
from tagweave.files import atomic
from tagweave.workspace.catalog import table_file
from tagweave.workspace.seals import is_whole_parquet

_SCHEMA = pl.Schema(
    {"sha256": pl.String, "content_id": pl.String, "signature": pl.Binary, "vector": pl.Binary, "windows": pl.Binary}
)
_MATRIX_FILE = "vectors.npy"
_PLACES_TABLE = "vector_places"


class VectorRow(NamedTuple):
    sha256: str
    content_id: str
    signature: bytes
    vector: bytes  # float16
    windows: bytes


@dataclass(frozen=True)
class VectorShards:
    """One encoder's vectors. Shards are only ever added, so several processes may write at once."""

    folder: Path

    def write(self, rows: Sequence[VectorRow]) -> None:
        if rows:
            # Named after its rows, so that work done twice leaves one shard.
            name = hashlib.sha256("".join(row.sha256 for row in rows).encode()).hexdigest()[:24]
            table = pl.DataFrame(dict(zip(_SCHEMA, zip(*rows, strict=True), strict=True)), _SCHEMA)
            with atomic(self.folder / f"{name}.parquet") as partial:
                table.write_parquet(partial, compression="lz4", statistics=False)

    def files(self) -> list[Path]:
        return sorted(self.folder.glob("[!.]*.parquet"))

    def delete_cut(self) -> None:
        for file in self.files():
            if not is_whole_parquet(file):
                file.unlink(missing_ok=True)

    def places(self, hashes: pl.Series | None = None) -> pl.DataFrame:
        """sha256, content_id, shard and row of the stored images with these `hashes`, or of all."""
        every = _places(self.files())
        wanted = every if hashes is None else every.filter(pl.col("sha256").is_in(hashes.implode()))
        return wanted.collect().unique("sha256", keep="first")

    def place_buckets(self, shuffler: Shuffler) -> Buckets:
        """The same columns. An image that was stored twice has two rows, in the order of the shards' names."""
        files, count = self.files(), shuffler.count
        shares = (files[len(files) * at // count : len(files) * (at + 1) // count] for at in range(count))
        return Buckets(shuffler, list(map(_places, shares)))

    def read(self, places: pl.DataFrame, columns: Sequence[str]) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """One shard at a time: its share of `places`, and the matching rows."""
        for (shard,), part in places.sort("shard", "row").group_by("shard", maintain_order=True):
            if not is_whole_parquet(file := self.folder / str(shard)):
                raise TagweaveError(
                    f"The vectors in {file} are lost. `tagweave add` makes them again from the sources."
                )
            yield part, pl.read_parquet(file, columns=list(columns), glob=False)[part["row"]]


@dataclass(frozen=True)
class Vectors:
    catalog_folder: Path
    shards: VectorShards

    def gather(self, places: Buckets, signature_file: Path | None = None) -> None:
        """Lay out the vectors of a new catalog, given the `places` of its images in their order."""
        places.select("image_id", "shard", "row").write(table_file(self.catalog_folder, _PLACES_TABLE))
        every = self.places().collect()
        wanted: dict[str, tuple[Path, type[np.generic]]] = {"vector": (self.catalog_folder / _MATRIX_FILE, np.float16)}
        wanted |= {"signature": (signature_file, np.uint8)} if signature_file else {}
        with ExitStack() as stack:
            puts: dict[str, Put] = {}
            for part, rows in self.shards.read(every, list(wanted)):
                for column, (path, dtype) in wanted.items():
                    values = as_matrix(rows[column], dtype)
                    if column not in puts:
                        puts[column] = stack.enter_context(scattered(path, (every.height, values.shape[1]), dtype))
                    puts[column](part["image_id"].to_numpy(), values)
        for path, dtype in () if puts else wanted.values():
            np.save(path, np.empty((0, 0), dtype))

    def places(self) -> pl.LazyFrame:
        """image_id, shard, row."""
        return pl.scan_parquet(table_file(self.catalog_folder, _PLACES_TABLE), glob=False)

    def matrix(self) -> NDArray[np.float16]:
        """The whole-image vectors by image_id, memory-mapped."""
        matrix: NDArray[np.float16] = np.load(self.catalog_folder / _MATRIX_FILE, mmap_mode="r")
        return matrix

    def signatures(self, image_ids: Array) -> NDArray[np.uint8]:
        """Of one or more images, in their order."""
        wanted = pl.LazyFrame({"image_id": image_ids}).cast(pl.UInt32).with_row_index("place")
        found = list(self.shards.read(self.places().join(wanted, "image_id").collect(), ["signature"]))
        places, rows = (pl.concat(tables) for tables in zip(*found, strict=True))
        return as_matrix(rows["signature"].gather(places["place"].arg_sort()), np.uint8)

    def batches(
        self, places: pl.DataFrame | None = None
    ) -> Iterator[tuple[NDArray[np.uint32], NDArray[np.float16], NDArray[np.uint8]]]:
        """Image ids, their vectors and their packed windows, a shard at a time. By default, all."""
        for part, rows in self.shards.read(
            self.places().collect() if places is None else places, ["vector", "windows"]
        ):
            vectors, windows = as_matrix(rows["vector"], np.float16), as_matrix(rows["windows"], np.uint8)
            yield part["image_id"].to_numpy(), vectors, windows


def _places(files: Sequence[Path]) -> pl.LazyFrame:
    schema = pl.Schema({"sha256": pl.String, "content_id": pl.String, "row": pl.UInt32, "shard": pl.String})
    parts = (
        pl.scan_parquet(file, glob=False, row_index_name="row", schema=_SCHEMA).with_columns(shard=pl.lit(file.name))
        for file in files
    )
    return pl.concat([schema.to_frame().lazy(), *(part.select(*schema) for part in parts)])


def as_matrix(column: pl.Series, dtype: type[np.generic]) -> Array:
    return np.frombuffer(b"".join(column.to_list()), dtype).reshape(len(column), -1)
