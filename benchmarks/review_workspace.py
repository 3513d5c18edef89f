"""A fitted workspace of any size, written straight from a synthetic web: nothing is scanned or embedded."""

import hashlib
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

from benchmarks.synthetic_web import synthetic_web
from benchmarks.tiny_encoder import write_tiny_encoder
from tagweave.features.encoder import resolve_encoder
from tagweave.labels.entries import Given, Verdict
from tagweave.scoring.refitting import fit_and_store
from tagweave.sources.discovery import discover
from tagweave.sources.scanning import scan
from tagweave.workspace.catalog import table_file
from tagweave.workspace.manifest import Manifest
from tagweave.workspace.seals import Seal, file_sizes
from tagweave.workspace.store import Workspace

DIMENSIONS = 768
PHOTO_SIZE = 800, 600
PHOTOS = 4000  # More than the server keeps thumbnails of. They are hard links to one file.


def write_workspace(folder: Path, scale: float, labels: int, encoder_name: str | None = None) -> None:
    """Makes `folder`/work. A `scale` of 1 is 211,000 images on 83,000 pages."""
    web = synthetic_web(scale, labels=labels, dimensions=DIMENSIONS)
    images, pages = len(web.X), web.graph.shape[0] - len(web.X)
    edges, random = web.graph.tocoo(), np.random.default_rng(0)
    hashes = sorted(hashlib.sha256(str(image).encode()).hexdigest() for image in range(images))
    row = pl.int_range(pl.len(), dtype=pl.UInt32)

    def words(count: int, rows: int) -> pl.Series:
        vocabulary = pl.Series(["".join(word) for word in random.choice(list("abcdefghijklmnop"), (5000, 6))])
        columns = {str(place): vocabulary.gather(random.zipf(1.3, rows) % 5000) for place in range(count)}
        return pl.DataFrame(columns).select(pl.concat_str(pl.all(), separator=" ")).to_series()

    shown, linked = edges.col < images, edges.col >= images
    host = pl.format("site{}.example", (row // 40).cast(pl.String).str.zfill(5))
    tables = {
        "images": pl.DataFrame({"sha256": hashes, "location": _photos(folder).gather(np.arange(images) % PHOTOS)})
        .with_columns(image_id=row, group=row, content_id="sha256", width=PHOTO_SIZE[0], height=PHOTO_SIZE[1]),
        "addresses": pl.DataFrame({"address": [f"https://images.example/{name[:16]}.jpg" for name in hashes]})
        .with_columns(address_id=row, image_id=row, caption=pl.lit(None, pl.String)),
        "captures": pl.DataFrame({"address_id": np.arange(images, dtype=np.uint32)}),
        "pages": pl.DataFrame({"title": words(4, pages)}).with_columns(
            page_id=row, host=host, address=pl.format("https://{}/{}", host, row), description="title", is_folder=False
        ),
        "links": pl.DataFrame({"source": edges.row[linked] - images, "target": edges.col[linked] - images})
        .with_columns(count=pl.Series(edges.data[linked])).cast(pl.UInt32),
        "shows": pl.DataFrame({"page_id": edges.row[shown] - images, "image_id": edges.col[shown]}).cast(pl.UInt32)
        .with_columns(address_id="image_id", caption=words(3, images), nearby=words(12, images)),
    }  # fmt: skip

    workspace = Workspace(folder / "work", create=True)
    encoder = resolve_encoder(encoder_name or str(write_tiny_encoder(folder / "encoder", width=DIMENSIONS)))
    summary = {"images": images, "pages": pages, "near_duplicates": 0, "encoder_key": encoder.key}
    workspace.commit(Manifest(encoder=encoder.to_json(), catalog="synthetic", summary=summary))
    workspace.catalog.folder.mkdir(parents=True)
    for name, table in tables.items():
        table.write_parquet(table_file(workspace.catalog.folder, name))
    lengths = np.sqrt(np.einsum("ij,ij->i", web.X, web.X))
    np.save(workspace.catalog.folder / "vectors.npy", np.divide(web.X, lengths[:, None], out=web.X).astype(np.float16))
    Seal(file_sizes(workspace.catalog.folder)).write(workspace.catalog.folder)

    names = [f"class {label}" for label in range(labels)]
    known = zip(*np.nonzero(~np.isnan(web.y)), strict=True)
    verdicts = [
        Verdict("image", hashes[image], names[label], bool(web.y[image, label]), hashes[image])
        for image, label in known
    ]
    workspace.verdicts.append(Given(names, "file"), verdicts)
    del web
    fit_and_store(workspace)


def _photos(folder: Path) -> pl.Series:
    """The locations of `PHOTOS` JPEG files."""
    (photos := folder / "photos").mkdir(parents=True)
    noise = np.random.default_rng(0).integers(0, 256, (150, 200, 3), np.uint8)
    Image.fromarray(noise).resize(PHOTO_SIZE).save(photos / "0.jpg", quality=80)
    for number in range(1, PHOTOS):
        (photos / f"{number}.jpg").hardlink_to(photos / "0.jpg")
    batches = (tables for piece in discover(str(photos)) for tables in scan(piece, 32))
    return pl.concat(tables["images"]["location"] for tables in batches if "images" in tables)
