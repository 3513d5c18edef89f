from pathlib import Path

import pytest
from builders import html, picture, response, write_tree, write_warc
from PIL import Image, ImageOps
from sites import read_rows

from tagweave import InputError, Project
from tagweave.cli import run

CAPTIONS = {
    "lake": "Boats on the lake at Zürich",
    "vase": "Vase, inv. 1987.4.12",
    "urn": "Urn 12 of 4, found 1987",
    "cat": "一只小猫在睡觉",
}


@pytest.fixture(scope="module")
def library(tmp_path_factory, tiny_encoder):
    folder = tmp_path_factory.mktemp("library")
    names = [*(f"2024/IMG_{4100 + n}.jpg" for n in range(60)), "2025/IMG_4123.jpg", "2025/Café de l'été.jpg"]
    body = "".join(f'<figure><img src="{name}.jpg?w=640" alt="{text}"></figure>' for name, text in CAPTIONS.items())
    records = [response(f"https://www.a.example/{name}.jpg?w=640", picture(name)) for name in CAPTIONS]
    write_warc(folder / "a.warc", [response("https://www.a.example/tour", html(body)), *records])
    write_tree(folder / "photos", {name: picture(name) for name in names})
    (project := Project(folder / "work", verbose=False)).add(folder / "photos", folder / "a.warc", encoder=tiny_encoder)
    return project


@pytest.mark.parametrize(
    ("words", "ends"),
    [
        ("IMG_4117.jpg", ["IMG_4117.jpg"]),
        ("img_4117", ["IMG_4117.jpg"]),
        ("4117", ["IMG_4117.jpg"]),
        ('"C:\\Users\\jo\\2025\\IMG_4123.JPG"', ["2025/IMG_4123.jpg", "2024/IMG_4123.jpg"]),
        ("cafe de l'ete.jpg", ["été.jpg"]),
        ("http://a.example/urn.jpg?w=640", ["urn.jpg?w=640"]),
        ("urn.jpg", ["urn.jpg?w=640"]),
        ("1987.4.12", ["vase.jpg?w=640"]),
        ("zurich", ["lake.jpg?w=640"]),
        ("ZÜRICH boat", ["lake.jpg?w=640"]),
        ("小猫", ["cat.jpg?w=640"]),
    ],
)
def test_what_is_named_comes_first(library, words, ends):
    assert [found[-len(end) :] for found, end in zip(library.search(words)["image"], ends, strict=False)] == ends


def test_a_page_finds_its_images_and_a_hash_its_own(library):
    assert all("a.example" in image for image in library.search("a.example/tour", top=4)["image"])
    for sha256 in library.table()["sha256"][:3]:
        assert library.search(sha256[:12].upper())["sha256"][0] == library.search(like=sha256)["sha256"][0] == sha256


def test_a_search_changes_nothing_and_outlasts_a_cut_index(library):
    before, found = (library.status(), library.table()), library.search("zurich")
    [index] = library.path.glob("catalogs/*/cache/words*")
    index.write_bytes(index.read_bytes()[:100])
    assert library.search("zurich").equals(found)
    assert library.status() == before[0]
    assert library.table().equals(before[1])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "either"),
        ({"words": "a", "like": "b"}, "either"),
        ({"words": " "}, "some words"),
        ({"like": "nowhere.jpg"}, "nowhere.jpg is no file, and no image"),
        ({"like": __file__}, "test_search.py: unsupported image format"),
        ({"words": "a", "top": 0}, "1 or more"),
    ],
)
def test_a_wrong_search_names_the_cause(library, options, cause):
    with pytest.raises(InputError, match=cause):
        library.search(**options)


def test_real_photos_are_found_by_words_and_by_a_picture_from_outside(photo_workspace, example_site, tmp_path, capsys):
    project = Project(photo_workspace)
    assert project.search("a hot drink")["image"][0].endswith("05.jpg")
    ImageOps.mirror(Image.open(example_site / "photos/04.jpg")).save(tmp_path / "mirrored.png")
    arguments = ["search", "-w", str(photo_workspace), "--like", str(tmp_path / "mirrored.png"), "--top", "3"]
    assert run([*arguments, "-o", str(tmp_path / "found.csv")]) == 0
    rows = read_rows(tmp_path / "found.csv")
    assert list(rows[0]) == ["image", "sha256", "score"]
    assert rows[0]["image"].endswith("04.jpg")
    assert 1 > float(rows[0]["score"]) > 0.9 > float(rows[1]["score"]) > float(rows[2]["score"])
    project.search("a rocket", top=1, output=tmp_path / "out", format="files")
    assert Path(tmp_path / "out/02.jpg").read_bytes() == (example_site / "photos/02.jpg").read_bytes()
