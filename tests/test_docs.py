"""The guide's walk-throughs run as written, with the real encoder, and the docs' links lead somewhere."""

import re
import shlex
import shutil
import signal
import subprocess
import tarfile
from pathlib import Path

import httpx
import polars as pl
import pytest
from builders import html, response, tar_bytes, write, write_warc
from sites import TAGWEAVE, read_rows

from tagweave.cli import run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
HOSTS = {"pets": ["04", "11"], "space": ["01", "02", "03"], "things": ["05", "06", "07"], "walls": ["08", "09", "10"]}
CAT, HORSE = "https://pets.example/photos/04.jpg", "https://pets.example/photos/11.jpg"


@pytest.fixture
def inputs(example_site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    photos = {
        path.stem: path.read_bytes() for path in shutil.copytree(example_site / "photos", Path("photos")).iterdir()
    }
    for name, date in ("crawl", "2024-05-01T12:00:00Z"), ("next-crawl", "2024-06-01T12:00:00Z"):
        records = []
        for host, stems in HOSTS.items():
            page = html("".join(f'<img src="photos/{stem}.jpg">' for stem in stems))
            records.append(response(f"https://{host}.example/", page, date=date))
            records += [response(f"https://{host}.example/photos/{s}.jpg", photos[s], date=date) for s in stems]
        write_warc(f"{name}.warc.gz", records)
    write("shards/00000.tar", tar_bytes({f"{stem}.jpg": data for stem, data in photos.items()}))


def walk_through(title):
    """Returns the names that its Python left behind."""
    section = (ROOT / "docs/guide.md").read_text().split(f"## {title}\n")[1].split("\n## ")[0]
    names = {}
    for prose, language, code in re.findall(r"(.*?)```(\w+)\n(.*?)```", section, re.DOTALL):
        if language == "python":
            exec(code, names)
        elif language == "sh":
            for line in code.splitlines():
                command(*shlex.split(line, comments=True))
        else:
            Path(re.findall(rf"`(\S+\.{language})`", prose)[-1]).write_text(code)
    return names


def command(program, *arguments):
    assert program == "tagweave"
    if arguments[0] not in ("review", "serve"):
        assert run(arguments) == 0
        return
    with subprocess.Popen([*TAGWEAVE, *arguments, "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            with httpx.Client(follow_redirects=True, trust_env=False) as client:
                assert client.get(server.stdout.readline().strip()).status_code == 200
        finally:
            server.send_signal(signal.SIGINT)


@pytest.mark.usefixtures("inputs")
class TestWalkThroughs:
    def test_picture_librarian(self):
        walk_through("Picture librarian")
        assert "animal|cat" in Path("photos/04.jpg.xmp").read_text()
        assert "photos/04.jpg" in Path("animals.html").read_text()
        assert not Path("photos/08.jpg.xmp").exists()

    def test_web_archivist(self):
        walk_through("Web archivist")
        assert {row["host"]: row["tags"] for row in read_rows(Path("hosts.csv"))}["things.example"] == "money"
        assert "example,space)/photos/02.jpg 20240501120000" in Path("rockets.cdxj").read_text()
        assert pl.read_parquet("next.parquet").filter(image=CAT)["tags"].to_list() == [["cat"]]

    def test_trust_and_safety_team(self):
        walk_through("Trust and safety team")
        assert {row["image"] for row in read_rows(Path("queue.csv"))[:2]} == {CAT, HORSE}

    def test_data_set_curator(self):
        assert walk_through("Data set curator")["scores"]["tags"].to_list() == [["spacecraft"], ["animal"]]
        with tarfile.open("animals/00000.tar") as shard:
            assert Path("photos/04.jpg").read_bytes() in [shard.extractfile(member).read() for member in shard]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / (target or page.name)
        assert file.exists()
        assert not anchor or anchor in anchors(file)
