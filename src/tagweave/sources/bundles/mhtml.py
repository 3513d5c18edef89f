"""MHTML: a page that a browser saved with its pictures, as a MIME message."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC
from email import message_from_bytes
from email.message import Message
from email.utils import parsedate_to_datetime
from functools import partial
from typing import BinaryIO, NamedTuple

from tagweave.errors import ItemError
from tagweave.sources import limits
from tagweave.sources.collecting import Capture, Collector
from tagweave.sources.pictures import is_picture
from tagweave.sources.pieces import SourceEntry
from tagweave.sources.printable import printable_name
from tagweave.sources.storage.locations import Container
from tagweave.sources.suffixes import HTML_TYPES
from tagweave.sources.urls import Resolver, canonical, host_of, resolve

_CONTENT_ID = re.compile(rb"""(?<=["'(=])cid:""", re.IGNORECASE)


class Resource(NamedTuple):
    location: str
    content_id: str
    content_type: bytes
    data: bytes


def read_message(file: BinaryIO) -> tuple[str | None, list[Resource], bool]:
    """When it was saved, its parts, and whether it is whole."""
    file.seek(0)
    if len(data := file.read(limits.RECORD_BYTES + 1)) > limits.RECORD_BYTES:
        raise ItemError("file too large", limits.over(limits.RECORD_BYTES))
    if data.count(b"\n--") > limits.PAGE_IMAGES:
        raise ItemError("page too complex", f"over the limit of {limits.PAGE_IMAGES:,} parts")
    try:
        message = message_from_bytes(data)
        parts = [_resource(part) for part in message.walk() if not part.is_multipart()]
    except (RecursionError, ValueError, LookupError) as error:
        raise ItemError("damaged archive", "it is no well-formed MIME message") from error
    saved = None
    with suppress(ValueError, OverflowError):
        saved = f"{parsedate_to_datetime(_header(message, 'Date')).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    return saved, parts, not message.defects


def scan_mhtml(collector: Collector, file: BinaryIO, entry: SourceEntry) -> Iterator[None]:
    """Yields after each part. One that has no URL gets an address below the file's."""
    saved, parts, is_whole = read_message(file)
    # References to `cid:` become URLs that only this file has.
    own = f"https://cid.invalid/{hashlib.sha256(ascii(entry.address).encode()).hexdigest()[:16]}/"
    base = (parts and resolve(own, parts[0].location or ".")) or own
    for number, part in enumerate(parts):
        key = (part.location and resolve(base, part.location)) or canonical(own + (part.content_id or str(number)))
        key = canonical(own + key[4:]) if key.startswith("cid:") else key
        address = f"{entry.address}/{key.removeprefix(own)}" if key.startswith(own) else key
        capture, place = Capture(key, address, saved, entry.address), (Container("mhtml", entry.path), (number, 0))
        if part.content_id:
            collector.rows["redirects"].append((canonical(own + part.content_id), key, saved))
        resolver, text = partial(Resolver, key), _CONTENT_ID.sub(own.encode(), part.data)
        try:
            if part.content_type.startswith(HTML_TYPES):
                host = None if key.startswith(own) else host_of(key)
                collector.page(capture, text, part.content_type, host, place, resolver)
            elif is_picture(part.data):
                collector.image(capture, part.data, place, is_whole=is_whole or number < len(parts) - 1)
            elif part.content_type.startswith(b"text/css"):
                collector.style_sheet(capture, text, part.content_type, resolver)
            else:
                collector.other()
        except ItemError as error:
            collector.rows["unused"].append(capture)
            collector.skip(address, error)
        yield
    if not is_whole:
        raise ItemError("truncated archive", "it ends before its last part does")


def _resource(part: Message) -> Resource:
    data, location = part.get_payload(decode=True), "".join(_header(part, "Content-Location").splitlines())
    content_type, content_id = _header(part, "Content-Type").lower().encode(), _header(part, "Content-ID").strip("<>")
    return Resource(location, content_id, content_type, data if isinstance(data, bytes) else b"")


def _header(part: Message, name: str) -> str:
    return printable_name(str(part.get(name, ""))).strip()
