"""What a crawl is asked to do, and what it did."""

from collections import Counter
from dataclasses import dataclass, field

from tagweave.crawl.addresses import AllowedHosts, Site

PRIVATE_ADDRESS = "private or local address (name the host with --allow-host to fetch from it)"
_EXAMPLES = 3


@dataclass
class CrawlSummary:
    pages: int = 0
    images: int = 0
    reused: int = 0  # Responses that an earlier run had stored.
    skipped: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[str]] = field(default_factory=dict)  # The first few URLs for each reason.

    def skip(self, reason: str, url: str, detail: str = "") -> None:
        self.skipped[reason] += 1
        if self.skipped[reason] <= _EXAMPLES:
            self.examples.setdefault(reason, []).append(f"{url[:200]} ({detail[:200]})" if detail else url[:200])

    def skipped_lines(self) -> str:
        return "".join(
            f"\n  {reason}: {count:,}" + "".join(f"\n    {example}" for example in self.examples[reason])
            for reason, count in self.skipped.most_common()
        )

    def __str__(self) -> str:
        earlier = f" ({self.reused:,} responses were already in the archive)" if self.reused else ""
        skipped = f" Not fetched:{self.skipped_lines()}" if self.skipped else ""
        return f"Archived {self.pages:,} pages and {self.images:,} images{earlier}.{skipped}"


@dataclass
class Job:
    urls: list[str]
    allowed_hosts: AllowedHosts
    user_agent: str
    delay: float
    max_file_bytes: int
    site: Site | None = None  # Without one, only images are fetched.
    max_pages: int = 0
    max_depth: int = 0
    max_files: int = 0  # Images and style sheets that pages may ask for.
    summary: CrawlSummary = field(default_factory=CrawlSummary)
