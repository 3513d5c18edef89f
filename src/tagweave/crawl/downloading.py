"""Scrapy's download handler. Every connection of a crawl is made here, after a check of the address itself."""

import socket
from typing import Any

import aiohttp
from scrapy import Request
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import Crawler
from scrapy.exceptions import DownloadFailedError
from scrapy.http import Response
from yarl import URL

from tagweave.crawl.addresses import is_public, is_this_machine
from tagweave.crawl.job import PRIVATE_ADDRESS, Job
from tagweave.errors import ItemError
from tagweave.sources.formats import looks_like_html
from tagweave.sources.pictures import HEAD_BYTES, is_picture

_TIMEOUT = aiohttp.ClientTimeout(total=180, sock_connect=15, sock_read=30)
_WANTED_TYPES = ("image/", "text/html", "text/css", "application/xhtml")
_REFRAMED = (b"transfer-encoding", b"content-length")


def job_of(crawler: Crawler) -> Job:
    job: Job = crawler.spider.job  # type: ignore[union-attr]
    return job


def request_for(url: str, meta: dict[str, Any], **options: Any) -> Request:
    return Request(url, meta={"verbatim_url": True, **meta}, dont_filter=True, **options)


class _PrivateAddressError(PermissionError):
    """An OSError, so that a host's next address is tried."""


def _public_socket(address_info: aiohttp.AddrInfoType) -> socket.socket:
    """Called with the address about to be connected to, so no spelling or later DNS answer can get around it."""
    family, kind, protocol, _, (address, *_) = address_info
    if not is_public(address) or is_this_machine(socket.AddressFamily(family), address):
        raise _PrivateAddressError(PRIVATE_ADDRESS)
    return socket.socket(family, kind, protocol)


class Downloader(BaseDownloadHandler):
    """Its responses carry the whole HTTP message as their body, as the archive stores it."""

    lazy = True

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._job = job_of(crawler)
        self._sessions = {
            is_named: aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    resolver=aiohttp.ThreadedResolver(),
                    socket_factory=None if is_named else _public_socket,
                    keepalive_timeout=max(2 * self._job.delay, 2),  # Thousands of hosts must not each hold a socket.
                ),
                headers={"User-Agent": self._job.user_agent, "Accept-Encoding": "gzip"},
                cookie_jar=aiohttp.DummyCookieJar(),
                auto_decompress=False,
                timeout=_TIMEOUT,
                max_field_size=1 << 16,
            )
            for is_named in (False, True)
        }

    async def download_request(self, request: Request) -> Response:
        session = self._sessions[self._job.guard.is_named(request.url)]
        try:
            async with session.get(URL(request.url, encoded=True), allow_redirects=False) as answer:
                body = await (
                    self._start(answer, request.meta["head"]) if "head" in request.meta else self._body(answer)
                )
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            if PRIVATE_ADDRESS in str(getattr(error, "os_error", "")):  # Several addresses' errors are joined as text.
                raise ItemError(PRIVATE_ADDRESS) from None
            raise DownloadFailedError(str(error) or type(error).__name__) from None
        headers = [(name, value) for name, value in answer.raw_headers if name.lower() not in _REFRAMED]
        lines = [f"HTTP/1.1 {answer.status} {answer.reason or ''}".encode(errors="replace")]
        lines += [b"%b: %b" % header for header in (*headers, (b"Content-Length", b"%d" % len(body)))]
        return Response(request.url, answer.status, headers, b"\r\n".join([*lines, b"", body]))

    async def _body(self, answer: aiohttp.ClientResponse) -> bytes:
        limit = self._job.max_file_bytes
        head = await self._start(answer, HEAD_BYTES)
        is_wanted = answer.content_type.startswith(_WANTED_TYPES) or is_picture(head) or looks_like_html(head)
        if answer.status == 200 and not is_wanted and "Content-Encoding" not in answer.headers:
            raise ItemError("not a page or image", answer.content_type)
        too_large = ItemError("larger than --max-file-size")
        if (answer.content_length or 0) > limit:
            raise too_large
        body = head + await self._start(answer, limit + 1 - len(head))
        if len(body) > limit:
            raise too_large
        return body

    @staticmethod
    async def _start(answer: aiohttp.ClientResponse, size: int) -> bytes:
        data = bytearray()
        while len(data) < size and (chunk := await answer.content.read(size - len(data))):
            data += chunk
        return bytes(data)

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()
