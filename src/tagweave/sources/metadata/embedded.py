"""The XMP inside a picture, and its IPTC and Exif fields under the names that XMP has for them."""

import mmap
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from PIL import ExifTags, Image, ImageFile, IptcImagePlugin

from tagweave.sources.metadata.packet import MAX_BYTES
from tagweave.sources.pictures.formats import HEAD_BYTES, format_of
from tagweave.sources.pictures.raster import image_file

_KEYWORDS = "dc:subject"
# The datasets of IPTC's application record.
_IPTC = {
    5: "dc:title",
    10: "photoshop:Urgency",
    15: "photoshop:Category",
    20: "photoshop:SupplementalCategories",
    25: _KEYWORDS,
    40: "photoshop:Instructions",
    80: "dc:creator",
    85: "photoshop:AuthorsPosition",
    90: "photoshop:City",
    92: "Iptc4xmpCore:Location",
    95: "photoshop:State",
    100: "Iptc4xmpCore:CountryCode",
    101: "photoshop:Country",
    103: "photoshop:TransmissionReference",
    105: "photoshop:Headline",
    110: "photoshop:Credit",
    115: "photoshop:Source",
    116: "dc:rights",
    120: "dc:description",
    122: "photoshop:CaptionWriter",
}
_EXIF = {
    ExifTags.Base.ImageDescription: "dc:description",
    ExifTags.Base.Copyright: "dc:rights",
    ExifTags.Base.Artist: "dc:creator",
}
_WINDOWS = {
    ExifTags.Base.XPKeywords: _KEYWORDS,
    ExifTags.Base.XPTitle: "dc:title",
    ExifTags.Base.XPComment: "dc:description",
    ExifTags.Base.XPSubject: "photoshop:Headline",
}
_PNG = {"Title": "dc:title", "Description": "dc:description"}
_PACKET_START, _PACKET_END = b"<x:xmpmeta", b"</x:xmpmeta>"
# These may hold the packets of depth and gain maps as well, which a search would find.
_NOT_SEARCHED = {"JPEG", "HEIF", "AVIF"}

Field = tuple[str, list[str]]


def read_fields(file: BinaryIO, content: bytes | mmap.mmap) -> tuple[bytes, list[Field]]:
    """`content` is the same file's."""
    xmp: bytes | str = b""
    older: list[Field] = []
    kind, is_open = format_of(content[:HEAD_BYTES]), False
    # Pillow reports damaged metadata with warnings and errors of every kind.
    with warnings.catch_warnings(action="ignore"), suppress(Exception):
        image, is_open = image_file(file, kind or ""), True
        xmp = image.info.get("xmp") or b""
        for fields in _iptc_fields(image), _exif_fields(image), _png_fields(image):
            with suppress(Exception):
                older += fields
    if not xmp and not (is_open and kind in _NOT_SEARCHED):
        start = content.find(_PACKET_START)
        end = content.find(_PACKET_END, start, start + MAX_BYTES) if start >= 0 else -1
        xmp = content[start : end + len(_PACKET_END)] if end >= 0 else b""
    data = xmp.encode() if isinstance(xmp, str) else bytes(xmp)
    return data[: data.rfind(b">") + 1], older  # Without the padding.


def _png_fields(image: ImageFile.ImageFile) -> Iterator[Field]:
    yield from ((name, [text]) for key, name in _PNG.items() if isinstance(text := image.info.get(key), str))


def _iptc_fields(image: ImageFile.ImageFile) -> Iterator[Field]:
    datasets = IptcImagePlugin.getiptcinfo(image) or {}
    for number, name in _IPTC.items():
        value = datasets.get((2, number)) or []
        yield name, [_decoded(item) for item in (value if isinstance(value, list) else [value]) if item]


def _exif_fields(image: ImageFile.ImageFile) -> Iterator[Field]:
    exif = Image.Image.getexif(image)  # A PNG's own method would decode the pixels.
    for tag, name in _EXIF.items():
        if isinstance(text := exif.get(tag), str):  # Pillow reads the bytes as Latin-1.
            yield name, [" ".join(_decoded(text.encode("latin-1")).split("\0"))]
    for tag, name in _WINDOWS.items():
        if isinstance(wide_text := exif.get(tag), bytes):
            text = wide_text.decode("utf-16-le", errors="replace")
            yield name, text.split(";") if name == _KEYWORDS else [text]
    photo = exif.get_ifd(ExifTags.IFD.Exif)
    if isinstance(comment := photo.get(ExifTags.Base.UserComment), bytes):
        wide = "utf-16-le" if exif.endian == "<" else "utf-16-be"
        is_wide = comment.startswith(b"UNICODE")
        yield "exif:UserComment", [comment[8:].decode(wide, errors="replace") if is_wide else _decoded(comment[8:])]
    if taken := re.match(r"([12]\d{3}):(\d\d):(\d\d) (\d\d:\d\d:\d\d)", photo.get(ExifTags.Base.DateTimeOriginal, "")):
        zone = re.match(r"[+-]\d\d:\d\d", photo.get(ExifTags.Base.OffsetTimeOriginal, ""))
        yield "exif:DateTimeOriginal", [taken.expand(r"\1-\2-\3T\4") + (zone[0] if zone else "")]


def _decoded(text: bytes) -> str:
    """Many programs write UTF-8 without saying so, and other text is seldom valid as UTF-8."""
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("cp1252", errors="replace")
