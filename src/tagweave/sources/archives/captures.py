"""Decides what each record of a web archive is: a page, an image, a redirect, a revisit, or of no use."""

import base64
import re
from functools import partial

from tagweave.errors import ItemError
from tagweave.sources import limits
from tagweave.sources.archives.http import Response, decode_body, parse_response
from tagweave.sources.archives.records import Fields, Record, url_field
from tagweave.sources.collecting import Capture, Collector
from tagweave.sources.formats import looks_like_html
from tagweave.sources.pictures import is_picture
from tagweave.sources.pieces import PASSED_OVER
from tagweave.sources.printable import header_text
from tagweave.sources.rows import OTHER, USED
from tagweave.sources.storage.locations import Container
from tagweave.sources.suffixes import HTML_TYPES
from tagweave.sources.urls import Resolver, canonical, host_of, resolve
from tagweave.sources.videos.clips import container_of
from tagweave.sources.videos.collecting import collect_video

_CRAWLERS_OWN = "urn:", "screenshot:", "thumbnail:"
_VAGUE_TYPE = re.compile(
    rb"\Z|;|\*|text/plain|(application|binary)/(octet-stream|http|unknown)|unk|no-type|(text|application)/xml"
)
_NAME_OF_NO_IMAGE = re.compile(r"\.(css|js|json|txt|xml|pdf|[ot]tf|eot|woff2?|mp[34]|zip)(\?|\Z)")
_EMPTY_DIGEST = "sha1:3I42H3S6NNFQ2MSVX7XZKYAYSCX5QBYJ"
_HEX_DIGEST = re.compile(r"[0-9A-F]{40}|[0-9A-F]{64}")


def collect_record(
    collector: Collector,
    record: Record,
    container: Container,
    archive: str,
    offset: int | None,
    length: int | None,
    is_posted: bool = False,
) -> None:
    fields = record.fields
    kind = fields.get(b"warc-type", b"").strip().lower()
    if kind not in (b"response", b"resource", b"revisit"):
        return collector.other()
    url = record.url
    if url.startswith("dns:"):
        return collector.other()
    date, record_id = _text(fields, b"warc-date"), _text(fields, b"warc-record-id")
    record_id = record_id and record_id.strip("<>")
    capture = Capture(canonical(url), url, date, archive, offset, _digest(fields), record_id, length)
    try:
        if not url:
            raise ItemError("damaged record", f"the record at byte {offset or record.position[1]:,} has no URL")
        if url.startswith(_CRAWLERS_OWN):
            if not is_picture(record.block):
                return collector.other()
            raise ItemError(PASSED_OVER, "the crawler's screenshot")
        response = parse_response(record)
        if is_posted and not response.content_type.startswith((b"image/", b"video/")):
            if not response.content_type.startswith(HTML_TYPES):
                return collector.other()
            raise ItemError(PASSED_OVER, "the answer to a form")
        if 300 <= response.status < 400 and response.status != 304:
            _redirect(collector, capture, response)
        elif response.status >= 400:
            raise ItemError("error response", f"HTTP {response.status}")
        elif kind == b"revisit" or response.status == 304:
            _revisit(collector, capture, fields, response)
        else:
            _content(collector, capture, record, response, container)
    except ItemError as error:
        collector.skip(url or archive, error)


def is_post_for(request: Record | None, answer: Record) -> bool:
    """Whether a record next to the `answer` is its request, and sent a form. Either may name the other, or neither."""
    if request is None or not request.block.startswith(b"POST ") or request.url != answer.url:
        return False
    names = [
        [url_field(r.fields, name) for name in (b"warc-record-id", b"warc-concurrent-to")] for r in (request, answer)
    ]
    (own, linked), (answers, linked_back) = names
    if linked or linked_back:
        return linked == answers or linked_back == own
    return request.fields.get(b"warc-date") == answer.fields.get(b"warc-date")


def _redirect(collector: Collector, capture: Capture, response: Response) -> None:
    location = header_text(response.headers.get(b"location", b"").strip())
    if not location or not (target := resolve(capture.key, location)):
        raise ItemError("error response", f"HTTP {response.status} without a valid Location")
    collector.rows["redirects"].append((capture.key, target, capture.captured))
    collector.outcomes[USED] += 1


def _revisit(collector: Collector, capture: Capture, fields: Fields, response: Response) -> None:
    """It counts as used unless its type says otherwise. The join lists it if it then finds no original."""
    original = url_field(fields, b"warc-refers-to-target-uri")
    names = (_text(fields, b"warc-refers-to-date"), url_field(fields, b"warc-refers-to") or None)
    content_type = response.content_type
    may_be_image = _VAGUE_TYPE.match(content_type) is not None and not _NAME_OF_NO_IMAGE.search(capture.key)
    is_counted = may_be_image or content_type.startswith((b"image/", *HTML_TYPES))
    original_key = canonical(original) if original else capture.key
    collector.rows["revisits"].append((*capture, host_of(capture.key), original_key, *names, is_counted))
    collector.outcomes[USED if is_counted else OTHER] += 1


def _content(collector: Collector, capture: Capture, record: Record, response: Response, container: Container) -> None:
    content_type, place = response.content_type, (container, record.position)
    says_image, says_page = content_type.startswith(b"image/"), content_type.startswith(HTML_TYPES)
    if problem := _incompleteness(record, response):
        if says_image or says_page or is_picture(response.stored) or container_of(response.stored):
            raise problem
        return collector.other()
    data, is_whole = decode_body(response)
    make_resolver = partial(Resolver, capture.key)
    try:
        if is_picture(data) and not (says_page and b"<html" in data[:4096].lower()):
            return collector.image(capture, data, place, is_whole=is_whole and b"warc-truncated" not in record.fields)
        if container_of(data):
            return collect_video(collector, capture, data, place, host_of(capture.key))
        if data and (says_page or (_VAGUE_TYPE.match(content_type) and looks_like_html(data))):
            return collector.page(capture, data, content_type, host_of(capture.key), place, make_resolver)
    except ItemError:
        collector.rows["unused"].append(capture)
        raise
    if says_image:
        raise ItemError("not an image", "its type says image, but its bytes do not" if data else "its body is empty")
    collector.rows["unused"].append(capture)
    if content_type.startswith(b"text/css") or capture.key.endswith(".css"):
        return collector.style_sheet(capture, data, content_type, make_resolver)
    collector.other()


def _incompleteness(record: Record, response: Response) -> ItemError | None:
    if record.length > limits.RECORD_BYTES:
        return ItemError("record too large", f"{record.length:,} bytes, {limits.over(limits.RECORD_BYTES)}")
    if response.is_partial:
        return ItemError("partial content", "HTTP 206 holds only a range of the file")
    if b"warc-segment-number" in record.fields:
        return ItemError("partial content", "the record is split into segments")
    return None


def _text(fields: Fields, name: bytes) -> str | None:
    return header_text(fields.get(name, b"").strip()) or None


def _digest(fields: Fields) -> str | None:
    """In base 32, though some crawlers write hexadecimal. The digest of no bytes identifies nothing."""
    if not (text := _text(fields, b"warc-payload-digest")):
        return None
    algorithm, _, value = text.upper().rpartition(":")
    if len(value) != 32 and _HEX_DIGEST.fullmatch(value):
        value = base64.b32encode(bytes.fromhex(value)).decode()
    digest = f"{algorithm.lower().replace('-', '') or 'sha1'}:{value.rstrip('=')}"
    return None if digest == _EMPTY_DIGEST else digest
