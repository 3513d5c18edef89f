"""An HTTP message as the crawler stores it, read with the same code that reads archives."""

from tagweave.crawl.addresses import web_url
from tagweave.sources.archives.http import Response
from tagweave.sources.archives.records import parse_fields
from tagweave.sources.urls import resolve

_REDIRECTS = (301, 302, 303, 307, 308)


def parse_message(message: bytes) -> Response:
    head, _, body = message.partition(b"\r\n\r\n")
    return Response(int(head.split(maxsplit=2)[1]), parse_fields(head), body)


def redirect_target(url: str, message: Response) -> str | None:
    location = message.headers.get(b"location", b"").strip().decode(errors="replace")
    target = resolve(url, location) if location and message.status in _REDIRECTS else None
    return web_url(target) if target else None
