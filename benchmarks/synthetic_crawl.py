"""A crawl of any size, with known labels. Hosts have topics, which show in words, links and the tint of tiny images."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from isal import igzip

LABELS = [f"topic{number:02}" for number in range(20)]
IMAGE_SIDE = 8
PAGES_A_HOST, HOSTS_A_FILE, IMAGES_A_PAGE, LINKS_A_PAGE, WORDS_A_PAGE = 200, 25, 2, 8, 60
_VOCABULARY = 20_000


def write_crawl(folder: Path, pages: int, examples: int = 2000) -> None:
    """Write archives/*.warc.gz, and train.csv and test.csv with about `examples` images each."""
    random, hosts = np.random.default_rng(0), max(pages // PAGES_A_HOST, 1)
    words = np.array(["".join(letters) for letters in random.choice(list("aeioubdgklmnprst"), (_VOCABULARY, 6))])
    tints = random.normal(0, 3, (len(LABELS), IMAGE_SIDE**2 * 3))
    share = min(examples / (hosts * PAGES_A_HOST * IMAGES_A_PAGE), 0.25)
    parts: dict[str, list[str]] = {"train": [], "test": []}
    (folder / "archives").mkdir(parents=True)
    for first in range(0, hosts, HOSTS_A_FILE):
        with (folder / "archives" / f"{first:08}.warc.gz").open("wb") as file:
            for host in range(first, min(first + HOSTS_A_FILE, hosts)):
                for url, body, topic in _host(host, hosts, words, tints, random):
                    file.write(_record(url, body, "text/html" if topic is None else "image/png"))
                    if topic is not None and (draw := random.random()) < 2 * share:
                        parts["train" if draw < share else "test"].append(f"{url},{LABELS[topic]}\n")
    for name, rows in parts.items():
        (folder / f"{name}.csv").write_text("image,labels\n" + "".join(rows))


def _host(
    host: int, hosts: int, words: np.ndarray, tints: np.ndarray, random: np.random.Generator
) -> Iterator[tuple[str, bytes, int | None]]:
    def mostly(values: np.ndarray, shape: tuple[int, ...], choices: int, stray: float) -> np.ndarray:
        return np.where(random.random(shape) < stray, random.integers(0, choices, shape), values)

    topics = mostly(np.array(host % len(LABELS)), (PAGES_A_HOST, 1), len(LABELS), 0.1)
    image_topics = mostly(topics, (PAGES_A_HOST, IMAGES_A_PAGE), len(LABELS), 0.05)
    own_words = topics * 50 + random.integers(0, 50, (PAGES_A_HOST, WORDS_A_PAGE))
    texts = words[mostly(own_words, own_words.shape, _VOCABULARY, 0.98)].tolist()
    link_hosts = mostly(np.array(host), (PAGES_A_HOST, LINKS_A_PAGE), hosts, 0.15).tolist()
    link_pages = (PAGES_A_HOST * random.random((PAGES_A_HOST, LINKS_A_PAGE)) ** 3).astype(int).tolist()
    pixels = (random.normal(128, 40, (*image_topics.shape, tints.shape[1])) + tints[image_topics]).clip(0, 255)
    for page, text in enumerate(texts):
        images = [f"https://site{host}.example/{page}-{place}.png" for place in range(IMAGES_A_PAGE)]
        targets = zip(link_hosts[page], link_pages[page], strict=True)
        links = "".join(f'<a href="https://site{other}.example/{number}.html">more</a>' for other, number in targets)
        body = "".join(f'<p>{" ".join(text[at::IMAGES_A_PAGE])}</p><img src="{url}">' for at, url in enumerate(images))
        yield (
            f"https://site{host}.example/{page}.html",
            f"<title>{text[0]}</title>{body}<nav>{links}</nav>".encode(),
            None,
        )
        for place, url in enumerate(images):
            yield url, _png(pixels[page, place].astype(np.uint8).tobytes()), image_topics[page, place]


def _png(pixels: bytes) -> bytes:
    rows = b"".join(b"\0" + pixels[start : start + 3 * IMAGE_SIDE] for start in range(0, len(pixels), 3 * IMAGE_SIDE))
    header = b"IHDR" + struct.pack(">IIBBBBB", IMAGE_SIDE, IMAGE_SIDE, 8, 2, 0, 0, 0)
    chunks = header, b"IDAT" + zlib.compress(rows, 0), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        (len(chunk) - 4).to_bytes(4, "big") + chunk + zlib.crc32(chunk).to_bytes(4, "big") for chunk in chunks
    )


def _record(url: str, body: bytes, kind: str) -> bytes:
    block = f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\n\r\n".encode() + body
    head = (
        f"WARC/1.1\r\nWARC-Type: response\r\nWARC-Record-ID: <{url}#record>\r\nWARC-Date: 2024-01-01T00:00:00Z\r\n"
        f"WARC-Target-URI: {url}\r\nContent-Type: application/http; msgtype=response\r\n"
        f"Content-Length: {len(block)}\r\n\r\n"
    )
    return igzip.compress(head.encode() + block + b"\r\n\r\n", 1, mtime=0)
