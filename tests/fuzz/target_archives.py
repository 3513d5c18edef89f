"""WARC, ARC, WACZ and tar framing, and HTTP bodies. The first byte says how the rest is packed."""

import gzip
import hashlib
import io
import re
import zipfile
import zlib
from unittest import mock

import brotli
import builders as b

from tagweave.errors import ItemError
from tagweave.sources import scanning, storage
from tagweave.sources.archives.compression import zstd
from tagweave.sources.collecting import Collector
from tagweave.sources.pieces import SourceEntry
from tagweave.sources.reading import read_images
from tagweave.sources.rows import SCHEMAS

WORDS = [
    *(b"WARC/1.0\r\n", b"\r\n\r\n", b"Content-Length: ", b"WARC-Type: revisit\r\n", b"WARC-Truncated: length\r\n"),
    *(b"HTTP/1.1 100 Continue\r\n\r\n", b"HTTP/1.1 206 OK\r\nContent-Range: bytes 0-1/2\r\n", b"HTTP/1.1 302 x\r\n"),
    *(b"Transfer-Encoding: chunked\r\n", b"Content-Encoding: gzip, br\r\n", b"Location: ", b"999999999999", b"0\r\n"),
    *(b"\x1f\x8b\x08", b"\x28\xb5\x2f\xfd", b"\x5d\x2a\x4d\x18", b"ustar", b"filedesc:", b"WARC-Segment-Number: 1\r\n"),
]


def _zipped(data, method):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as package:
        package.writestr(zipfile.ZipInfo("archive/a.warc"), data, method)
    return buffer.getvalue()


def _records(data):
    return re.split(rb"(?=WARC/1|\nhttp:)", data)


PACKINGS = [
    bytes,
    lambda data: b.gzip_each(_records(data)),
    lambda data: b.gzip_each([data]),
    lambda data: b.gzip_each(data[at : at + 100] for at in range(0, len(data), 100)),
    lambda data: b"".join(map(zstd.compress, _records(data))),
    lambda data: _zipped(data, zipfile.ZIP_STORED),
    lambda data: _zipped(b.gzip_each(_records(data)), zipfile.ZIP_DEFLATED),
]


def seeds():
    image, url = b.picture(size=(8, 8), format="PNG"), "http://a.example/"
    coders = {"gzip": gzip.compress, "deflate": zlib.compress, "br": brotli.compress, "zstd": zstd.compress}
    chunked = b"%x\r\n%s\r\n0\r\n\r\n" % (len(image), image)
    plain = [
        b.response(url, b"<img src=a>") + b.response(url + "a", image) + b.redirect(url + "b", "a"),
        b.response(url, chunked, headers={"Transfer-Encoding": "chunked"}) + b.revisit(url),
        b.response(url, b"a{background:url(a)}", "text/css") + b.record(url, image, "resource"),
        *(b.response(url, code(image), headers={"Content-Encoding": name}) for name, code in coders.items()),
        b.record(url, b"POST / HTTP/1.1\r\n", "request", fields={"A": "\r\n b"}) + b.response(url, b"<p>"),
        b"".join(b.arc_records([(url, b.http(image)), (url + "a", b.http(b"<p>"))])),
        b.tar_bytes({"é.png": image, "é.json": b'{"url": "u", "caption": "c"}', "é.txt": b"t"}).rstrip(b"\0"),
    ]
    packed = [b"\0" + pack(plain[0]) for pack in PACKINGS[1:]]
    return [bytes([packing]) + data for data in plain for packing in range(3)] + packed


def check(data):
    """Nothing but ItemError is raised, all text can be stored, and each image is found again at its location."""
    content = PACKINGS[data[0] % len(PACKINGS)](data[1:]) if data else b""
    collector, entry = Collector(1), SourceEntry("archive", "memory://fuzz", "fuzz", "", len(content))
    with mock.patch.object(storage, "open_file", lambda _: io.BytesIO(content)):
        try:
            list(scanning.scan_file(collector, io.BytesIO(content), entry))
        except ItemError:
            return
        images = [dict(zip(SCHEMAS["images"], row, strict=True)) for row in collector.rows["images"]]
        for ordered in images, images[::-1]:
            found = read_images(image["location"] for image in ordered)
            assert [hashlib.sha256(data).hexdigest() for data in found] == [image["sha256"] for image in ordered]
    assert collector.outcomes["skipped"] == len(collector.rows["skipped"])
    "".join(value for rows in collector.rows.values() for row in rows for value in row if type(value) is str).encode()
