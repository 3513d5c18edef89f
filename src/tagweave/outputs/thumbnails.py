"""Thumbnails. A browser only ever shows a JPEG that was encoded here, never a source's own bytes."""

import io
from functools import lru_cache
from typing import Literal, NamedTuple

from tagweave.errors import ItemError
from tagweave.execution.pool import WorkerPool, usable_cores
from tagweave.progress import task
from tagweave.sources.pictures import decode
from tagweave.sources.reading import read_images
from tagweave.sources.storage.locations import read_location
from tagweave.workspace.catalog import Catalog

Size = Literal["small", "large"]

_LONGEST_SIDE = {"small": 320, "large": 1024}
_KEPT_IN_MEMORY = 2000
_SECONDS_AN_IMAGE = 20
_MOST_DECODERS = 6  # A browser opens no more connections than this.


class Original(NamedTuple):
    """The catalog's columns that lead to an image."""

    location: str
    width: int
    height: int


class Thumbnails:
    """Decodes in worker processes, and keeps nothing on disk: the material may be sensitive."""

    def __init__(self) -> None:
        self.pool = WorkerPool(min(usable_cores(), _MOST_DECODERS), _SECONDS_AN_IMAGE)
        self.jpeg = lru_cache(_KEPT_IN_MEMORY)(self._jpeg)

    def _jpeg(self, original: Original, size: Size) -> bytes:
        [result] = self.pool.map(render_thumbnail, [(original, size)])
        if isinstance(result, ItemError):
            raise result
        return result


def small_jpegs(catalog: Catalog, image_ids: list[int]) -> dict[int, bytes | ItemError]:
    """Many at once. This process reads the sources, each in one pass."""
    originals = [Original(*row) for row in catalog.images.select(Original._fields).collect()[image_ids].rows()]
    order = sorted(range(len(originals)), key=lambda at: read_location(originals[at].location))
    contents = read_images(originals[at].location for at in order)
    jobs = ((data, originals[at], "small") for at, data in zip(order, contents, strict=True))
    jpegs = {}
    with WorkerPool(timeout=_SECONDS_AN_IMAGE) as pool, task("Making thumbnails", len(order), "images") as advance:
        for at, jpeg in zip(order, pool.map(_shrunk, jobs), strict=True):
            jpegs[image_ids[at]] = jpeg
            advance(1)
    return jpegs


def render_thumbnail(job: tuple[Original, Size]) -> bytes:
    [data] = read_images([job[0].location])
    return _shrunk((data, *job))


def _shrunk(job: tuple[bytes | ItemError, Original, str]) -> bytes:
    """For a worker process: a decoder may crash or hang."""
    data, (_, width, height), longest = job[0], job[1], _LONGEST_SIDE[job[2]]
    if isinstance(data, ItemError):
        raise data
    image = decode(data, -(-longest * min(width, height) // max(width, height)))
    image.thumbnail((longest, longest))
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=85, comment=b"")
    return jpeg.getvalue()
