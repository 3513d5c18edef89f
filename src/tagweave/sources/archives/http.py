"""HTTP responses as crawlers store them. Headers often describe a framing or an encoding that was since removed."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import brotli
from isal import igzip_lib

from tagweave.errors import ItemError
from tagweave.sources import limits
from tagweave.sources.archives import compression
from tagweave.sources.archives.records import Fields, Record, header_end, parse_fields
from tagweave.sources.formats import looks_like_html
from tagweave.sources.pictures import HEAD_BYTES, is_picture

_STATUS_LINE = re.compile(rb"[\r\n]{0,4}HTTP/?[\d.]{0,5} +(\d{3})", re.IGNORECASE)
_CHUNK_LINE = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,15})[ \t]*(?:;[^\n]{0,1000})?\r?\n")
_WHOLE_RANGE = re.compile(rb"bytes[ =]0-(\d{1,18})/(\d{1,18})")
_CODING = re.compile(rb"gzip|deflate|br|zstd")
_DECODER_ERRORS: tuple[type[Exception], ...] = (*compression.DECOMPRESSION_ERRORS, brotli.error)
_MOST_CODINGS = 3
_MOST_INTERIM_RESPONSES = 8
_MOST_GZIP_MEMBERS = 1000


class Response(NamedTuple):
    status: int
    headers: Fields
    stored: bytes

    @property
    def content_type(self) -> bytes:
        return self.headers.get(b"content-type", b"").lower()

    @property
    def is_partial(self) -> bool:
        if self.status != 206:
            return False
        whole = _WHOLE_RANGE.match(self.headers.get(b"content-range", b""))
        return not whole or int(whole[1]) + 1 != int(whole[2])


class Body(NamedTuple):
    data: bytes
    is_whole: bool


def parse_response(record: Record) -> Response:
    """A record without a status line (a resource, HTTP/0.9, FTP) is a success of the record's own type."""
    block, start = record.block, 0
    response = None
    for _ in range(_MOST_INTERIM_RESPONSES):
        if not (line := _STATUS_LINE.match(block, start)):
            break
        end = header_end(block, line.end()) or min(len(block), start + limits.HEADER_BYTES)
        response = Response(int(line[1]), parse_fields(block[start:end]), block[end:])
        if response.status >= 200:
            break
        start = end
    return response or Response(200, {b"content-type": record.fields.get(b"content-type", b"")}, block)


def decode_body(response: Response) -> Body:
    """The bytes that a browser would have seen. Raises ItemError."""
    headers = response.headers
    transfer = headers.get(b"transfer-encoding", b"").lower()
    body = _without_chunks(response.stored)
    # Framing that is perfect counts even if the crawler dropped the header.
    if body is None or not (body.is_whole or b"chunked" in transfer):
        declared = headers.get(b"content-length", b"").strip()[:18]
        body = Body(response.stored, not declared.isdigit() or int(declared) <= len(response.stored))
    codings = headers.get(b"content-encoding", b"").lower() + transfer
    for coding in reversed(_CODING.findall(codings)[-_MOST_CODINGS:]) if codings else ():
        body = _decoded(body, _DECODERS[coding])
    # .svgz files, bodies compressed twice, and crawlers that drop the header but keep the bytes.
    if body.data.startswith(compression.GZIP_MAGIC) and response.content_type.startswith((b"text/", b"image/")):
        body = _decoded(body, _gunzip)
    return body


def unzipped(data: bytes) -> bytes:
    """The content of a file that may be gzipped: an .svgz, or a page that a mirror saved as it was sent."""
    return _decoded(Body(data, True), _gunzip).data if data.startswith(compression.GZIP_MAGIC) else data


def _without_chunks(stored: bytes) -> Body | None:
    parts: list[bytes] = []
    at = 0
    while line := _CHUNK_LINE.match(stored, at):
        size = int(line[1], 16)
        if size == 0:
            return Body(b"".join(parts), True)
        if len(parts) == limits.BODY_CHUNKS:
            raise ItemError("record too large", f"over the limit of {limits.BODY_CHUNKS:,} chunks")
        at = line.end() + size
        parts.append(stored[line.end() : at])
    if not parts:
        return None
    # Past a miscounted chunk the rest is kept: a page loses little by a few stray digits.
    return Body(b"".join(parts) + stored[at:].removeprefix(b"\r\n"), False)


def _decoded(body: Body, decoder: Callable[[bytes], Body]) -> Body:
    try:
        decoded = decoder(body.data)
    except _DECODER_ERRORS:
        decoded = Body(b"", False)
    if len(decoded.data) > limits.DECODED_BODY_BYTES:
        raise ItemError("decompression bomb", f"the body expands to {limits.over(limits.DECODED_BODY_BYTES)}")
    if decoded.is_whole and decoded.data:
        return decoded
    if is_picture(body.data[:HEAD_BYTES]) or looks_like_html(body.data):
        return body
    if decoded.data or decoded.is_whole:
        return decoded
    if body.data.startswith((compression.GZIP_MAGIC, compression.ZSTD_MAGIC)):
        raise ItemError("damaged record", "its body cannot be decompressed")
    return body


def _expand(codec: compression.Codec, data: bytes) -> Body:
    parts, room = [], limits.DECODED_BODY_BYTES + 1
    for _ in range(_MOST_GZIP_MEMBERS):
        decompressor = codec.decompressor()
        # A small first helping spares most bodies a large allocation.
        parts.append(decompressor.decompress(data, min(room, 1 << 18)))
        room -= len(parts[-1])
        if not decompressor.eof and room:
            parts.append(decompressor.decompress(b"", room))
            room -= len(parts[-1])
        data = decompressor.unused_data
        if not (decompressor.eof and room and codec.magic and data.startswith(codec.magic)):
            break
    return Body(b"".join(parts), decompressor.eof)


def _inflate(data: bytes) -> Body:
    """Servers mix up gzip, zlib and bare deflate, so the bytes decide."""
    if data.startswith(compression.GZIP_MAGIC):
        return _gunzip(data)
    has_wrapper = len(data) > 1 and data[0] & 0x0F == 8 and int.from_bytes(data[:2]) % 31 == 0
    bare = compression.Codec(b"", partial(igzip_lib.IgzipDecompressor, igzip_lib.DECOMP_DEFLATE))
    return _expand(bare, data[2:] if has_wrapper else data)


def _unbrotli(data: bytes) -> Body:
    decompressor = brotli.Decompressor()
    decoded = decompressor.process(data, output_buffer_limit=limits.DECODED_BODY_BYTES + 1)
    return Body(decoded, decompressor.is_finished())


_gunzip = partial(_expand, compression.GZIP)
_DECODERS: dict[bytes, Callable[[bytes], Body]] = {
    b"gzip": _inflate,
    b"deflate": _inflate,
    b"br": _unbrotli,
    b"zstd": partial(_expand, compression.ZSTD),
}
