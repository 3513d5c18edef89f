import gzip
import zlib

import brotli
import builders as b
import pytest
from scanned import crawl

from tagweave.errors import ItemError
from tagweave.sources import limits
from tagweave.sources.archives.compression import zstd
from tagweave.sources.archives.http import decode_body, parse_response
from tagweave.sources.archives.records import Record

URL = "https://example.org/a"
CODERS = {"gzip": gzip.compress, "deflate": zlib.compress, "br": brotli.compress, "zstd": zstd.compress}


def chunked(data, extension=b""):
    chunks = (data[at : at + 50] for at in range(0, len(data), 50))
    return b"".join(b"%X%s\r\n%s\r\n" % (len(chunk), extension, chunk) for chunk in chunks) + b"0\r\n\r\n"


def decoded(block):
    return decode_body(parse_response(Record((0, 0), {}, block, len(block))))


@pytest.mark.parametrize("body", [b.picture(), b.html("walnut " * 50)], ids=["image", "page"])
@pytest.mark.parametrize(
    ("transfer", "coding", "store"),
    [
        *((None, name, code) for name, code in CODERS.items()),
        *((None, name, bytes) for name in CODERS),
        ("chunked", None, chunked),
        ("Chunked", None, lambda body: chunked(body, b";name=value")),
        ("chunked", None, bytes),
        (None, None, chunked),
        ("chunked", "X-GZIP", lambda body: chunked(gzip.compress(body))),
        ("chunked", "gzip", gzip.compress),
        ("gzip, chunked", None, lambda body: chunked(gzip.compress(body))),
        (None, "deflate", lambda body: zlib.compress(body, wbits=-15)),
        (None, "deflate", gzip.compress),
        (None, "gzip, br", lambda body: brotli.compress(gzip.compress(body))),
        (None, "gzip", lambda body: gzip.compress(gzip.compress(body))),
        (None, "gzip", lambda body: gzip.compress(body[:99]) + gzip.compress(body[99:]) + b"\n"),
        (None, None, gzip.compress),
        (None, "utf-8", bytes),
    ],
)
def test_the_body_is_recovered_whatever_the_headers_claim(body, transfer, coding, store):
    block = b.http(store(body), headers={"Transfer-Encoding": transfer, "Content-Encoding": coding})
    assert decoded(block) == (body, True)


@pytest.mark.parametrize(
    "head",
    [b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\n\r\n", b"HTTP/2 200\r\n\r\n", b"HTTP/1.0 200 OK\nA: b\n\n", b""],
)
def test_status_lines(head):
    assert decoded(head + b.picture()).data == b.picture()


def test_a_cut_body_gives_its_start_and_is_marked():
    page = b.html(" ".join(map(str, range(3000))))
    for block in (
        b.http(gzip.compress(page)[:-500], headers={"Content-Encoding": "gzip"}),
        b.http(chunked(page)[:-525], headers={"Transfer-Encoding": "chunked"}),
        b.http(page[:-500], headers={"Content-Length": len(page)}),
    ):
        data, is_whole = decoded(block)
        assert (data[:10_000], is_whole) == (page[:10_000], False)


@pytest.mark.parametrize("coding", CODERS)
def test_a_body_that_expands_beyond_the_limit_is_refused(monkeypatch, coding):
    monkeypatch.setattr(limits, "DECODED_BODY_BYTES", 400_000)
    with pytest.raises(ItemError, match="decompression bomb"):
        decoded(b.http(CODERS[coding](bytes(1_000_000)), headers={"Content-Encoding": coding}))


def test_the_bytes_decide_what_a_record_is(tmp_path):
    result = crawl(
        tmp_path,
        b.response(f"{URL}/image-as-html", b.picture(1), "text/html"),
        b.response(f"{URL}/image-as-bytes", b.picture(2, format="PNG"), "application/octet-stream"),
        b.response(f"{URL}/page-as-text", b.html(""), "text/plain"),
        b.response(f"{URL}/page-as-image", b.html("Please sign in"), "image/jpeg"),
        b.response(f"{URL}/script", b"let a", "text/javascript"),
        b.record(URL, b"GET / HTTP/1.1\r\n\r\n", "request"),
    )
    assert result.addresses == [f"{URL}/image-as-bytes", f"{URL}/image-as-html"]
    assert result.pages == [f"{URL}/page-as-text"]
    assert result.skipped == [(f"{URL}/page-as-image", "not an image")]
    assert result.counts == {"used": 3, "not a page or image": 2, "skipped": 1}


def test_errors_trackers_and_ranges_are_listed(tmp_path):
    image = b.picture()
    result = crawl(
        tmp_path,
        b.response(f"{URL}/404", image, status=404),
        b.response(f"{URL}/part", image[:500], status=206, headers={"Content-Range": f"bytes 0-499/{len(image)}"}),
        b.response(f"{URL}/pixel", b.picture(size=(1, 1), format="GIF")),
        b.response(URL, image, status=206, headers={"Content-Range": f"bytes 0-{len(image) - 1}/{len(image)}"}),
    )
    assert (result.addresses, result.reasons) == ([URL], ["error response", "partial content", "too small"])
