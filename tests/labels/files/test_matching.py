import hashlib

import polars as pl
import pytest

from tagweave.labels.files.matching import match_images, match_pages

CAT = hashlib.sha256(b"cat").hexdigest()
ADDRESSES = pl.DataFrame(
    [
        ("photos/2024/cat.jpg", CAT, "/home/u/photos/2024/cat.jpg"),
        ("photos/copy/cat.jpg", CAT, "/home/u/photos/copy/cat.jpg"),
        ("photos/test/1.jpg", "test-1", "/home/u/photos/test/1.jpg"),
        ("photos/val/1.jpg", "val-1", "/home/u/photos/val/1.jpg"),
        ("photos/Pair.jpg", "upper", None),
        ("photos/pair.jpg", "lower", None),
        ("photos/pair.png", "png", None),
        ("photos/cafe\u0301 #1.JPG", "cafe", None),
        ("photos/000012.jpg", "twelve", None),
        ("photos/v1.2.jpg", "dotted", None),
        ("=sum.jpg", "formula", None),
        ("https://www.a.org/img/gr%C3%BCn%20tea.png?w=100", "tea", None),
        ("https://a.org/live.jpg", "old", None),
        ("https://a.org/live.jpg", "new", None),
    ],
    schema=["address", "sha256", "path"],
    orient="row",
)


def matched(*names, addresses=ADDRESSES):
    return match_images(pl.Series(names), addresses)["sha256"].to_list()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("photos/2024/cat.jpg", CAT),
        (CAT.upper(), CAT),
        ("cat", CAT),  # Two addresses, but one image.
        ("test/1", "test-1"),
        (".\\val\\1.jpg", "val-1"),
        ("u/photos/val/1.jpg", "val-1"),
        ("../data/photos/val/1.jpg", "val-1"),
        ('"C:\\Users\\Jo\\Pictures\\VAL\\1.JPG"', "val-1"),
        ("file:///D:/caf%C3%A9%20%231.jpg", "cafe"),
        ("café #1.jpg", "cafe"),
        ("Pair.jpg", "upper"),
        ("pair.png", "png"),
        ("12", "twelve"),
        ("v1.2", "dotted"),
        ("'=sum.jpg", "formula"),
        ("HTTPS://WWW.A.org:443/img/grün tea.png?w=100#top", "tea"),
        ("http://a.org/img/gr%c3%bcn%20tea.png", "tea"),
        ("grün tea", "tea"),
        ("at.jpg", None),
        ("cat.png", None),
        ("train/cat.jpg", None),
        ("https://b.org/img/grün tea.png?w=100", None),
        ("https://www.a.org/img/grün tea.png?w=200", None),
    ],
)
def test_spellings(name, expected):
    assert matched(name) == [expected]


def test_problems_are_named():
    found = match_images(pl.Series(["1.jpg", "https://a.org/live.jpg", "PAIR", "nothing", ""]), ADDRESSES)
    assert found["sha256"].null_count() == 5
    assert [problem.split(";")[0] for problem in found["problem"]] == [
        "matches 2 images",
        "matches 2 images",
        "matches 3 images",
        "matches no image",
        "the row names no image",
    ]


def test_a_foreign_path_does_not_take_the_image_of_a_better_claim():
    only_test = ADDRESSES.filter(pl.col("sha256") != "val-1")
    assert matched("C:\\train\\1.jpg", "C:\\test\\1.jpg", addresses=only_test) == [None, "test-1"]
    assert matched("C:\\a\\1.jpg", "C:\\b\\1.jpg", addresses=only_test) == [None, None]


def test_a_file_on_this_machine_is_matched_by_content(tmp_path):
    (tmp_path / "renamed.jpg").write_bytes(b"cat")
    (tmp_path / "cat.jpg").write_bytes(b"another cat")
    assert matched(str(tmp_path / "cat.jpg")) == [None]
    assert matched(str(tmp_path / "renamed.jpg")) == [CAT]


def test_pages():
    pages = pl.DataFrame({"address": ["https://a.org/", "https://a.org/news/index.html", "site/about.html"]})
    names = pl.Series(["A.org", "http://www.a.org/news/", "site\\about", "https://a.org/gone"])
    assert match_pages(names, pages)["address"].to_list() == [*pages["address"], None]
