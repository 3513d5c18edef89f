"""robots.txt, as RFC 9309 asks."""

import asyncio
import re
from collections import defaultdict

from ada_url import URL
from protego import Protego

from tagweave.crawl.downloading import MAX_DELAY, Downloader, DownloadError
from tagweave.crawl.messages import parse_message, redirect_target
from tagweave.errors import ItemError
from tagweave.sources.archives.http import decode_body

_PRODUCT_TOKEN = "tagweave"
_MAX_BYTES = 512 * 1024
_MAX_REDIRECTS = 5
_USER_AGENT_LINE = re.compile(r"\s*user[-\s]*agent[\s:]+\**([\w-]+)", re.IGNORECASE)


class Robots:
    def __init__(self, downloader: Downloader) -> None:
        self._downloader = downloader
        self._rules: dict[str, Protego | ItemError] = {}  # Both by origin.
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def check(self, url: str) -> None:
        """Raises ItemError unless `url` may be fetched."""
        origin = URL(url).origin
        async with self._locks[origin]:
            if origin not in self._rules:
                self._rules[origin] = await self._fetch_rules(f"{origin}/robots.txt")
        rules = self._rules[origin]
        if isinstance(rules, ItemError):
            raise ItemError(rules.reason, rules.detail)
        if not rules.can_fetch(url, _PRODUCT_TOKEN):
            raise ItemError("forbidden by robots.txt")

    async def _fetch_rules(self, url: str) -> Protego | ItemError:
        try:
            text = await self._fetch_text(url)
        except DownloadError as error:
            return ItemError("host unreachable", error.detail)
        except ItemError as error:
            return ItemError(error.reason, error.detail)  # A copy, as its traceback would hold on to the response.
        rules = Protego.parse("\n".join(map(_with_whole_token, text.splitlines())))
        delay = rules.crawl_delay(_PRODUCT_TOKEN) or 0
        if delay > MAX_DELAY:
            return ItemError("forbidden by robots.txt", f"its Crawl-delay is over {MAX_DELAY:g} seconds")
        self._downloader.slow_down(url, delay)
        return rules

    async def _fetch_text(self, url: str) -> str:
        for _ in range(_MAX_REDIRECTS + 1):
            message = parse_message(await self._downloader.get(url, cut_at=_MAX_BYTES))
            if 200 <= message.status < 300:
                return decode_body(message).data[:_MAX_BYTES].decode("utf-8-sig", errors="replace")
            if message.status >= 500 or message.status == 429:
                raise ItemError("robots.txt unavailable", f"HTTP {message.status}")
            if (target := redirect_target(url, message)) is None:
                break
            url = target
        return ""


def _with_whole_token(line: str) -> str:
    """Protego would take the group of `tag` for ours, so every other crawler is given one name that it cannot."""
    if named := _USER_AGENT_LINE.match(line):
        return f"User-agent: {_PRODUCT_TOKEN if named[1].lower() == _PRODUCT_TOKEN else 'other'}"
    return line
