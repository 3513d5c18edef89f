"""MHTML, zip files, and the files that hold a picture's words. The first byte says which the rest is."""

import base64
import zipfile

import builders as b
from fuzz.target_shards import check_source

WORDS = [
    b"Content-Location: ",
    b"Content-ID: ",
    b"multipart/related; boundary=",
    b"\r\n--b",
    b"cid:",
    b"PK\1\2",
    b"../",
]
_IMAGE = b.picture(size=(4, 4), format="PNG")
_MESSAGE = (
    b"Date: Wed, 1 May 2024 12:00:00 -0000\r\nContent-Type: multipart/related;\r\n\tboundary=b\r\n\r\n--b\r\n"
    b"Content-Type: text/html\r\nContent-Location: https://a.example/\r\n"
    b"Content-Transfer-Encoding: quoted-printable\r\n\r\n"
    b"<img src=3D'cid:a'><img src=b>\r\n--b\r\nContent-Type: text/css\r\n\r\np{background:url(b)}\r\n--b\r\n"
    b"Content-ID: <a>\r\nContent-Location: b\r\nContent-Transfer-Encoding: base64\r\n\r\n%s\r\n--b--\r\n"
) % base64.b64encode(_IMAGE)
_XMP = (
    b'<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:dc="http://purl.org/dc/elements/1.1/">'
    b"<r:Description><dc:title>a</dc:title></r:Description></r:RDF>"
)
_SEEDS = [
    ("a.mhtml", _MESSAGE),
    ("a.zip", b.zip_bytes({"x/a.png": _IMAGE, "x/a.txt": b"a", "é.html": b"<img src=x/a.png>"}, zipfile.ZIP_STORED)),
    ("b.zip", b.zip_bytes({"a.png": _IMAGE})),
    ("a.txt", b"a heron"),
    ("a.png.json", b'{"description": "a", "caption": ["b"]}'),
    ("a.xmp", _XMP),
    ("metadata.csv", b"file_name,text\na.png,a heron"),
    ("metadata.jsonl", b'{"file_name": "a.png", "text": "a heron"}'),
]


def seeds():
    return [bytes([number]) + data for number, (_, data) in enumerate(_SEEDS)]


def check(data):
    check_source({"a.png": _IMAGE, _SEEDS[data[0] % len(_SEEDS) if data else 0][0]: data[1:]}, ".")
