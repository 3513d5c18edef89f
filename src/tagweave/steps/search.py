"""`tagweave search`: the images that best match some words, or look most like one picture."""

import hashlib
from pathlib import Path

import numpy as np
import polars as pl

from tagweave import logins
from tagweave.arrays import Array
from tagweave.errors import InputError, ItemError
from tagweave.features.encoder import EncoderSpec
from tagweave.outputs.request import PICTURE_FORMATS, Export
from tagweave.outputs.rows import ScoredRows
from tagweave.outputs.tables import TABLE_FORMATS
from tagweave.scoring.ranking import highest
from tagweave.scoring.search import Search
from tagweave.workspace.store import Workspace

_COLUMNS = "image", "sha256", "score"


def search(workspace: Workspace, words: str | None, like: object, top: int, wanted: Export | None) -> pl.DataFrame:
    """The best matches, which are also written if that is `wanted`."""
    if (words is None) == (like is None):
        raise InputError("Search either by words, or with --like by a picture.")
    if top < 1:
        raise InputError(f"--top must be 1 or more, not {top}.")
    if wanted and wanted.format not in (*TABLE_FORMATS, *PICTURE_FORMATS):
        raise InputError(f"A search is written as a table, a gallery, files or shards, not as {wanted.format}.")
    catalog = workspace.catalog
    scores = _likeness(workspace, like) if words is None else Search(workspace, once=True).scores(words)
    ids = highest(scores, scores > -np.inf, top)
    found = pl.DataFrame({"node": ids, "score": scores[ids]}, {"node": pl.UInt32, "score": pl.Float32})
    if wanted and wanted.format in PICTURE_FORMATS:
        from tagweave.outputs.details import image_rows

        rows = image_rows(catalog)
    else:
        named = catalog.named_images().filter(pl.col("image_id").is_in(found["node"].implode()))
        rows = named.select("sha256", image="address", node="image_id").collect()
    found = found.join(rows.unique("node", keep="first"), "node", maintain_order="left")
    if wanted:
        from tagweave.outputs.export import write_rows

        write_rows(workspace, iter([ScoredRows.unlabelled(found, catalog.image_count)]), wanted)
    return found.select(_COLUMNS)


def _likeness(workspace: Workspace, like: object) -> Array:
    """A file comes first, since its name may also be the end of some other image's address."""
    from tagweave.sources.pictures.loading import picture_bytes

    data, name = picture_bytes(like), str(like) if isinstance(like, str | Path) else "The picture"
    if isinstance(data, ItemError):
        if not isinstance(like, str | Path) or Path(like).exists():
            raise InputError(f"{name}: {data}")
        return Search(workspace, once=True).scores(_named(workspace, name))
    known = workspace.catalog.images.filter(sha256=hashlib.sha256(data).hexdigest()).select("image_id").collect()
    if known.height:
        return Search(workspace, once=True).scores(known.item())
    from tagweave.features.embedding import Embedder

    with Embedder(EncoderSpec.from_json(workspace.encoder), prompt=True) as embedder:
        [(_, embedded)] = embedder.embed([(name, data)])
    if isinstance(embedded, ItemError):
        raise InputError(f"{name}: {embedded}")
    return Search(workspace, once=True).likeness(embedded.vector)


def _named(workspace: Workspace, name: str) -> int:
    from tagweave.labels.files.matching import match_images

    if (by_hash := workspace.catalog.images.filter(sha256=name.lower()).select("image_id").collect()).height:
        return int(by_hash.item())
    images = workspace.catalog.named_images().select("image_id", "address", "sha256", "path").collect()
    [match] = match_images(pl.Series([name]), images.drop("image_id")).to_dicts()
    if match["sha256"] is None:
        raise InputError(f"{logins.shown(name)} is no file, and no image of the workspace: {match['problem']}.")
    return int(images.filter(sha256=match["sha256"])["image_id"][0])
