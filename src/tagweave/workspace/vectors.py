"""Vector shards, keyed by the SHA-256 of each image, and a catalog's view of them by image_id."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagweave.arrays import Array
from tagweave.errors import TagweaveError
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

    def places(self) -> pl.LazyFrame:
        """sha256, content_id, shard and row of each stored image."""
        parts = [
            pl.scan_parquet(file, glob=False, row_index_name="row").select(
                "sha256", "content_id", "row", shard=pl.lit(file.name)
            )
            for file in self.files()
        ]
        empty = pl.LazyFrame(
            schema={"sha256": pl.String, "content_id": pl.String, "row": pl.UInt32, "shard": pl.String}
        )
        return pl.concat([empty, *parts]).unique("sha256", keep="first")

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

    def gather(self, places: pl.DataFrame) -> NDArray[np.uint8]:
        """Lay out the vectors of a new catalog, given `places` with image_id. Returns the images' signatures."""
        places.select("image_id", "shard", "row").write_parquet(table_file(self.catalog_folder, _PLACES_TABLE))
        path = self.catalog_folder / _MATRIX_FILE
        matrix, signatures = np.empty((0, 0), np.float16), np.empty((0, 0), np.uint8)
        for part, rows in self.shards.read(places, ["vector", "signature"]):
            vectors, marks = as_matrix(rows["vector"], np.float16), as_matrix(rows["signature"], np.uint8)
            if not len(matrix):
                matrix = mapped_array(path, (places.height, vectors.shape[1]), np.float16)
                signatures = np.empty((places.height, marks.shape[1]), np.uint8)
            ids = part["image_id"].to_numpy()
            matrix[ids], signatures[ids] = vectors, marks
        if not len(matrix):
            np.save(path, matrix)
        return signatures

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


def mapped_array(path: Path, shape: tuple[int, ...], dtype: type[np.generic]) -> Array:
    """A new .npy file of zeros, mapped for writing."""
    # Written out, not sparse: on a full disk a write raises OSError, where a mapped page would kill the process.
    with path.open("wb") as file:
        np.save(file, np.zeros(shape, dtype))
    array: Array = np.load(path, mmap_mode="r+")
    return array


def as_matrix(column: pl.Series, dtype: type[np.generic]) -> Array:
    return np.frombuffer(b"".join(column.to_list()), dtype).reshape(len(column), -1)
