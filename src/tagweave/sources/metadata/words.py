"""A picture's own title and description. Keywords are never read here: they may be labels, or tagweave's own tags."""

import io
import re
from collections.abc import Iterable
from contextlib import suppress

from tagweave.errors import ItemError
from tagweave.sources.metadata.embedded import read_fields
from tagweave.sources.metadata.packet import Packet
from tagweave.sources.printable import printable_name, tidy
from tagweave.sources.tables import CAPTION_CHARACTERS

_FIELDS = "dc:title", "photoshop:Headline", "dc:description", "Iptc4xmpCore:AltTextAccessibility"
_MAY_HAVE_WORDS = re.compile(rb"Exif|Photoshop 3\.0|xmpmeta|[ti]Xt(?:Title|Description)|\A(?:II|MM)")
_IN_XMP = re.compile(rb":(?:title|description|Headline|AltTextAccessibility)\b")
_BYTES_SEARCHED = 1 << 16
# What cameras and programs write where the user wrote nothing.
_FILLER = re.compile(
    r"(?:\w+ )?digital camera|sony dsc|default|untitled|created with .*|dcim.*|.*\.jpe?g|[\W\d_]*|\{.*", re.I
)


def embedded_words(data: bytes) -> list[str]:
    is_riff = data.startswith(b"RIFF")  # WebP keeps its metadata at the end.
    if not (
        _MAY_HAVE_WORDS.search(data, 0, _BYTES_SEARCHED) or (is_riff and data[12:16] == b"VP8X") or data[4:8] == b"ftyp"
    ):
        return []
    xmp, older = read_fields(io.BytesIO(data), data)
    return [*packet_words(xmp), *(text for name, texts in older if name in _FIELDS for text in texts)]


def packet_words(xmp: bytes) -> list[str]:
    with suppress(ItemError):
        if _IN_XMP.search(xmp):
            return [text for packet in [Packet(xmp)] for name in _FIELDS for text in packet.values(name)]
    return []


def caption_of(texts: Iterable[str | None]) -> str | None:
    """Each text once."""
    tidied = (tidy(printable_name(text.replace("\0", " ")), CAPTION_CHARACTERS) for text in texts if text)
    return " ".join(dict.fromkeys(text for text in tidied if not _FILLER.fullmatch(text)))[:CAPTION_CHARACTERS] or None
