"""Keywords in XMP packets: reading them, and changing the ones that tagweave wrote and nothing else."""

import io
import mmap
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from lxml import etree

from tagweave.errors import ItemError

MAX_BYTES = 32 * 2**20
_JPEG_METADATA_BYTES = 2**21

_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "tagweave": "urn:tagweave:xmp:1.0/",
}
_FLAT, _LIGHTROOM, _DIGIKAM = "dc:subject", "lr:hierarchicalSubject", "digiKam:TagsList"
_WRITTEN, _ADDRESS = "tagweave:Written", "tagweave:Address"
_LEVEL_SEPARATORS = {_LIGHTROOM: "|", _DIGIKAM: "/"}
_EMPTY = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{_NAMESPACES["rdf"]}">
 </rdf:RDF>
</x:xmpmeta>""".encode()
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_PACKET_START, _PACKET_END = b"<x:xmpmeta", b"</x:xmpmeta>"

Element = Any


def _qualified(name: str) -> str:
    prefix, local = name.split(":")
    return f"{{{_NAMESPACES[prefix]}}}{local}"


class Packet:
    """An XMP document. Whatever it is not asked to change is written back as it was read."""

    def __init__(self, data: bytes = b"") -> None:
        if len(data) > MAX_BYTES:
            raise ItemError("XMP too large", f"the limit is {MAX_BYTES >> 20} MiB")
        parser = etree.XMLParser(resolve_entities="internal", huge_tree=True, strip_cdata=False)
        try:
            self._root = etree.fromstring(data.lstrip() or _EMPTY, parser)
        except etree.XMLSyntaxError as error:
            raise ItemError("damaged XMP", error.msg) from None
        self._rdf: Element = next(self._root.iter(_qualified("rdf:RDF")), None)
        if self._rdf is None:
            raise ItemError("damaged XMP", "it has no rdf:RDF element")

    @classmethod
    def from_sidecar(cls, path: Path) -> "Packet":
        with path.open("rb") as file:
            return cls(file.read(MAX_BYTES + 1))

    @classmethod
    def from_image(cls, path: Path) -> "Packet":
        """The packet inside an image file, or an empty one. XMP is made to be found by such a search."""
        if not path.stat().st_size:
            return cls()
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            # A JPEG's packet comes before its pixels, so most of a large photo need not be read.
            is_jpeg = data[:2] == b"\xff\xd8"
            start = data.find(_PACKET_START, 0, _JPEG_METADATA_BYTES if is_jpeg else len(data))
            end = data.find(_PACKET_END, start, start + MAX_BYTES) if start >= 0 else -1
            packet = cls(data[start : end + len(_PACKET_END)] if end >= 0 else b"")
            if is_jpeg and not packet.has_keyword_fields and data.find(b"Photoshop 3.0", 0, _JPEG_METADATA_BYTES) > 0:
                packet._add(_FLAT, _iptc_keywords(data[:_JPEG_METADATA_BYTES]))
            return packet

    def to_bytes(self) -> bytes:
        return bytes(etree.tostring(self._root.getroottree(), encoding="utf-8", xml_declaration=False)) + b"\n"

    @property
    def has_keyword_fields(self) -> bool:
        return any(self._properties(name) or self._values(name) for name in (_FLAT, _LIGHTROOM, _DIGIKAM))

    @property
    def written_tags(self) -> list[str]:
        return self._values(_WRITTEN)

    @property
    def address(self) -> str | None:
        """The image that tagweave wrote this packet for, where it lies apart from it."""
        return next(iter(self._values(_ADDRESS)), None)

    def user_keywords(self) -> list[str]:
        """The keywords that tagweave did not write. Of a hierarchy such as `Animals|dog`, the last level."""
        written = {tag.casefold() for tag in self.written_tags}
        return list(dict.fromkeys(path[-1] for path in self._keyword_paths() if not _is_among(path, written)))

    def copy_keywords(self, source: "Packet") -> None:
        for name in (_FLAT, _LIGHTROOM, _DIGIKAM, _WRITTEN):
            self._add(name, source._values(name))

    def set_address(self, address: str) -> None:
        if self.address is None:
            etree.SubElement(self._description(_ADDRESS), _qualified(_ADDRESS)).text = _xml_text(address)

    def set_tags(self, tags: Iterable[str], labels: Iterable[str]) -> bool:
        """Replace what was written earlier for `labels` by `tags`. Returns whether anything changed."""
        in_scope = {_xml_text(label).casefold() for label in labels}
        users = {keyword.casefold() for keyword in self.user_keywords()}
        earlier = {tag.casefold() for tag in self.written_tags} & in_scope
        wanted = {tag.casefold(): tag for tag in map(_xml_text, tags) if tag.casefold() not in users}
        if not earlier and not wanted:
            return False
        before = self.to_bytes()
        self._fill_absent_fields()
        stale = earlier - wanted.keys()
        for name in (_FLAT, _LIGHTROOM, _DIGIKAM, _WRITTEN):
            # A keyword that the user has since filed in a hierarchy is the user's.
            self._remove(name, stale if name == _WRITTEN else stale - users)
            self._add(name, wanted.values())
        return self.to_bytes() != before

    def _keyword_paths(self) -> list[list[str]]:
        flat = self._values(_FLAT)
        paths = [_levels(value, "|") for value in self._values(_LIGHTROOM)]
        # digiKam's levels are split on `/`, so the other fields must say whether `AC/DC` is one keyword.
        known = {"/".join(path): path for path in [*([keyword] for keyword in flat + self.written_tags), *paths]}
        paths += [known.get(value) or _levels(value, "/") for value in self._values(_DIGIKAM)]
        leaves = {path[-1] for path in paths if path}
        return [*filter(None, paths), *([keyword] for keyword in flat if keyword not in leaves)]

    def _fill_absent_fields(self) -> None:
        """Programs read only their favourite field if it is there, so a new one must hold the old keywords too."""
        paths = self._keyword_paths()
        for name in (_FLAT, _LIGHTROOM, _DIGIKAM):
            if not self._values(name):
                separator = _LEVEL_SEPARATORS.get(name)
                self._add(name, (separator.join(path) if separator else path[-1] for path in paths))

    def _properties(self, name: str) -> list[Element]:
        return list(self._rdf.iterfind(f"*/{_qualified(name)}"))

    def _values(self, name: str) -> list[str]:
        texts = [description.get(_qualified(name)) for description in self._rdf.iterchildren(etree.Element)]
        for field in self._properties(name):
            texts += [_item_text(item) for item in _items(field)] if len(field) else [field.text]
        return [text.strip() for text in texts if text and text.strip()]

    def _remove(self, name: str, folded: set[str]) -> None:
        for field in self._properties(name):
            for item in _items(field):
                if _item_text(item).strip().casefold() in folded:
                    item.getparent().remove(item)

    def _add(self, name: str, keywords: Iterable[str]) -> None:
        present = {value.casefold() for value in self._values(name)}
        new = [keyword for keyword in dict.fromkeys(keywords) if keyword.casefold() not in present]
        if new:
            array = self._array(name)
            for keyword in new:
                etree.SubElement(array, _qualified("rdf:li")).text = keyword

    def _array(self, name: str) -> Element:
        """The field's `rdf:Bag` or `rdf:Seq`. A lone value, which some programs write, becomes its first item."""
        fields = self._properties(name)
        field = fields[0] if fields else etree.SubElement(self._description(name), _qualified(name))
        array = next(field.iterchildren(*(_qualified(f"rdf:{kind}") for kind in ("Bag", "Seq", "Alt"))), None)
        if array is None:
            array = etree.SubElement(field, _qualified("rdf:Seq" if name == _DIGIKAM else "rdf:Bag"))
            lone = [node.attrib.pop(_qualified(name), None) for node in self._rdf.iterchildren(etree.Element)]
            for text in (field.text, *lone):
                if text and text.strip():
                    etree.SubElement(array, _qualified("rdf:li")).text = text
            field.text = None
        return array

    def _description(self, name: str) -> Element:
        """One that declares the field's namespace. lxml cannot add a declaration to an existing element."""
        prefix, about = name.partition(":")[0], _qualified("rdf:about")
        descriptions = list(self._rdf.iterchildren(_qualified("rdf:Description")))
        for description in descriptions:
            if _NAMESPACES[prefix] in description.nsmap.values():
                return description
        subject = {about: descriptions[0].get(about, "") if descriptions else ""}
        added = etree.SubElement(self._rdf, _qualified("rdf:Description"), subject, {prefix: _NAMESPACES[prefix]})
        added.tail = "\n "
        return added


def _iptc_keywords(jpeg: bytes) -> list[str]:
    """Where programs older than XMP keep keywords."""
    from PIL.IptcImagePlugin import getiptcinfo
    from PIL.JpegImagePlugin import JpegImageFile

    try:
        fields = getiptcinfo(JpegImageFile(io.BytesIO(jpeg))) or {}
    except (SyntaxError, OSError, ValueError):
        return []
    keywords = fields.get((2, 25)) or []
    encoding = "utf-8" if fields.get((1, 90)) == b"\x1b%G" else "cp1252"
    words = keywords if isinstance(keywords, list) else [keywords]
    return [_xml_text(word.decode(encoding, errors="replace")) for word in words if word]


def _levels(keyword: str, separator: str) -> list[str]:
    return [level.strip() for level in keyword.split(separator) if level.strip()]


def _items(field: Element) -> list[Element]:
    return list(field.iterfind(f"*/{_qualified('rdf:li')}"))


def _item_text(item: Element) -> str:
    return str(item.findtext(f".//{_qualified('rdf:value')}") or item.text or "") if len(item) else item.text or ""


def _is_among(path: list[str], folded_tags: set[str]) -> bool:
    """digiKam reads our tag `a/b` as two levels, and writes it back as such."""
    return "/".join(path).casefold() in folded_tags


def _xml_text(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text).strip()
