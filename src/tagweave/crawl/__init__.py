"""Fetching a site, or a list of images, into a WARC file."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from tagweave import __version__
from tagweave.crawl.addresses import AllowedHosts, Site, web_url
from tagweave.crawl.archive import open_archive
from tagweave.crawl.crawler import crawl
from tagweave.crawl.job import PRIVATE_ADDRESS, CrawlSummary, Job
from tagweave.errors import InputError, TagweaveError
from tagweave.progress import task
from tagweave.sources import limits
from tagweave.sources.urls import host_of

__all__ = ["CrawlSummary", "crawl_site", "fetch_missing"]

_FILES_A_PAGE, _FILES_AT_LEAST = 100, 10_000


def crawl_site(
    url: str,
    output: str | Path,
    *,
    max_pages: int = 10_000,
    max_depth: int = 20,
    max_file_size: float = 32,
    delay: float = 1.0,
    allow_hosts: Sequence[str] = (),
    contact: str | None = None,
) -> CrawlSummary:
    """Fetch the pages on `url`'s host, breadth first, and the images that they show from any public host.

    `max_file_size` is in MiB, and `delay` in seconds between requests to one host. `allow_hosts` names hosts, as HOST
    or HOST:PORT, that may be at a private address. What `output` already holds is not fetched again.
    """
    url = url.strip()
    start = web_url(url if "://" in url else f"https://{url}")
    if start is None:
        raise InputError("Give an http or https URL to crawl, with no user name or password in it.")
    if max_pages < 1 or max_depth < 0:
        raise InputError("--max-pages must be at least 1, and --max-depth at least 0.")
    job = _job([start], AllowedHosts(allow_hosts, start), max_file_size, delay, contact)
    job.site, job.max_pages, job.max_depth = Site(start), max_pages, max_depth
    job.max_files = _FILES_AT_LEAST + _FILES_A_PAGE * max_pages
    return _run(job, Path(output))


def fetch_missing(
    urls: Iterable[str],
    output: str | Path,
    *,
    max_file_size: float = 32,
    delay: float = 1.0,
    allow_hosts: Sequence[str] = (),
    contact: str | None = None,
) -> CrawlSummary:
    """Fetch the images at `urls`, and follow no link. The options are those of `crawl_site`."""
    by_host: dict[str | None, list[str]] = defaultdict(list)
    for url in urls:
        by_host[host_of(url)].append(url)
    return _run(
        _job(_in_turns(list(by_host.values())), AllowedHosts(allow_hosts), max_file_size, delay, contact), Path(output)
    )


def _in_turns(queues: list[list[str]]) -> list[str]:
    """Spread each host's URLs evenly over the whole, since each host has its own rate limit."""
    placed = [(position / len(queue), url) for queue in queues for position, url in enumerate(queue)]
    return [url for _, url in sorted(placed)]


def _job(urls: list[str], allowed_hosts: AllowedHosts, max_file_size: float, delay: float, contact: str | None) -> Job:
    if not 0 <= delay < math.inf:
        raise InputError(f"--delay is a number of seconds, 0 or more, not {delay:g}.")
    most = limits.DECODED_BODY_BYTES // limits.MIB
    if not 0 < max_file_size <= most:
        raise InputError(f"--max-file-size is a number of MiB above 0 and up to {most}, not {max_file_size:g}.")
    if contact and not (contact.isascii() and contact.isprintable()):
        raise InputError("--contact goes into a request header, so it must be plain ASCII on one line.")
    user_agent = f"tagweave/{__version__}" + (f" (+{contact})" if contact else "")
    return Job(urls, allowed_hosts, user_agent, delay, int(max_file_size * limits.MIB))


def _run(job: Job, output: Path) -> CrawlSummary:
    with (
        open_archive(output, job.user_agent) as archive,
        task("Fetching", None if job.site else len(job.urls), "files") as advance,
    ):
        asyncio.run(crawl(job, archive, advance))
        if job.site and not job.summary.pages and not job.summary.images:
            error = InputError if PRIVATE_ADDRESS in job.summary.skipped else TagweaveError
            raise error(f"Nothing could be fetched from {job.urls[0]}.{job.summary.skipped_lines()}")
    return job.summary
