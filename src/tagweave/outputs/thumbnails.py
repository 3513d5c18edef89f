"""Thumbnails. A browser only ever gets a JPEG that was encoded here, never a source's own bytes."""

import io
from functools import lru_cache
from typing import Literal, NamedTuple

from tagweave.errors import ItemError
from tagweave.execution.pool import WorkerPool, usable_cores
from tagweave.sources.pictures import decode
from tagweave.sources.reading import read_images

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


def render_thumbnail(job: tuple[Original, Size]) -> bytes:
    """For a worker process: a decoder may crash or hang."""
    (location, width, height), longest = job[0], _LONGEST_SIDE[job[1]]
    [data] = read_images([location])
    if isinstance(data, ItemError):
        raise data
    image = decode(data, -(-longest * min(width, height) // max(width, height)))
    image.thumbnail((longest, longest))
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=85, comment=b"")
    return jpeg.getvalue()
