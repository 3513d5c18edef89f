import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from builders import picture, write, write_tree
from PIL import Image

import tagweave
from tagweave import InputError, Project

PATHS = [f"photos/{number}.jpg" for number in range(12)]
CAPTIONS = ["a heron", "a boat"] * 6
ROWS = "\n".join(map("{},{}".format, PATHS, CAPTIONS))


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.chdir(tmp_path / "home")
    write_tree(".", {path: picture(path) for path in PATHS})


@pytest.fixture
def by_captions(tiny_encoder):
    return {"names": "heron,boat", "use": "text", "encoder": tiny_encoder, "verbose": False}


def likeliest(table):
    return table.select(
        pl.when(pl.col("p_heron") > pl.col("p_boat")).then(pl.lit("a heron")).otherwise(pl.lit("a boat"))
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.csv", f"path,caption\n{ROWS}"),
        (
            "list.CSV",
            f"\ufeffMy photos\r\n\r\nFile Name;Alt Text\r\n{ROWS.replace(',', ';').replace('/', chr(92))}\n;\n",
        ),
        ("photos/list.tsv", f"Datei\tDescription\n{ROWS.replace(',', chr(9)).replace('photos/', '')}"),
        (
            "lists/list.csv",
            "url,local,text\n" + "\n".join(f"https://a.example/a.jpg,{row}" for row in ROWS.split("\n")),
        ),
    ],
)
def test_a_list_gives_the_same_images_however_it_is_saved(name, text, tiny_encoder):
    (project := Project()).add(write(name, text.encode()), encoder=tiny_encoder)
    assert project.table().select("image", "caption").rows() == sorted(zip(PATHS, CAPTIONS, strict=True))


def test_a_list_follows_its_files_and_lists_the_bad_rows(tiny_encoder):
    write("notes.jpg", b"words")
    write("list.csv", f"path,caption\n{ROWS}\nlate.jpg,\nnotes.jpg,\nphotos,\nhttps://a.example/a.jpg,".encode())
    (project := Project()).add("list.csv", encoder=tiny_encoder)
    assert {item["address"]: item["reason"] for item in project.skipped()} == {
        "https://a.example/a.jpg": "not a file",
        "notes.jpg": "not an image",
        "late.jpg": "unreadable file",
        "photos": "unreadable file",
    }
    assert project.status()["sources"][0]["state"] == "current"
    write("late.jpg", picture(99))
    assert project.table().height == 13


@pytest.mark.parametrize(
    ("row", "cause"), [("gone/a.jpg", "files that exist.*gone/a.jpg"), ("https://a.example/a.jpg", "URLs")]
)
def test_a_list_that_leads_nowhere_is_refused(row, cause, tiny_encoder):
    with pytest.raises(InputError, match=f"list.csv: .*{cause}"):
        Project().add(write("list.csv", f"image\n{row}".encode()), encoder=tiny_encoder)


@pytest.mark.parametrize(
    "convert", [pl.DataFrame.clone, pl.DataFrame.lazy, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow]
)
def test_a_frame_keeps_its_rows_order_and_columns(convert, by_captions):
    paths, captions = [*PATHS[::-1], PATHS[0], "gone.jpg", None], [*CAPTIONS[::-1], CAPTIONS[0], "a", None]
    frame = pl.DataFrame({"id": range(15), "path": paths, "text": captions, "tags": "mine", "width": 1})
    tagged = tagweave.tag(convert(frame), **by_captions)
    assert tagged.select(frame.columns).equals(frame)
    assert likeliest(tagged).to_series().to_list()[:13] == captions[:13]
    assert tagged["tags_tagweave"].is_null().to_list() == [False] * 13 + [True] * 2
    assert tagged["skipped"].to_list()[12:] == [
        None,
        "unreadable file: No such file or directory",
        "row without an image",
    ]
    assert tagweave.tag(convert(frame), where="p_heron > p_boat", **by_captions)["id"].to_list() == [
        1,
        3,
        5,
        7,
        9,
        11,
        12,
    ]


def test_a_frame_may_hold_the_pictures_themselves(by_captions):
    import datasets

    data = [Path(path).read_bytes() for path in PATHS]
    mixed = [Path(PATHS[0]), data[1], *(Image.open(io.BytesIO(each)) for each in data[2:11]), b"broken"]
    frames = [
        pl.DataFrame({"jpg": data, "caption": CAPTIONS}),
        pd.DataFrame({"file": map(Path, PATHS), "caption": CAPTIONS}).set_index("file"),
        datasets.Dataset.from_dict({"image": data, "caption": CAPTIONS}).cast_column("image", datasets.Image()),
        pd.DataFrame({"picture": mixed, "caption": CAPTIONS}),
    ]
    for frame in frames:
        tagged = tagweave.tag(frame, **by_captions)
        assert likeliest(tagged).to_series().to_list()[:11] == CAPTIONS[:11]
    assert tagged["skipped"][11].startswith("unsupported image format")


def test_frames_in_a_workspace_are_added_once_labelled_and_moved(tiny_encoder, tmp_path, monkeypatch):
    frame, project = pd.DataFrame({"path": PATHS, "caption": CAPTIONS}), Project("work")
    for _ in range(2):
        project.add(frame, encoder=tiny_encoder)
    assert len(project.status()["sources"]) == 1
    labels = pd.DataFrame({"path": PATHS[:6], "labels": [["bird"], ["ship"]] * 3})
    project.label(labels)
    fit = project.fit(use="text")
    assert {image: fit.labels[row.argmax()] for image, row in zip(fit.images, fit.probabilities, strict=True)} == dict(
        zip(PATHS, ["bird", "ship"] * 6, strict=True)
    )
    before = project.table()
    assert dict(zip(fit.images, fit.sha256, strict=True)) == dict(before.select("image", "sha256").rows())
    monkeypatch.chdir(shutil.move(tmp_path / "home", tmp_path / "elsewhere"))
    assert Project("work").table().equals(before)
    Project("work").export("out", format="files")
    assert len(list(Path("out").glob("*.jpg"))) == 12
    Project("work").forget(file=labels)
    assert Project("work").status()["labelled"] == 0


def vectors(width=8):
    return np.random.default_rng(0).normal(0, 0.3, (12, width)) + 5 * np.eye(width)[np.arange(12) % 3]


@pytest.mark.parametrize("kind", ["frame", "csv", "shard"])
def test_the_users_own_vectors_take_the_encoders_place(kind):
    frame = pl.DataFrame({"path": PATHS, "embedding": [*vectors()[:11].tolist(), [float("nan")] * 8]})
    frame.with_columns(pl.col("embedding").cast(pl.List(pl.String)).list.join(", ")).write_csv("csv.csv")
    frame.with_columns(jpg=pl.Series([Path(path).read_bytes() for path in PATHS])).write_parquet("shard.parquet")
    project = Project()
    project.add({"frame": frame, "csv": "csv.csv", "shard": "shard.parquet"}[kind], vector_column="embedding")
    assert [(item["address"], item["reason"]) for item in project.skipped()] == [(PATHS[11], "no vector")]
    project.label(pl.DataFrame({"image": PATHS[:6], "labels": ["class 0", "class 1", "class 2"] * 2}))
    table = pl.DataFrame({"image": PATHS[:11]}).join(project.table(vectors=True), "image", maintain_order="left")
    assert table.select("^p_.*$").to_numpy().argmax(axis=1).tolist() == [number % 3 for number in range(11)]
    unit = vectors() / np.linalg.norm(vectors(), axis=1, keepdims=True)
    np.testing.assert_allclose(table["vector"].to_list(), unit[:11], atol=1e-3)
    assert set(project.search(like=PATHS[0], top=4)["image"]) == set(PATHS[::3])


def test_vectors_that_are_missing_or_have_changed_are_refused():
    def frame(numbers, paths=PATHS):
        return pd.DataFrame({"path": paths, "v": list(numbers)})

    (project := Project()).add(frame(vectors()), vector_column="v")
    before = project.table(vectors=True)
    for source, cause in [
        (frame(-vectors()), "of 12 images are not those added before"),
        (frame(vectors(4)), "4 numbers, and those added before have 8"),
        (frame(["x"] * 12), "lists of 2 to"),
        ("photos", "photos is no local table with a column 'v'"),
    ]:
        with pytest.raises(InputError, match=cause):
            project.add(source)
    assert project.table(vectors=True).equals(before)
