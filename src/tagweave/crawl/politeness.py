"""robots.txt as RFC 9309 asks, and each host's rate.

Scrapy's own middleware takes a robots.txt that fails for permission, and ignores Crawl-delay and Retry-After.
"""

import asyncio
from typing import Self

from protego import Protego
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import DownloadFailedError
from scrapy.http import Response
from scrapy.utils.httpobj import urlparse_cached

from tagweave.crawl.downloading import job_of, request_for
from tagweave.crawl.messages import parse_message, redirect_target
from tagweave.errors import ItemError
from tagweave.sources.archives.http import decode_body

ROBOT_NAME = "tagweave"
MAX_DELAY = 300.0
_ROBOTS_BYTES = 512 * 1024
_ROBOTS_REDIRECTS = 5
_NO_RULES = Protego.parse("")


class Politeness:
    """A downloader middleware."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._rules: dict[str, asyncio.Task[Protego | ItemError]] = {}

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_request(self, request: Request) -> None:
        if request.meta.get("is_robots"):
            return
        parts = urlparse_cached(request)
        origin = f"{parts.scheme}://{parts.netloc}"
        if origin not in self._rules:
            self._rules[origin] = asyncio.create_task(self._fetch_rules(origin, parts.hostname or ""))
        rules = await asyncio.shield(self._rules[origin])
        if isinstance(rules, ItemError):
            raise ItemError(rules.reason, rules.detail)
        if not rules.can_fetch(request.url, ROBOT_NAME):
            raise ItemError("forbidden by robots.txt")

    def process_response(self, request: Request, response: Response) -> Response:
        """Slow down for a host that says it is busy, and come back to the usual rate by steps."""
        host = urlparse_cached(request).hostname or ""
        if slot := self._crawler.engine.downloader.slots.get(host):
            wanted = slot.delay / 2
            if response.status in (429, 503):
                asked = (response.headers.get(b"Retry-After") or b"").strip()[:9]
                wanted = min(max(2 * slot.delay, float(asked) if asked.isdigit() else 1), MAX_DELAY)
            slot.delay = max(wanted, self._usual_delay(host))
        return response

    def _usual_delay(self, host: str) -> float:
        settings = self._crawler.engine.downloader.per_slot_settings.get(host, {})
        return float(settings.get("delay", job_of(self._crawler).delay))

    async def _fetch_rules(self, origin: str, host: str) -> Protego | ItemError:
        try:
            text = await self._robots_text(f"{origin}/robots.txt")
        except ItemError as error:
            return error
        except DownloadFailedError as error:
            return ItemError("host unreachable", str(error))
        rules = Protego.parse(text) if text else _NO_RULES
        delay = rules.crawl_delay(ROBOT_NAME) or 0
        if delay > MAX_DELAY:
            return ItemError("forbidden by robots.txt", f"its Crawl-delay is over {MAX_DELAY:g} seconds")
        if delay > self._usual_delay(host):
            downloader = self._crawler.engine.downloader
            downloader.per_slot_settings[host] = {"delay": delay}
            if host in downloader.slots:
                downloader.slots[host].delay = delay
        return rules

    async def _robots_text(self, url: str) -> str:
        for _ in range(_ROBOTS_REDIRECTS + 1):
            request = request_for(url, {"is_robots": True, "head": _ROBOTS_BYTES})
            message = parse_message((await self._crawler.engine.download_async(request)).body)
            if 200 <= message.status < 300:
                return decode_body(message).data[:_ROBOTS_BYTES].decode("utf-8-sig", errors="replace")
            if message.status >= 500 or message.status == 429:
                raise ItemError("robots.txt unavailable", f"HTTP {message.status}")
            if (target := redirect_target(url, message)) is None:
                break
            url = target
        return ""
