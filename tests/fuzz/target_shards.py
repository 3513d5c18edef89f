"""Parquet shards: as sources, as lists of paths, and as labels."""

import hashlib
import io
import json
import tempfile
from contextlib import suppress
from pathlib import Path

import builders as b
import pyarrow as pa
from pyarrow import parquet

from tagweave.errors import InputError
from tagweave.labels.files import read_labels
from tagweave.sources.discovery import discover
from tagweave.sources.metadata.companions import Companions
from tagweave.sources.reading import read_images
from tagweave.sources.scanning import scan

WORDS = [b"PAR1", b"image", b"bytes", b"path", b"caption", b"label", b"url", b"names", b"huggingface"]


def seeds():
    image, found = b.picture(size=(4, 4), format="PNG"), []
    features = {"info": {"features": {"label": {"names": ["cat", "dog"]}}}}
    tables = [
        pa.table(
            {"jpg": [image, None], "url": ["https://a.example/", "b"], "caption": ["c", None], "label": ["a", "b"]}
        ),
        pa.table(
            {"image": [{"bytes": image, "path": "a"}], "label": [1]}, metadata={"huggingface": json.dumps(features)}
        ),
        pa.table({"path": ["a.png", "gone"], "text": ["c", None], "labels": [["a"], []]}),
    ]
    for table in tables:
        for options in {"compression": "none", "store_schema": False}, {"row_group_size": 1}:
            parquet.write_table(table, file := io.BytesIO(), write_statistics=False, **options)
            found.append(file.getvalue())
    return found


def check(data):
    check_source({"a.parquet": data, "a.png": b.picture(size=(4, 4), format="PNG")}, "a.parquet", also_labels=True)


def check_source(files, source, also_labels=False):
    """Nothing but InputError is raised, and each image is found again at its location."""
    with tempfile.TemporaryDirectory() as folder:
        path = b.write_tree(folder, files) / source
        with suppress(InputError):
            for batch in (
                batch for piece in discover(str(path), folder) for batch in scan(Companions().with_words(piece), 1)
            ):
                found = read_images(batch["images"]["location"])
                assert [hashlib.sha256(data).hexdigest() for data in found] == batch["images"]["sha256"].to_list()
        with suppress(InputError):
            assert not also_labels or read_labels(Path(path)).labels
