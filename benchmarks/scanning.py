"""Pages scanned a second, against warcio with BeautifulSoup, on one core each.

Both read the same WARC of HTML responses, and extract each page's links, images and text. The peer gets lxml, its
fastest parser, and takes the page's text once; tagweave also finds the words for each image and builds its tables.
Imports are not timed.
"""

import argparse
import gzip
import random
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from urllib.parse import urljoin

from bs4 import BeautifulSoup
from warcio import ArchiveIterator

from benchmarks.timing import print_ratio
from tagweave.sources.discovery import discover
from tagweave.sources.scanning import scan

Capture = tuple[str, str, bytes]  # URL, content type, body.


def pages_of(archive: Path) -> Iterator[Capture]:
    with archive.open("rb") as file:
        for record in ArchiveIterator(file, arc2warc=True):
            headers = record.http_headers
            is_good = record.rec_type == "response" and headers and headers.get_statuscode() == "200"
            if is_good and "html" in headers.get("Content-Type", ""):
                yield record.rec_headers["WARC-Target-URI"], headers["Content-Type"], record.content_stream().read()


def made_up_pages(count: int) -> Iterator[Capture]:
    rng = random.Random(0)
    words = ["".join(rng.choices("aeioubdklmnrst", k=rng.randint(2, 9))) for _ in range(2000)]

    def prose(length: int) -> str:
        return " ".join(rng.choices(words, k=length))

    def section() -> str:
        link = f'<a href="../posts/{rng.randrange(count)}.html">{prose(3)}</a>'
        image = f'<img src="/images/{rng.randrange(2 * count)}.jpg" alt="{prose(4)}">'
        paragraphs = "".join(
            f'<p class="text">{prose(30)} <em>{prose(2)}</em> {link} {prose(20)}</p>' for _ in range(4)
        )
        figure = f"<figure>{image}<figcaption>{prose(8)}</figcaption></figure>"
        return f"<section><h2>{prose(4)}</h2>{figure}{paragraphs}</section>"

    menu = "".join(f'<li><a href="/topics/{word}/">{word}</a></li>' for word in words[:30])
    for number in range(count):
        body = f"<title>{prose(5)}</title><nav><ul>{menu}</ul></nav>" + "".join(section() for _ in range(5))
        yield f"https://example.org/posts/{number}.html", "text/html; charset=utf-8", body.encode()


def write_warc(path: Path, pages: Sequence[Capture]) -> None:
    with path.open("wb") as file:
        for url, content_type, body in pages:
            block = f"HTTP/1.1 200 OK\r\nContent-Type: {content_type}\r\n\r\n".encode() + body
            header = (
                f"WARC/1.1\r\nWARC-Type: response\r\nWARC-Date: 2024-01-01T00:00:00Z\r\nWARC-Target-URI: {url}\r\n"
                f"Content-Type: application/http; msgtype=response\r\nContent-Length: {len(block)}\r\n\r\n"
            )
            file.write(gzip.compress(header.encode() + block + b"\r\n\r\n", 6))


def with_tagweave(archive: Path) -> int:
    return sum(batch["pages"].height for piece in discover(str(archive)) for batch in scan(piece, 32))


def with_peer(archive: Path) -> int:
    pages = []
    for url, _, body in pages_of(archive):
        soup = BeautifulSoup(body, "lxml")
        links = [urljoin(url, link["href"]) for link in soup.find_all("a", href=True)]
        images = [(urljoin(url, image["src"]), image.get("alt")) for image in soup.find_all("img", src=True)]
        pages.append((links, images, soup.get_text(" ")))
    return len(pages)


def core_seconds(scanner: Callable[[Path], int], archive: Path, page_count: int) -> float:
    """Processor time over all threads, so that neither side gains from a second core."""
    started = time.process_time()
    scanned = scanner(archive)
    assert scanned == page_count, f"{scanner.__name__} read {scanned} of {page_count} pages"
    return time.process_time() - started


def compare(name: str, pages: Sequence[Capture], rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        archive = Path(folder, "pages.warc.gz")
        write_warc(archive, pages)
        sides = with_tagweave, with_peer
        times = [[core_seconds(side, archive, len(pages)) for side in sides] for _ in range(rounds)]
    ours, peer = map(min, zip(*times, strict=True))
    kilobytes = sum(len(body) for _, _, body in pages) / len(pages) / 1000
    title = f"Scanning {name} ({len(pages):,} pages of {kilobytes:.0f} kB, {len(pages) / ours:,.0f} a second)"
    print_ratio(title, ours, peer, "warcio + BeautifulSoup")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archives", nargs="*", type=Path, help="WARC or ARC files (default: made-up pages)")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--rounds", type=int, default=3, help="the best round of each side counts")
    args = parser.parse_args(argv)
    for archive in args.archives:
        compare(str(archive), [page for page in pages_of(archive) if page[2]], args.rounds)
    if not args.archives:
        compare("made-up pages", list(made_up_pages(100 if args.quick else 1000)), args.rounds)


if __name__ == "__main__":
    main()
