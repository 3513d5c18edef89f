"""An XMP document, read and changed field by field. Fields are named as in `dc:subject`."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from lxml import etree

from tagweave.errors import ItemError

MAX_BYTES = 32 * 2**20

_NAMESPACES = {
    "x": "adobe:ns:meta/",
    "xml": "http://www.w3.org/XML/1998/namespace",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "MicrosoftPhoto": "http://ns.microsoft.com/photo/1.0/",
    "acdsee": "http://ns.acdsee.com/iptc/1.0/",
    "mediapro": "http://ns.iview-multimedia.com/mediapro/1.0/",
    "expressionmedia": "http://ns.microsoft.com/expressionmedia/1.0/",
    "mwg-kw": "http://www.metadataworkinggroup.com/schemas/keywords/",
    "pdf": "http://ns.adobe.com/pdf/1.3/",
    "tagweave": "urn:tagweave:xmp:1.0/",
}
_PREFIXES = {namespace: prefix for prefix, namespace in _NAMESPACES.items()}
TRANSLATABLE = {"dc:title", "dc:description", "dc:rights", "exif:UserComment"}  # One text in several languages.
# Any other list is a Bag.
_ARRAYS = {"digiKam:TagsList": "rdf:Seq", "dc:creator": "rdf:Seq"} | dict.fromkeys(TRANSLATABLE, "rdf:Alt")
_EMPTY = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{_NAMESPACES["rdf"]}">
 </rdf:RDF>
</x:xmpmeta>""".encode()
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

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

    def to_bytes(self) -> bytes:
        return bytes(etree.tostring(self._root.getroottree(), encoding="utf-8", xml_declaration=False)) + b"\n"

    @property
    def toolkit(self) -> str:
        """The library that last saved it, if that says so."""
        return str(self._root.get(_qualified("x:xmptk"), ""))

    def fields(self) -> set[str]:
        """One of an unknown namespace is named `{namespace}name`."""
        return {_field_name(tag) for _, tag in self._all_fields()}

    def has(self, name: str) -> bool:
        """True of an empty list too."""
        return bool(self._properties(name) or self.values(name))

    def values(self, name: str) -> list[str]:
        texts = [description.get(_qualified(name)) for description in self._rdf.iterchildren(etree.Element)]
        for field in self._properties(name):
            texts += [_item_text(item) for item in _items(field)] if len(field) else [field.text]
        return [text.strip() for text in texts if text and text.strip()]

    def keyword_trees(self) -> Iterator[tuple[str, ...]]:
        """The paths to the applied keywords of the Metadata Working Group's hierarchy."""

        def field(item: Element, name: str) -> str | None:
            holders, tag = [item, *item.iterchildren(_qualified("rdf:Description"))], _qualified(f"mwg-kw:{name}")
            return next(filter(None, (holder.get(tag) or holder.findtext(tag) for holder in holders)), None)

        item_tag = _qualified("rdf:li")
        for item in (item for tree in self._properties("mwg-kw:Keywords") for item in tree.iter(item_tag)):
            is_leaf = next(item.iterdescendants(item_tag), None) is None
            if (field(item, "Applied") or str(is_leaf)).lower() == "true":
                levels = (field(level, "Keyword") for level in [*reversed(list(item.iterancestors(item_tag))), item])
                yield tuple(level.strip() for level in levels if level)

    def add(self, name: str, values: Iterable[str]) -> None:
        """Append to a list, which is made if need be."""
        if texts := list(values):
            array = self._array(name)
            language = {_qualified("xml:lang"): "x-default"} if array.tag == _qualified("rdf:Alt") else {}
            for text in texts:
                etree.SubElement(array, _qualified("rdf:li"), language).text = xml_text(text)

    def remove(self, name: str, values: Collection[str]) -> None:
        if not set(values).isdisjoint(self.values(name)):
            self._array(name)
            for field in self._properties(name):
                for item in _items(field):
                    if _item_text(item).strip() in values:
                        (array := item.getparent()).remove(item)
                        array.text = None  # ExifTool reads the spaces in an empty list as a value.

    def set_list(self, name: str, values: Collection[str]) -> None:
        """The order does not count. With no value, there is no field."""
        if sorted(values) != sorted(self.values(name)):
            self.drop({name})
            self.add(name, values)

    def set_default(self, name: str, text: str) -> None:
        """Give a field of one value, unless it is there."""
        if not self.has(name):
            etree.SubElement(self._description(name), _qualified(name)).text = xml_text(text)

    def drop(self, names: Collection[str]) -> None:
        for description, tag in list(self._all_fields()):
            if _field_name(tag) in names:
                description.attrib.pop(tag, None)
                for field in list(description.iterchildren(tag)):
                    description.remove(field)

    def copy_missing(self, source: "Packet", left_out: Collection[str] = ()) -> None:
        """Take each field of `source` that this packet lacks, whole."""
        source = Packet(source.to_bytes())
        source.drop({*self.fields(), *left_out})
        for description in dict.fromkeys(description for description, _ in list(source._all_fields())):
            description.set(_qualified("rdf:about"), self._about())
            self._rdf.append(description)

    def _all_fields(self) -> Iterator[tuple[Element, str]]:
        for description in self._rdf.iterchildren(etree.Element):
            for tag in [*description.attrib, *(field.tag for field in description.iterchildren(etree.Element))]:
                if tag.startswith("{") and not _field_name(tag).startswith(("rdf:", "xml:")):
                    yield description, tag

    def _properties(self, name: str) -> list[Element]:
        tags = [_qualified(name)]
        if name.startswith("MicrosoftPhoto:"):  # Windows writes its namespace with and without the last slash.
            tags.append(tags[0].replace("/}", "}"))
        return [field for tag in tags for field in self._rdf.iterfind(f"*/{tag}")]

    def _array(self, name: str) -> Element:
        """The field's `rdf:Bag` or `rdf:Seq`. A lone value, which some programs write, becomes its first item."""
        fields = self._properties(name)
        field = fields[0] if fields else etree.SubElement(self._description(name), _qualified(name))
        array = next(field.iterchildren(*(_qualified(f"rdf:{kind}") for kind in ("Bag", "Seq", "Alt"))), None)
        if array is None:
            array = etree.SubElement(field, _qualified(_ARRAYS.get(name, "rdf:Bag")))
            lone = [node.attrib.pop(_qualified(name), None) for node in self._rdf.iterchildren(etree.Element)]
            for text in (field.text, *lone):
                if text and text.strip():
                    etree.SubElement(array, _qualified("rdf:li")).text = text
            field.text = None
        return array

    def _description(self, name: str) -> Element:
        """One that declares the field's namespace. lxml cannot add a declaration to an existing element."""
        prefix = name.partition(":")[0]
        for description in self._rdf.iterchildren(_qualified("rdf:Description")):
            if _NAMESPACES[prefix] in description.nsmap.values():
                return description
        subject = {_qualified("rdf:about"): self._about()}
        added = etree.SubElement(self._rdf, _qualified("rdf:Description"), subject, {prefix: _NAMESPACES[prefix]})
        added.tail = "\n "
        return added

    def _about(self) -> str:
        """All descriptions must agree on it."""
        first = self._rdf.find(_qualified("rdf:Description"))
        return "" if first is None else str(first.get(_qualified("rdf:about"), ""))


def xml_text(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text).strip()


def _field_name(tag: str) -> str:
    namespace, _, local = tag[1:].rpartition("}")
    return f"{_PREFIXES[namespace]}:{local}" if namespace in _PREFIXES else tag


def _items(field: Element) -> list[Element]:
    return list(field.iterfind(f"*/{_qualified('rdf:li')}"))


def _item_text(item: Element) -> str:
    return str(item.findtext(f".//{_qualified('rdf:value')}") or item.text or "") if len(item) else item.text or ""
