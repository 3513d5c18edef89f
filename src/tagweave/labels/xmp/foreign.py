"""The keyword fields of programs that do not use the usual three."""

import re
from collections.abc import Iterator
from contextlib import suppress

from lxml import etree

from tagweave.labels.xmp.keywords import FLAT, LIGHTROOM, Levels, has_keywords, has_record
from tagweave.sources.metadata.packet import Packet

_WINDOWS = "MicrosoftPhoto:LastKeywordXMP", "MicrosoftPhoto:LastKeywordIPTC"
# Each with what parts its levels.
_LISTS = dict.fromkeys(_WINDOWS, "/") | dict.fromkeys(
    ["mediapro:CatalogSets", "expressionmedia:CatalogSets", "acdsee:keywords"], "|"
)


def with_usual_keywords(packet: Packet) -> Packet:
    """Such fields count only where the usual ones are absent, since other programs leave them stale."""
    if not has_keywords(packet):
        paths = dict.fromkeys(path for path in _paths(packet) if path)
        packet.add(LIGHTROOM, ("|".join(path) for path in paths))
    elif not has_record(packet) and not packet.has(LIGHTROOM):  # Windows writes `Animals/dog` in the flat field.
        flat, its_own = packet.values(FLAT), {text for name in _WINDOWS for text in packet.values(name)}
        filed = [text for text in flat if "/" in text and text in its_own]
        packet.remove(FLAT, filed)
        packet.add(FLAT, (text.replace("/", "|") for text in filed))
    return packet


def _paths(packet: Packet) -> Iterator[Levels]:
    for name, separator in _LISTS.items():
        yield from (tuple(filter(None, map(str.strip, text.split(separator)))) for text in packet.values(name))
    yield from (
        (word.strip(),) for text in packet.values("pdf:Keywords") for word in re.split("[;,]", text) if word.strip()
    )
    yield from packet.keyword_trees()
    for text in packet.values("acdsee:categories"):  # XML within XML.
        with suppress(etree.XMLSyntaxError):
            for category in etree.fromstring(text.encode(), etree.XMLParser(resolve_entities=False)).iter("Category"):
                if category.get("Assigned") == "1":
                    above = [*reversed(list(category.iterancestors("Category"))), category]
                    yield tuple(filter(None, ((each.text or "").strip() for each in above)))
