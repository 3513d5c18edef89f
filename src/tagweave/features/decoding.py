"""What a worker process does for the encoder: read an image, check it, decode it and frame it."""

import hashlib
from typing import NamedTuple

from tagweave.errors import ItemError
from tagweave.features.duplicates import signature
from tagweave.features.encoder.framing import Framing, framing_for
from tagweave.sources.pictures import content_id, decode
from tagweave.sources.pictures.identity import is_frame, salted_hash
from tagweave.sources.reading import read_images
from tagweave.sources.storage import CHANGED


class Unread(NamedTuple):
    """An image that the worker fetches itself."""

    location: str


class Undecoded(NamedTuple):
    content: bytes | Unread
    sha256: str | None = None  # What the bytes must be.


class Decoded(NamedTuple):
    content_id: str
    signature: bytes
    secret: bytes  # A hash that only someone with the bytes can work out.
    size: tuple[int, int] = (0, 0)
    pixels: bytes = b""


def prepare(framings: list[Framing], at_least: int, salt: bytes, picture: Undecoded) -> Decoded:
    """Without `framings` there are no pixels, and without a `salt` no secret."""
    [data] = [picture.content] if isinstance(picture.content, bytes) else read_images([picture.content.location])
    if isinstance(data, ItemError):
        raise data
    if picture.sha256 and hashlib.sha256(data).hexdigest() != picture.sha256 and not is_frame(data):
        raise ItemError(CHANGED, "it changed while being read")
    image = decode(data, at_least)
    found = Decoded(content_id(data), signature(image), salt and salted_hash(salt, data))
    if not framings:
        return found
    framing = framing_for(image.size, framings)
    return found._replace(size=framing.size, pixels=framing.apply(image).tobytes())
