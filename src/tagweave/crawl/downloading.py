"""Every request of a crawl is made here: at its host's rate, and after a check of the address itself."""

import asyncio
import math
import socket
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

import aiohttp
from yarl import URL

from tagweave.crawl.addresses import is_public, is_this_machine
from tagweave.crawl.job import PRIVATE_ADDRESS, Job
from tagweave.errors import ItemError
from tagweave.sources.formats import looks_like_html
from tagweave.sources.pictures import HEAD_BYTES, is_picture
from tagweave.sources.urls import host_of

MAX_DELAY = 300.0
_REQUESTS_AT_ONCE = 64
_RETRIES = 2
_TEMPORARY_STATUSES = (408, 429, *range(500, 600))
_BUSY_STATUSES = (429, 503)
_TIMEOUT = aiohttp.ClientTimeout(total=180, sock_connect=15, sock_read=30)
_WANTED_TYPES = ("image/", "text/html", "text/css", "application/xhtml")
_REFRAMED = (b"transfer-encoding", b"content-length")


class DownloadError(ItemError):
    """No whole response came."""


@dataclass
class _HostRate:
    usual_delay: float
    back_off: float = 0
    last_request: float = -math.inf
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def delay(self) -> float:
        return max(self.usual_delay, self.back_off)

    def adapt(self, answer: aiohttp.ClientResponse) -> None:
        """Slow down for a host that says it is busy, and come back to the usual rate by steps."""
        if answer.status in _BUSY_STATUSES:
            asked = answer.headers.get("Retry-After", "").strip()
            self.back_off = min(max(2 * self.delay, float(asked) if asked.isdecimal() else 1), MAX_DELAY)
            self.last_request = time.monotonic()  # The pause counts from the answer.
        else:
            self.back_off /= 2


class Downloader:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._public, self._any_address = _session(job, _public_socket), _session(job, None)
        self._rates: dict[str | None, _HostRate] = defaultdict(lambda: _HostRate(job.delay))
        self._room = asyncio.Semaphore(_REQUESTS_AT_ONCE)

    async def aclose(self) -> None:
        await self._public.close()
        await self._any_address.close()

    def slow_down(self, url: str, delay: float) -> None:
        rate = self._rates[host_of(url)]
        rate.usual_delay = max(rate.usual_delay, delay)

    async def get(self, url: str, cut_at: int | None = None) -> bytes:
        """The whole HTTP message, as the archive stores it. With `cut_at`, the start of a body of any type and size."""
        for _ in range(_RETRIES):
            with suppress(DownloadError):
                status, message = await self._get_in_turn(url, cut_at)
                if status not in _TEMPORARY_STATUSES:
                    return message
        _, message = await self._get_in_turn(url, cut_at)
        return message

    async def _get_in_turn(self, url: str, cut_at: int | None) -> tuple[int, bytes]:
        rate = self._rates[host_of(url)]
        session = self._any_address if url in self._job.allowed_hosts else self._public
        async with rate.turn:
            await asyncio.sleep(rate.last_request + rate.delay - time.monotonic())
            async with self._room:
                rate.last_request = time.monotonic()
                try:
                    async with session.get(URL(url, encoded=True), allow_redirects=False) as answer:
                        rate.adapt(answer)
                        body = await (_read(answer, cut_at) if cut_at else _body(answer, self._job.max_file_bytes))
                except Exception as error:  # Whatever a server does may cost only this URL.
                    raise _item_error(error) from None
        return answer.status, _message(answer, body)


def _session(job: Job, socket_factory: aiohttp.SocketFactoryType | None) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(
            resolver=aiohttp.ThreadedResolver(),
            socket_factory=socket_factory,
            keepalive_timeout=max(2 * job.delay, 2),  # Thousands of hosts must not each hold a socket.
        ),
        headers={"User-Agent": job.user_agent, "Accept-Encoding": "gzip"},
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
        timeout=_TIMEOUT,
        max_field_size=1 << 16,
    )


def _public_socket(address_info: aiohttp.AddrInfoType) -> socket.socket:
    """Called with the address about to be connected to, so no spelling or later DNS answer can get around it."""
    family, kind, protocol, _, (address, *_) = address_info
    if not is_public(address) or is_this_machine(socket.AddressFamily(family), address):
        raise PermissionError(PRIVATE_ADDRESS)  # An OSError, so that the host's next address is tried.
    return socket.socket(family, kind, protocol)


def _item_error(error: Exception) -> ItemError:
    if isinstance(error, ItemError):
        return error
    # The errors of several addresses are joined as text.
    if isinstance(error, aiohttp.ClientConnectorError) and PRIVATE_ADDRESS in str(error.os_error):
        return ItemError(PRIVATE_ADDRESS)
    return DownloadError("failed", str(error) or type(error).__name__)


async def _body(answer: aiohttp.ClientResponse, limit: int) -> bytes:
    head = await _read(answer, HEAD_BYTES)
    is_wanted = answer.content_type.startswith(_WANTED_TYPES) or is_picture(head) or looks_like_html(head)
    if answer.status == 200 and not is_wanted and "Content-Encoding" not in answer.headers:
        raise ItemError("not a page or image", answer.content_type)
    too_large = ItemError("larger than --max-file-size")
    if (answer.content_length or 0) > limit:
        raise too_large
    body = head + await _read(answer, limit + 1 - len(head))
    if len(body) > limit:
        raise too_large
    return body


async def _read(answer: aiohttp.ClientResponse, size: int) -> bytes:
    data = bytearray()
    while len(data) < size and (chunk := await answer.content.read(size - len(data))):
        data += chunk
    return bytes(data)


def _message(answer: aiohttp.ClientResponse, body: bytes) -> bytes:
    headers = [(name, value) for name, value in answer.raw_headers if name.lower() not in _REFRAMED]
    lines = [f"HTTP/1.1 {answer.status} {answer.reason or ''}".encode(errors="replace")]
    lines += [b"%b: %b" % header for header in (*headers, (b"Content-Length", b"%d" % len(body)))]
    return b"\r\n".join([*lines, b"", body])
