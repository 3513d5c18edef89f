"""What tagweave writes into a source is no part of the collection, and does not change the source."""

import shutil
from pathlib import Path

import builders as b
import fsspec
import pytest
from scanned import Scanned

from tagweave import Project
from tagweave.sources.discovery import discover
from tagweave.sources.folders import own_outputs

# How a report of tagweave 0.1.0 starts.
REPORT = b"""

<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; script-src 'sha256-abc='">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>tagweave evaluation</title>
</head><img src="a.jpg">"""


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def keys(source):
    return [piece.key for piece in discover(source)]


def test_no_output_changes_a_source(tiny_encoder):
    b.write_tree("p", {f"{number}.jpg": b.picture(number) for number in range(24)})
    rows = "".join(f"{number}.jpg,{'dog' if number % 2 else 'cat'}\n" for number in range(24))
    Path("train.csv").write_text("image,labels\n" + rows)
    before = keys("p"), keys("p/*")
    project = Project()
    project.add("p", encoder=tiny_encoder)
    project.label("train.csv")
    project.fit(save="p/tags.model")
    project.evaluate(report="p/report.html")
    assert b"data:image" in Path("p/report.html").read_bytes()
    for name, copy in ("report.html", "report"), ("tags.model", "model.tar"):
        shutil.copy(f"p/{name}", f"p/{copy}")
    for format in "csv", "parquet", "jsonl", "text":
        for per in "image", "page":
            project.export(f"p/out/by/{per}-{format}.out", format=format, per=per)
    project.export("p/xmp", format="xmp")
    assert (keys("p"), keys("p/*")) == before
    assert Scanned("p/0.jpg", "p/report.html").addresses == ["p/0.jpg"]


def test_a_report_of_the_first_release_is_no_page():
    b.write_tree("p", {"a.jpg": b.picture(1), "r.html": REPORT})
    assert Scanned("p").pages == ["p"]
    b.write("p/r.html", REPORT.replace(b"tagweave evaluation", b"tagweave evaluation: a review"))
    assert Scanned("p").pages == ["p/r.html"]
    fsspec.filesystem("memory").pipe({"/reported/a.jpg": b.picture(1), "/reported/r.html": REPORT})
    assert Scanned("memory://reported").pages == []


def test_a_folder_of_exports_does_not_make_a_page_of_a_folder_of_archives():
    b.write_tree("crawls", {"a.warc": b.response("https://example.org/a.jpg", b.picture(1))})
    before = keys("crawls")
    b.write("crawls/out/2024/tags.csv", b"image\n")
    assert keys("crawls") == before


def test_the_pages_of_a_mirror_are_opened_once(tmp_path, monkeypatch):
    monkeypatch.setenv("TAGWEAVE_CACHE", str(tmp_path / "m" / "cache"))
    b.write_tree("m", {f"{number}.html": b"<p>" for number in range(300)})
    opened, holds_output = [], own_outputs._holds_output
    monkeypatch.setattr(own_outputs, "_holds_output", lambda path: opened.append(path) or holds_output(path))
    before = keys("m")
    assert (keys("m"), len(opened)) == (before, 300)
    [note] = Path("m/cache/listings").iterdir()
    note.write_bytes(note.read_bytes()[:99])
    assert keys("m") == before
    b.write("m/7.html", REPORT)
    assert sum(len(piece.entries) for piece in discover("m")) == 299
