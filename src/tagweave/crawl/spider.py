"""The crawl itself: what to fetch next, and what to keep."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any, NamedTuple, Self

from scrapy import Request, Spider, signals
from scrapy.crawler import AsyncCrawlerRunner, Crawler
from scrapy.exceptions import CloseSpider, DownloadFailedError
from scrapy.http import Response
from twisted.python.failure import Failure

from tagweave.crawl.addresses import web_url
from tagweave.crawl.archive import Archive
from tagweave.crawl.downloading import Downloader, request_for
from tagweave.crawl.job import Job
from tagweave.crawl.messages import parse_message, redirect_target
from tagweave.crawl.politeness import Politeness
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
_TEMPORARY_STATUSES = [408, 429, *range(500, 600)]


class _Visit(NamedTuple):
    url: str
    is_page: bool  # Otherwise an image or a style sheet, which may be on any host.
    depth: int = 0
    hops: int = 0


class _Replay:
    """A downloader middleware that answers from the archive, so that a resumed crawl retraces its steps offline."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_request(self, request: Request) -> Response | None:
        spider = self._crawler.spider
        assert isinstance(spider, _Spider)
        stored = None if request.meta.get("is_robots") else spider.archive.stored(request.url)
        return Response(request.url, body=stored, flags=["stored"]) if stored else None


class _Spider(Spider):
    name = "tagweave"

    def __init__(self, job: Job, archive: Archive, advance: Advance, failures: list[BaseException]) -> None:
        super().__init__()
        self.job, self.archive, self._advance, self._failures = job, archive, advance, failures
        self._seen: set[str] = set()
        self._waiting: dict[bool, deque[_Visit]] = {True: deque(), False: deque()}  # Both by `is_page`.
        self._open = {True: 0, False: 0}
        self._files = 0

    async def start(self) -> AsyncIterator[Request]:
        for text in self.job.urls:
            if url := web_url(text):
                self._plan(_Visit(url, is_page=self.job.site is not None))
            else:
                self.job.summary.skip("not a plain http or https URL", text)
        for request in self._due():
            yield request

    def closed(self, reason: str) -> None:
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

    def _due(self) -> Iterator[Request]:
        """A link may turn out to be no page, so pages are let out only as the limit is known to leave room."""
        pages_left = self.job.max_pages - self.job.summary.pages
        for is_page, room in ((False, _OPEN_FILES), (True, min(_OPEN_PAGES, pages_left))):
            while self._waiting[is_page] and self._open[is_page] < room:
                visit = self._waiting[is_page].popleft()
                self._open[is_page] += 1
                options = {"callback": self._received, "errback": self._failed, "priority": int(not is_page)}
                yield request_for(visit.url, {"visit": visit}, **options)

    def _received(self, response: Response) -> list[Request]:
        visit: _Visit = response.meta["visit"]
        try:
            self._take(visit, response.body, is_stored="stored" in response.flags)
        except ItemError as error:
            self.job.summary.skip(error.reason, visit.url, error.detail)
        except OSError as error:  # A full disk must stop the crawl, and Scrapy would go on.
            self._failures.append(error)
            raise CloseSpider from None
        return self._done(visit)

    def _failed(self, failure: Failure) -> list[Request]:
        visit, error = failure.request.meta["visit"], failure.value  # type: ignore[attr-defined]
        reason, detail = (error.reason, error.detail) if isinstance(error, ItemError) else ("failed", str(error))
        self.job.summary.skip(reason, visit.url, detail)
        return self._done(visit)

    def _done(self, visit: _Visit) -> list[Request]:
        self._open[visit.is_page] -= 1
        self._advance(1)
        return list(self._due())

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


def _settings(job: Job) -> dict[str, Any]:
    """Only the parts named here run: no console or remote control port, proxy, cookies, or scheme other than HTTP."""
    return {
        "TWISTED_REACTOR_ENABLED": False,
        "EXTENSIONS_BASE": {},
        "SPIDER_MIDDLEWARES_BASE": {},
        "DOWNLOADER_MIDDLEWARES_BASE": {},
        "DOWNLOADER_MIDDLEWARES": {_Replay: 1, "scrapy.downloadermiddlewares.retry.RetryMiddleware": 2, Politeness: 3},
        "DOWNLOAD_HANDLERS": {"http": Downloader, "https": Downloader}
        | dict.fromkeys(("data", "file", "s3", "ftp", "ftps")),
        "RETRY_HTTP_CODES": _TEMPORARY_STATUSES,
        "RETRY_EXCEPTIONS": [DownloadFailedError],
        "DOWNLOAD_DELAY": job.delay,
        "DOWNLOAD_DELAY_JITTER": 0,
        "CONCURRENT_REQUESTS": 64,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 1,
        "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",
        "LOG_ENABLED": False,
    }


async def run_spider(job: Job, archive: Archive, advance: Advance) -> None:
    failures: list[BaseException] = []

    def keep(failure: Failure) -> None:
        failures.append(failure.value)  # type: ignore[arg-type]

    runner = AsyncCrawlerRunner(_settings(job))
    crawler = runner.create_crawler(_Spider)
    crawler.signals.connect(keep, signals.spider_error)
    crawling = runner.crawl(crawler, job, archive, advance, failures)
    try:
        await asyncio.shield(crawling)
    except asyncio.CancelledError:  # Ctrl-C. Cancelled directly, Scrapy would report a finished crawl.
        await runner.stop(mode="fast")
        await crawling
        raise
    if failures:
        raise failures[0]
