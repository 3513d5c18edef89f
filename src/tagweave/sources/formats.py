"""What a file is, by its bytes and not by its name."""

import re
from typing import BinaryIO, Literal

from tagweave.sources.archives import records
from tagweave.sources.archives.stream import Stream
from tagweave.sources.pictures import HEAD_BYTES, is_picture
from tagweave.sources.videos.clips import container_of

Format = Literal["warc", "arc", "wacz", "tar", "parquet", "picture", "page", "video", "mhtml", "zim"]

_MARKUP = re.compile(
    rb"(?:\s|<\?xml[^>]*>|<!--.*?-->)*+<(?:!doctype\s+html|html|head|body|title|meta|base|link|script|style|frameset"
    rb"|iframe|h[1-6]|div|table|center|font|figure|img|br|[abp])[\s>/]",
    re.IGNORECASE | re.DOTALL,
)
_MHTML = re.compile(rb"(?:[\w-]++:.*+\n(?:[ \t].*+\n)*+)*?content-type:\s*+multipart/related", re.IGNORECASE)
_SEARCHED_BYTES = 1 << 16


def looks_like_html(head: bytes) -> bool:
    """As browsers sniff it. Dropping a byte order mark and zero bytes lets UTF-16 pass too."""
    return _MARKUP.match(head[:HEAD_BYTES].lstrip(b"\xef\xbb\xbf\xff\xfe").replace(b"\0", b"")) is not None


def format_of_file(file: BinaryIO) -> Format | None:
    file.seek(0)
    head = file.read(HEAD_BYTES)
    if head[257:262] == b"ustar":
        return "tar"
    if head.startswith((b"WARC/", b"filedesc:")):
        return "warc" if head.startswith(b"WARC/") else "arc"
    if is_picture(head):
        return "picture"
    if looks_like_html(head):
        return "page"
    if container_of(head):
        return "video"
    if head.startswith(b"ZIM\x04"):
        return "zim"
    if _MHTML.match(head):
        return "mhtml"
    if head.startswith(b"PAR1"):
        return "parquet"
    if head.startswith(b"PK\x03\x04"):
        from tagweave.sources.archives.wacz import is_package

        return "wacz" if is_package(file) else None
    return _format_of_stream(Stream(file))


def _format_of_stream(stream: Stream) -> Format | None:
    """Looks past a damaged first record."""
    if not stream.need(1):
        stream.resume()
    head = stream.peek(_SEARCHED_BYTES)
    if head[257:262] == b"ustar":
        return "tar"
    if stream.is_gzipped and (is_picture(head) or looks_like_html(head)):
        return "picture" if is_picture(head) else "page"
    if records.ARC.header.match(head) and stream.is_compressed:
        return "arc"
    return "warc" if records.WARC.next_record.search(head) else None
