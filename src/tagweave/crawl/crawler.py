"""The crawl itself: what to fetch next, and what to keep."""

import asyncio
from collections import deque
from collections.abc import Iterable
from contextlib import aclosing
from typing import NamedTuple

from tagweave.crawl.addresses import web_url
from tagweave.crawl.archive import Archive
from tagweave.crawl.downloading import Downloader
from tagweave.crawl.job import Job
from tagweave.crawl.messages import parse_message, redirect_target
from tagweave.crawl.robots import Robots
from tagweave.errors import ItemError
from tagweave.progress import Advance
from tagweave.sources.archives import http
from tagweave.sources.formats import looks_like_html
from tagweave.sources.pages.attributes import css_urls
from tagweave.sources.pages.parsing import parse_page
from tagweave.sources.pictures import is_picture
from tagweave.sources.urls import Resolver

MAX_HOPS = 10  # Redirects and imports of style sheets in a row.
MAX_WAITING_PAGES = 1_000_000
_OPEN_FILES = 1000
_OPEN_PAGES = 4
_GONE_STATUSES = (404, 410)  # Stored, so that a resumed crawl does not ask again.


class _Visit(NamedTuple):
    url: str
    is_page: bool  # Otherwise an image or a style sheet, which may be on any host.
    depth: int = 0
    hops: int = 0


async def crawl(job: Job, archive: Archive, advance: Advance) -> None:
    async with aclosing(Downloader(job)) as downloader:
        try:
            await _Crawler(job, archive, downloader, advance).run()
        except ExceptionGroup as errors:  # Such as a full disk.
            raise errors.exceptions[0] from None


class _Crawler:
    def __init__(self, job: Job, archive: Archive, downloader: Downloader, advance: Advance) -> None:
        self.job, self.archive, self._downloader, self._advance = job, archive, downloader, advance
        self._robots = Robots(downloader)
        self._tasks = asyncio.TaskGroup()
        self._seen: set[str] = set()
        self._waiting: dict[bool, deque[_Visit]] = {True: deque(), False: deque()}  # Both by `is_page`.
        self._open = {True: 0, False: 0}
        self._files = 0

    async def run(self) -> None:
        for text in self.job.urls:
            if url := web_url(text):
                self._plan(_Visit(url, is_page=self.job.site is not None))
            else:
                self.job.summary.skip("not a plain http or https URL", text)
        async with self._tasks:
            self._start_visits()
        for visit in self._waiting[True]:
            self.job.summary.skip("beyond --max-pages", visit.url)

    def _plan(self, visit: _Visit) -> None:
        job, waiting = self.job, self._waiting[visit.is_page]
        if visit.url in self._seen or (visit.is_page and len(waiting) >= MAX_WAITING_PAGES):
            return
        if job.site and visit.is_page and visit.url not in job.site:
            if visit.hops:
                job.summary.skip("redirect to another site", visit.url)
        elif visit.depth > job.max_depth and visit.is_page:
            job.summary.skip("links beyond --max-depth", visit.url)
        elif visit.hops > MAX_HOPS:
            job.summary.skip("too many redirects", visit.url)
        elif job.site and not visit.is_page and self._files >= job.max_files:
            job.summary.skip("too many images for --max-pages", visit.url)
        else:
            self._seen.add(visit.url)
            self._files += not visit.is_page
            waiting.appendleft(visit) if visit.hops else waiting.append(visit)

    def _start_visits(self) -> None:
        """A link may turn out to be no page, so pages are let out only as the limit is known to leave room."""
        pages_left = self.job.max_pages - self.job.summary.pages
        for is_page, room in ((False, _OPEN_FILES), (True, min(_OPEN_PAGES, pages_left))):
            while self._waiting[is_page] and self._open[is_page] < room:
                self._open[is_page] += 1
                self._tasks.create_task(self._visit(self._waiting[is_page].popleft()))

    async def _visit(self, visit: _Visit) -> None:
        try:
            if stored := self.archive.stored(visit.url):  # A resumed crawl retraces its steps offline.
                self._take(visit, stored, is_stored=True)
            else:
                await self._robots.check(visit.url)
                self._take(visit, await self._downloader.get(visit.url), is_stored=False)
        except ItemError as error:
            self.job.summary.skip(error.reason, visit.url, error.detail)
        self._open[visit.is_page] -= 1
        self._advance(1)
        self._start_visits()

    def _take(self, visit: _Visit, data: bytes, is_stored: bool) -> None:
        message, site, summary = parse_message(data), self.job.site, self.job.summary
        if target := redirect_target(visit.url, message):
            self._plan(visit._replace(url=target, hops=visit.hops + 1))
        elif message.status in _GONE_STATUSES:
            summary.skip(f"HTTP {message.status}", visit.url)
        elif message.status != 200:
            raise ItemError(f"HTTP {message.status}")
        elif is_picture(body := http.decode_body(message).data):
            summary.images += 1
        elif site and message.content_type.startswith(b"text/css"):
            references = (reference for reference, _ in css_urls(body.decode(errors="replace")))
            self._plan_all(Resolver(visit.url), references, visit._replace(is_page=False, hops=visit.hops + 1))
        elif not (site and visit.url in site and (b"html" in message.content_type or looks_like_html(body))):
            raise ItemError("not a page or image" if visit.is_page else "not an image")
        elif visit.is_page:
            self._read_page(visit, body, message.content_type)
            summary.pages += 1
        else:  # A wiki's link to File:a.jpg leads to a page, which must wait its turn.
            self._seen.remove(visit.url)
            self._plan(_Visit(visit.url, True, visit.depth + 1))
            return
        if is_stored:
            summary.reused += 1
        else:
            self.archive.store(visit.url, data)

    def _read_page(self, visit: _Visit, body: bytes, content_type: bytes) -> None:
        page = parse_page(body, content_type)
        resolver = Resolver(visit.url, page.base, page.encoding)
        shown = [reference for image in page.images for reference in image.references]
        self._plan_all(resolver, [*page.style_sheets, *shown], _Visit("", False, visit.depth))
        self._plan_all(resolver, page.links, _Visit("", True, visit.depth + 1))

    def _plan_all(self, resolver: Resolver, references: Iterable[str], like: _Visit) -> None:
        for reference in references:
            if (key := resolver.key(reference)) and key not in self._seen and (url := web_url(key)):
                self._plan(like._replace(url=url))
