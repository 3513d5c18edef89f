import hashlib
import json
from pathlib import Path

import polars as pl
import pytest
from builders import html, picture, response, tool, write, write_tree, write_warc

from tagweave import InputError

HERON, BOAT, NEITHER = (picture(seed) for seed in range(3))
PICTURES = {"a.jpg": HERON, "b.jpg": BOAT, "c.jpg": NEITHER}
EXPECTED = {HERON: {"heron": 1, "boat": 0}, BOAT: {"heron": 0, "boat": 1}, NEITHER: {"heron": 0, "boat": 0}}


def verdicts(project, labels):
    """By the picture's bytes."""
    project.label(labels)
    project.export("verdicts.parquet", verdicts=True)
    hashes = dict(project.table().select("image", "sha256").rows())
    data, found = {hashlib.sha256(each).hexdigest(): each for each in PICTURES.values()}, {}
    for image, label, value in pl.read_parquet("verdicts.parquet").select("image", "label", "value").rows():
        found.setdefault(data[hashes.get(image, image)], {})[label] = value
    return found


def judged(*pictures):
    return {each: EXPECTED[each] for each in pictures}


def task(image, *labels, **more):
    results = [{"value": {kind: [label]}} for kind, label in labels]
    return {"data": {"photo": image}, "annotations": [{"result": results, **more}]}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "cvat.xml",
            '<annotations><meta/><image name="job/a.jpg"><tag label="heron"/></image><image name="b.jpg">'
            '<box label="boat"/></image><image name="c.jpg"/></annotations>',
        ),
        (
            "studio.json",
            json.dumps(
                [
                    task("/data/upload/3/0a1b2c3d-a.jpg", ("choices", "heron")),
                    task("/data/local-files/?d=set%201/b.jpg", ("rectanglelabels", "boat")),
                    task("s3://bucket/c.jpg"),
                    task("c.jpg", ("choices", "wrong"), was_cancelled=True),
                ]
            ),
        ),
        (
            "studio.csv",
            "image,id,choice\n/data/upload/3/0a1b2c3d-a.jpg,1,heron\nhttp://localhost:8080/data/upload/3/ffffffff-b.jpg,2,boat\nexports/old/c.jpg,3,",
        ),
    ],
)
def test_annotation_tools(added, name, text):
    assert verdicts(added(write_tree("photos", PICTURES)), write(name, text.encode())) == EXPECTED


@pytest.mark.parametrize(
    ("classes", "text", "given"),
    [
        ("data.yaml", "names: {0: heron, 1: boat}", "set"),
        ("data.yaml", "names: [heron, boat]", "set/data.yaml"),
        ("classes.txt", "heron\nboat\n", "set/labels"),
    ],
)
def test_yolo(added, classes, text, given):
    write_tree("set/images/train", PICTURES)
    write_tree(
        "set",
        {
            "labels/train/a.txt": b"0 .5 .5 .1 .1\n0 .2 .2 .1 .1",
            "labels/train/b.txt": b"1 .5 .5 .1 .1",
            "labels/train/c.txt": b"",
            "train.txt": b"images/train/a.jpg",
            classes: text.encode(),
        },
    )
    assert verdicts(added("set"), given) == EXPECTED


def test_a_folder_for_each_class_but_not_for_each_year(added):
    project = added(write_tree("set", {"train/heron/1.jpg": HERON, "test/boat/1.jpg": BOAT}))
    assert verdicts(project, "set") == judged(HERON, BOAT)
    with pytest.raises(InputError, match="no XMP keywords"):
        project.label(write_tree("years", {"2023/1.jpg": HERON, "2024-05/1.jpg": BOAT}))


@pytest.mark.parametrize("given", ["set", "set/train/metadata.csv"])
def test_hugging_faces_image_folders(added, given):
    table = b"file_name,label\n1.jpg,heron\n2.jpg,boat"
    write_tree("set", {"train/1.jpg": HERON, "train/2.jpg": BOAT, "test/1.jpg": NEITHER, "train/metadata.csv": table})
    assert verdicts(added("set"), given) == judged(HERON, BOAT)


@pytest.mark.parametrize("table", [b"file_name,text\nheron/1.jpg,At dawn", b"file_name,width\nheron/1.jpg,640"])
def test_a_table_without_labels_leaves_them_to_the_folders(added, table):
    write_tree("set", {"heron/1.jpg": HERON, "boat/1.jpg": BOAT, "metadata.csv": table})
    assert verdicts(added("set"), "set") == judged(HERON, BOAT)


def test_a_broken_table_among_class_folders_is_named(added):
    table = b"file_name,label,value\na/1.jpg,heron,yes\nb/1.jpg,boat,perhaps so"
    project = added(write_tree("set", {"a/1.jpg": HERON, "b/1.jpg": BOAT, "metadata.csv": table}))
    with pytest.raises(InputError, match=r"set: metadata\.csv: row 3, column 'value': 'perhaps so'"):
        project.label("set")


@pytest.mark.parametrize("given", ["set", "set/train-0.parquet", "the data set itself"])
def test_hugging_faces_parquet(added, given):
    import datasets

    features = datasets.Features(image=datasets.Image(), kind=datasets.ClassLabel(names=["heron", "boat"]))
    rows = datasets.Dataset.from_dict({"image": [HERON, BOAT, NEITHER], "kind": [0, 1, -1]}, features)
    Path("set").mkdir()
    rows.to_parquet("set/train-0.parquet")
    assert verdicts(added("set"), given if Path(given).exists() else rows) == judged(HERON, BOAT)


@pytest.mark.parametrize("has_pictures", [True, False])
def test_img2datasets_tables(added, has_pictures):
    rows = {"label": ["heron", "boat"], "url": ["https://a.example/1", "https://a.example/2"], "key": ["0", "1"]}
    table = pl.DataFrame(rows | {"status": "success", "sha256": ["0" * 64, "1" * 64], "jpg": [HERON, BOAT]})
    table.write_parquet("00000.parquet")
    table.drop([] if has_pictures else ["jpg"]).write_parquet("labels.parquet")
    assert verdicts(added("00000.parquet"), "labels.parquet") == judged(HERON, BOAT)


@pytest.mark.parametrize(
    "text", ["a.example\r\nb.example\r\n", "# Our list\n0.0.0.0 a.example # seen in May\nhttps://b.example/\n"]
)
def test_a_plain_list_of_hosts(added, text):
    pages = [response(f"https://www.{host}.example/", html("<img src=a.jpg>")) for host in "abc"]
    project = added(
        write_warc("a.warc", [*pages, *(response(f"https://www.{h}.example/a.jpg", picture(h)) for h in "abc")])
    )
    project.label(write("spam.txt", text.encode()))
    assert project.table("host")["confirmed"].to_list() == [["spam"], ["spam"], []]


@pytest.mark.parametrize(
    ("fields", "parent"),
    [
        (["XPKeywords=heron"], None),
        (["IPTC:Keywords=heron"], None),
        (["XMP-pdf:Keywords=heron"], None),
        (["XMP-microsoft:LastKeywordXMP=birds/heron"], "birds"),
        (["XMP-microsoft:LastKeywordXMP=birds/heron", "XMP:Subject=birds/heron"], "birds"),
        (["XMP-mediapro:CatalogSets=birds|heron"], "birds"),
        (["XMP-expressionmedia:CatalogSets=birds|heron"], "birds"),
        (
            [
                "XMP-acdsee:Categories=<Categories>"
                '<Category Assigned="0">birds<Category Assigned="1">heron</Category></Category></Categories>'
            ],
            "birds",
        ),
        (["XMP-mwg-kw:KeywordInfo={Hierarchy=[{Keyword=birds,Children=[{Keyword=heron}]}]}"], "birds"),
    ],
)
def test_every_keyword_field(added, fields, parent):
    write_tree("photos", PICTURES)
    tool("exiftool", "-overwrite_original", *(f"-{field}" for field in fields), "photos/a.jpg")
    report = added("photos").label("photos")
    assert (report.matched, set(report.labels), report.parents.get("heron")) == (1, {"heron", parent} - {None}, parent)
