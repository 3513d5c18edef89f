"""The metadata inside a photo as XMP: all that a sidecar would hide.

Where there is a sidecar, digiKam ignores the photo's XMP, and the Exif and IPTC fields below too.
"""

import mmap
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from PIL import ExifTags, Image, ImageFile, IptcImagePlugin

from tagweave.errors import ItemError
from tagweave.labels.xmp.keywords import FLAT, has_keywords
from tagweave.labels.xmp.packet import MAX_BYTES, TRANSLATABLE, Packet
from tagweave.sources.pictures.formats import HEAD_BYTES, format_of
from tagweave.sources.pictures.raster import image_file

# The datasets of IPTC's application record.
_IPTC = {
    5: "dc:title",
    10: "photoshop:Urgency",
    15: "photoshop:Category",
    20: "photoshop:SupplementalCategories",
    25: FLAT,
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
_LISTS = {FLAT, "dc:creator", "photoshop:SupplementalCategories"}
_PACKET_START, _PACKET_END = b"<x:xmpmeta", b"</x:xmpmeta>"
# These may hold the packets of depth and gain maps as well, which a search would find.
_NOT_SEARCHED = {"JPEG", "HEIF", "AVIF"}

Field = tuple[str, list[str]]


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
    return packet


def _read(path: Path) -> tuple[bytes, list[Field]]:
    xmp: bytes | str = b""
    older: list[Field] = []
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
        kind, is_open = format_of(head), False
        file.seek(0)
        # Pillow reports damaged metadata with warnings and errors of every kind.
        with warnings.catch_warnings(action="ignore"), suppress(Exception):
            image, is_open = image_file(file, kind or ""), True
            xmp = image.info.get("xmp") or b""
            for fields in _iptc_fields(image), _exif_fields(image):
                with suppress(Exception):
                    older += fields
        if head and not xmp and not (is_open and kind in _NOT_SEARCHED):
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                start = data.find(_PACKET_START)
                end = data.find(_PACKET_END, start, start + MAX_BYTES) if start >= 0 else -1
                xmp = data[start : end + len(_PACKET_END)] if end >= 0 else b""
    data_bytes = xmp.encode() if isinstance(xmp, str) else bytes(xmp)
    return data_bytes[: data_bytes.rfind(b">") + 1], older  # Without the padding.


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
    if isinstance(keywords := exif.get(ExifTags.Base.XPKeywords), bytes):
        yield FLAT, keywords.decode("utf-16-le", errors="replace").split(";")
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
