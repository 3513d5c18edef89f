"""The vectors that runs without a workspace leave for later ones. Whatever is wrong with them only costs time.

A signature is a thumbnail. Here each is encrypted with a key made from its image's bytes, so only someone who holds
the picture can read it.
"""

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Self

import polars as pl

from tagweave.errors import TagweaveError
from tagweave.files import PARTIAL_PREFIX, cache_folder, private_folder
from tagweave.progress import say, task
from tagweave.sources.pictures.identity import salted_hash
from tagweave.sources.reading import read_images
from tagweave.workspace.manifest import MANIFEST_NAME
from tagweave.workspace.vectors import VectorRow, VectorShards

_FAULTS = OSError, TagweaveError, pl.exceptions.PolarsError


@dataclass(frozen=True)
class SharedVectors:
    folder: Path
    encoder_key: str

    @classmethod
    def open(cls, encoder_key: str) -> Self:
        root = private_folder(Path(os.environ.get("TAGWEAVE_SHARED_VECTORS") or cache_folder() / "vectors").absolute())
        with suppress(OSError):
            _delete_plain_thumbnails(root)
        return cls(root / encoder_key / "encrypted", encoder_key)

    @property
    def salt(self) -> bytes:
        """With this in front, an image's hash is a key that its own SHA-256, which is no secret, does not give away."""
        return f"tagweave signature {self.encoder_key}\0".encode()

    def keep(self, rows: Sequence[VectorRow], keys: Sequence[bytes]) -> None:
        with suppress(*_FAULTS):
            shards = VectorShards(private_folder(self.folder))
            shards.write([_crypted(row, key) for row, key in zip(rows, keys, strict=True)])

    def lend(self, images: pl.DataFrame, shards: VectorShards) -> pl.DataFrame:
        """Copy into `shards` what there is of `images` (sha256, location), and return the others."""
        if not (files := self._holding(images["sha256"])):
            return images
        keys = self._keys(images.filter(pl.col("sha256").is_in(pl.concat(files.values()).implode())))
        offered = set(keys)
        for file in files:
            if (table := _read(file, VectorRow._fields)) is not None:
                rows = map(VectorRow._make, table.filter(pl.col("sha256").is_in(files[file].implode())).iter_rows())
                shards.write([_crypted(row, keys.pop(row.sha256)) for row in rows if row.sha256 in keys])
        return images.filter(~pl.col("sha256").is_in(pl.Series(list(offered - keys.keys()), dtype=pl.String).implode()))

    def _holding(self, hashes: pl.Series) -> Mapping[Path, pl.Series]:
        """The files that have any of them, and which."""
        held, is_whole, wanted = {}, True, set(hashes)
        with suppress(OSError):
            for file in VectorShards(self.folder).files():
                if (table := _read(file, ["sha256"])) is None:
                    is_whole = False
                elif found := wanted.intersection(table["sha256"].to_list()):
                    held[file] = pl.Series(list(found))
        if not is_whole:
            say("Some vectors in the cache cannot be read. They are made again when needed.")
        return held

    def _keys(self, images: pl.DataFrame) -> dict[str, bytes]:
        keys = {}
        with task("Taking vectors from the cache", images.height, "images") as advance:
            for sha256, data in zip(images["sha256"], read_images(images["location"]), strict=True):
                if isinstance(data, bytes):
                    keys[sha256] = salted_hash(self.salt, data)
                advance(1)
        return keys


def _read(file: Path, columns: Sequence[str]) -> pl.DataFrame | None:
    try:
        return pl.read_parquet(file, columns=list(columns), glob=False)
    except OSError:
        return None
    except pl.exceptions.PolarsError:
        with suppress(OSError):
            file.unlink()
        return None


def _crypted(row: VectorRow, key: bytes) -> VectorRow:
    """Encrypts or decrypts. A key serves one signature only, so its stream needs no nonce."""
    size = len(row.signature)
    stream = hashlib.shake_256(key).digest(size)
    return row._replace(signature=(int.from_bytes(row.signature) ^ int.from_bytes(stream)).to_bytes(size))


def _delete_plain_thumbnails(root: Path) -> None:
    """The shards of tagweave 0.1.0. The folder may be any that the user named, so only their names are matched."""
    if not (root.parent / MANIFEST_NAME).exists():
        for mode, name in product(("full", "half", "fast"), ("[0-9a-f]" * 24, f"{PARTIAL_PREFIX}*")):
            for file in root.glob(f"*-{mode}/{name}.parquet"):
                file.unlink(missing_ok=True)
