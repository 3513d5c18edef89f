"""Small pictures, pages and archives for tests, written without the product's own code."""

import base64
import gzip
import hashlib
import io
import os
import random
import shutil
import subprocess
import tarfile
import uuid
import zipfile
from pathlib import Path

import pytest
from PIL import Image

DATE = "2024-05-01T12:00:00Z"


def picture(seed=0, size=(64, 48), format="JPEG"):
    """Coloured blocks; a different picture for each seed."""
    image = Image.frombytes("RGB", (4, 4), random.Random(seed).randbytes(48)).resize(size, Image.Resampling.NEAREST)
    buffer = io.BytesIO()
    image.save(buffer, format)
    return buffer.getvalue()


def html(body, title="Notes", head=""):
    return f"<!doctype html><html><head>{head}<title>{title}</title></head><body>{body}</body></html>".encode()


def digest(payload):
    return "sha1:" + base64.b32encode(hashlib.sha1(payload).digest()).decode()


def record(url, block, kind="response", date=DATE, fields=None):
    """One WARC record. A field set to None is left out."""
    fields = {
        "WARC-Type": kind,
        "WARC-Record-ID": f"<{uuid.uuid5(uuid.NAMESPACE_URL, f'{kind} {url!a} {date}').urn}>",
        "WARC-Date": date,
        "WARC-Target-URI": url,
        "Content-Type": "application/http; msgtype=response",
        "Content-Length": len(block),
    } | (fields or {})
    return _header("WARC/1.1", fields) + block + b"\r\n\r\n"


def http(body, content_type=None, status=200, headers=None):
    content_type = content_type or ("text/html" if body.startswith(b"<") else "image/jpeg")
    return _header(f"HTTP/1.1 {status} Status", {"Content-Type": content_type} | (headers or {})) + body


def response(url, body, content_type=None, status=200, headers=None, date=DATE, fields=None):
    """A response record: HTML if the body starts with `<`, else JPEG, unless a type is given."""
    fields = {"WARC-Payload-Digest": digest(body)} | (fields or {})
    return record(url, http(body, content_type, status, headers), date=date, fields=fields)


def redirect(url, location, date=DATE):
    return response(url, b"", "text/html", 301, {"Location": location}, date)


def revisit(url, fields=None, content_type="image/jpeg", date=DATE):
    return record(url, http(b"", content_type), "revisit", date, fields)


def gzip_each(records):
    return b"".join(gzip.compress(record, 1, mtime=0) for record in records)


def write_warc(path, records):
    """Gzipped record by record if the name ends in .gz."""
    return write(path, gzip_each(records) if str(path).endswith(".gz") else b"".join(records))


def arc_records(captures):
    """An ARC file's records, from pairs of URL and HTTP response."""
    description = b"1 0 test\nURL IP-address Archive-date Content-type Archive-length\n"
    return [
        f"{url} 192.0.2.1 20040501120000 text/plain {len(block)}\n".encode() + block + b"\n"
        for url, block in [("filedesc://test.arc", description), *captures]
    ]


def tar_bytes(members, format=tarfile.PAX_FORMAT):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=format) as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def write(path, data):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def write_tree(folder, files):
    for name, data in files.items():
        write(Path(folder, name), data)
    return Path(folder)


def _header(first_line, fields):
    lines = [first_line, *(f"{name}: {value}" for name, value in fields.items() if value is not None), "", ""]
    return "\r\n".join(lines).encode("utf-8", "surrogateescape")


def tool(name, *arguments):
    """Runs a format's own program."""
    if shutil.which(name) is None:
        assert not os.environ.get("CI"), f"CI must install {name}"
        pytest.skip(f"needs {name}")
    subprocess.run([name, *map(str, arguments)], check=True, capture_output=True)


def zip_bytes(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()
