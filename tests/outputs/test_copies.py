import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from builders import html, picture, response, write, write_tree, write_warc
from sites import read_rows

from tagweave import InputError, Project
from tagweave.outputs import copies

AWKWARD = [
    *("a.jpg", "b/a.jpg", "c/A.JPG", "..%2F..%2Fescaped.jpg", "=cmd|calc.jpg", "-rf.jpg", ".hidden.jpg", "CON.jpg"),
    *("test_1.jpg", "my-train.jpg", "show.php?id=1", "show.php?id=2", "page.html", "", "x" * 900 + ".jpg"),
    *("metadata.csv", "z%C3%BCrich.jpg", "%E2%80%AEgpj.exe", "a%00b%0A.jpg"),
]
LOAD = """
import datasets, json, sys
loaded = datasets.load_dataset("imagefolder", data_dir=sys.argv[1], cache_dir="cache")
print(json.dumps({split: [[row["address"], *row["image"].size] for row in rows] for split, rows in loaded.items()}))
"""


@pytest.fixture
def originals():
    pictures = {f"https://a.example/{name}": picture(name, (64 + n, 48)) for n, name in enumerate(AWKWARD)}
    return pictures | {"https://a.example/drawing.jpg": picture(1, format="PNG")}


@pytest.fixture
def awkward(originals, tmp_path, monkeypatch, tiny_encoder):
    monkeypatch.chdir(tmp_path)
    page = response("https://a.example/index.html", html('<img src="a.jpg" alt="=1+1 a heron">'))
    records = [response(url, data) for url, data in originals.items()]
    again = response("https://b.example/again.jpg", originals["https://a.example/a.jpg"])
    (project := Project()).add(write_warc("a.warc.gz", [page, *records, again]), encoder=tiny_encoder)
    return project


def test_files_are_the_original_bytes_under_plain_names(awkward, originals):
    awkward.export("out", format="files")
    rows = read_rows(Path("out/metadata.csv"))
    assert {row["address"]: Path("out", row["file_name"]).read_bytes() for row in rows} == originals
    names = {row["address"].removeprefix("https://a.example/"): row["file_name"] for row in rows}
    assert sorted(os.listdir("out")) == sorted([*names.values(), "metadata.csv"])  # noqa: PTH208
    assert len({name.casefold() for name in names.values()}) == len(names)
    assert all(name[0] not in ".-=" and name.isprintable() and len(name) < 140 for name in names.values())
    shown = [names[name] for name in ("a.jpg", "z%C3%BCrich.jpg", "page.html", "drawing.jpg", "..%2F..%2Fescaped.jpg")]
    assert shown == ["a.jpg", "zürich.jpg", "page.html.jpg", "drawing.jpg.png", "escaped.jpg"]
    assert [row["caption"] for row in rows if row["caption"]] == ["'=1+1 a heron"]


def test_hugging_face_loads_every_file_in_one_split(awkward):
    awkward.export("out", format="files")
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}
    loaded = subprocess.run([sys.executable, "-c", LOAD, "out"], env=offline, capture_output=True, check=True).stdout
    expected = awkward.table(where="host = 'a.example'").select("image", "width", "height")
    assert json.loads(loaded) == {"train": [list(row) for row in expected.rows()]}


def test_webdataset_and_tagweave_read_the_shards(awkward, originals, monkeypatch, tiny_encoder):
    import webdataset

    monkeypatch.setattr(copies, "_SAMPLES_A_SHARD", 8)
    awkward.export("out", format="webdataset", vectors=True)
    assert sorted(path.name for path in Path("out").iterdir()) == ["00000.tar", "00001.tar", "00002.tar"]
    samples = list(
        webdataset.WebDataset("out/{00000..00002}.tar", shardshuffle=False).to_tuple("jpg;png", "json", "txt")
    )
    assert {json.loads(fields)["url"]: data for data, fields, _ in samples} == originals
    assert all(json.loads(fields)["sha256"] == hashlib.sha256(data).hexdigest() for data, fields, _ in samples)
    assert {text for *_, text in samples} == {b"", b"=1+1 a heron"}
    awkward.export("one.tar")
    (again := Project("again")).add("one.tar", encoder=tiny_encoder)
    assert set(again.table()["image"]) == set(originals)


@pytest.mark.parametrize(("output", "format"), [("out", "files"), ("out", "webdataset"), ("out/a.tar", None)])
def test_nothing_of_the_users_is_replaced(awkward, output, format):
    mine = write_tree("out", {"a.jpg": b"mine", "a.tar": b"mine"})
    with pytest.raises(InputError, match="Choose"):
        awkward.export(output, format=format)
    assert [file.read_bytes() for file in mine.iterdir()] == [b"mine"] * 2


def test_an_empty_folder_keeps_its_permissions(awkward):
    Path("out").mkdir(0o700)
    awkward.export("out", format="files")
    assert Path("out").stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(("output", "format"), [("out", "files"), ("out.tar", None), ("out.html", None)])
@pytest.mark.parametrize("rescan", [True, False])
def test_a_source_that_is_gone_leaves_nothing(awkward, output, format, rescan):
    Path("a.warc.gz").unlink()
    before = set(Path().iterdir())
    with pytest.raises(InputError, match=r"a\.warc\.gz"):
        awkward.export(output, format=format, rescan=rescan)
    assert set(Path().iterdir()) == before


def test_copies_inside_a_source_stay_out_of_it_and_a_changed_file_is_listed(
    tmp_path, monkeypatch, tiny_encoder, capsys
):
    monkeypatch.chdir(tmp_path)
    write_tree("photos", {f"{n}.jpg": picture(n) for n in range(3)})
    (project := Project()).add("photos", encoder=tiny_encoder)
    project.export("photos/best", format="files")
    project.export("photos/gallery.html")
    assert project.status()["sources"][0]["state"] == "current"
    assert Project("other").add("photos/best", encoder=tiny_encoder)["images"] == 3
    with pytest.raises(InputError, match="part of the source"):
        project.export("photos/all.tar")
    write("photos/1.jpg", picture(9))
    project.export("out", format="files", rescan=False)
    assert [row["file_name"] for row in read_rows(Path("out/metadata.csv"))] == ["0.jpg", "2.jpg"]
    assert "Left out 1 picture:\n  photos/1.jpg: source changed" in capsys.readouterr().err
