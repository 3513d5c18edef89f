"""The metadata inside a photo as XMP: all that a sidecar would hide.

Where there is a sidecar, digiKam ignores the photo's XMP, and the Exif and IPTC fields below too.
"""

import mmap
from pathlib import Path

from tagweave.errors import ItemError
from tagweave.labels.xmp.foreign import with_usual_keywords
from tagweave.labels.xmp.keywords import FLAT, has_keywords
from tagweave.sources.metadata.embedded import Field, read_fields
from tagweave.sources.metadata.packet import TRANSLATABLE, Packet

_LISTS = {FLAT, "dc:creator", "photoshop:SupplementalCategories"}


def embedded_packet(path: Path, strict: bool = True) -> Packet:
    """XMP wins over IPTC, and that over Exif. Damaged XMP is an ItemError if `strict`, and is otherwise left out."""
    xmp, older = _read(path)
    packet = Packet()
    try:
        packet.copy_missing(Packet(xmp), left_out={"xmpNote:HasExtendedXMP"})
    except ItemError:
        if strict:
            raise
    for name, texts in older:
        values = [text for text in (text.strip("\0 \t\r\n") for text in texts) if text]
        if not values or (has_keywords(packet) if name == FLAT else packet.has(name)):
            continue
        if name == "exif:DateTimeOriginal" and not packet.has("xmp:CreateDate"):
            continue  # Any date in a sidecar hides the photo's from Immich, so only then is this one needed.
        if name in _LISTS | TRANSLATABLE:
            packet.add(name, values if name in _LISTS else values[:1])
        else:
            packet.set_default(name, values[0])
    return with_usual_keywords(packet)


def _read(path: Path) -> tuple[bytes, list[Field]]:
    if not path.stat().st_size:
        return b"", []
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return read_fields(file, content)
