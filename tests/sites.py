"""A small labelled crawl, and ways to run the command on it."""

import csv
import subprocess
import sys

from builders import html, picture, response, write_warc

SECTIONS = {"birds": "heron finch nest feather", "boats": "harbour sail mast keel"}
TAGWEAVE = [sys.executable, "-m", "tagweave"]


def image_url(section, page, place):
    return f"https://{section}.example/{page}-{place}.jpg"


def section_records(section, pages=6):
    """Pages on one host that link to one another, with two pictures each. Only words and links tell the section."""
    for page in range(pages):
        images = [image_url(section, page, place) for place in range(2)]
        links = "".join(f'<a href="/{other}.html">next</a>' for other in ((page + 1) % pages, (page + 2) % pages))
        body = "".join(f'<p>{SECTIONS[section]}</p><img src="{url}">' for url in images)
        yield response(f"https://{section}.example/{page}.html", html(body + links))
        yield from (response(url, picture(url)) for url in images)


def write_crawl(folder, pages=6):
    """birds.warc.gz, boats.warc.gz, and train.csv with the images of each section's first two pages."""
    rows = ["image,labels"]
    for section in SECTIONS:
        write_warc(folder / f"{section}.warc.gz", section_records(section, pages))
        rows += [f"{image_url(section, page, place)},{section}" for page in range(2) for place in range(2)]
    (folder / "train.csv").write_text("\n".join(rows))
    return [f"{section}.warc.gz" for section in SECTIONS]


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def tagweave(*arguments, **options):
    return subprocess.run([*TAGWEAVE, *map(str, arguments)], capture_output=True, text=True, check=False, **options)
