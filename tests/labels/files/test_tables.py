import csv
import io
import json
import zipfile

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from tagweave.errors import InputError
from tagweave.labels.files import read_labels

LIST = "image,labels\na.jpg,cat|café\nb.jpg,\nc.jpg,cat\n"
LISTED = [("a.jpg", "cat", True), ("a.jpg", "café", True), ("b.jpg", None, None), ("c.jpg", "cat", True)]
RECORDS = [
    {"image": "a.jpg", "labels": ["cat", "café"]},
    {"image": "b.jpg", "labels": []},
    {"image": "c.jpg", "labels": ["cat"]},
]


@pytest.fixture
def read(tmp_path):
    def read(content, name="labels.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_labels(tmp_path / name, **options)

    return read


def said(file):
    return file.verdicts.select("name", "label", "value").rows()


def workbook(**sheets):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                sheet.write_row(number, 0, row)
    return stream.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        LIST,
        LIST.replace(",", ";"),
        "sep=;\n" + LIST.replace(",", ";"),
        LIST.replace("\n", "\r"),
        LIST.replace("\n", "\r\n").encode("utf-8-sig"),
        LIST.replace(",", "\t").encode("utf-16"),
        "Images\nchecked in May, by page\n,\n" + LIST.replace("\nb", "\n\n,\nb"),
        LIST.replace("image,labels", " File Name , Tags "),
        LIST.replace("image,labels", "Bild,Tags"),
        LIST.replace("\n", ",,\n"),
        LIST.removeprefix("image,labels\n"),
        "Labels for *.jpg\n" + LIST,
        LIST + "Total,3\n",
        LIST.replace("\nb", "\nimage,labels\nb"),
        "image,labels\n a.jpg\xa0, cat | cafe\u0301 |\nb.jpg\nc.jpg,CAT\n",
        'image,labels\na.jpg,"cat, café"\nb.jpg,NA\nc.jpg,cat\n',
        "image,labels\na.jpg,cat|café\nb.jpg,\nc.jpg,ｃａｔ.\n",
        "image,labels\na.jpg,cat; café\nb.jpg,\nc.jpg,cat\n",
        "image,label 1,label 2\na.jpg,cat,café\nb.jpg,,\nc.jpg,,cat\n",
        ",image,labels\n0,a.jpg,\"['cat', 'café']\"\n1,b.jpg,[]\n2,c.jpg,['cat']\n",
        "id,labels,page,file_name\n1,cat|café,x,a.jpg\n2,,x,b.jpg\n3,cat,x,c.jpg\n",
    ],
)
def test_a_list_as_people_save_it(read, content):
    file = read(content)
    assert said(file) == LISTED
    assert (file.subject, file.labels, file.complete) == ("image", ["cat", "café"], True)


def test_a_list_in_other_containers(read):
    parquet = io.BytesIO()
    pl.DataFrame(RECORDS).with_columns(pixels=pl.lit(b"\xff")).write_parquet(parquet)
    rows = [["Report"], [], *csv.reader(LIST.splitlines())]
    assert said(read(parquet.getvalue(), "a.parquet")) == LISTED
    assert said(read(workbook(Notes=[["Read me"]], Data=rows), "a.xlsx")) == LISTED
    assert said(read("\n\n".join(map(json.dumps, RECORDS)), "a.jsonl")) == LISTED
    assert said(read("\r".join(map(json.dumps, RECORDS)), "a.jsonl")) == LISTED
    assert said(read(json.dumps(RECORDS, indent=1), "a.json")) == LISTED
    assert said(read(json.dumps({row["image"]: row["labels"] for row in RECORDS}), "a.json")) == LISTED


def test_rows_are_numbered_as_the_user_sees_them(read):
    assert read("Title\n\nimage,labels\n\na.jpg,cat\n").verdicts["row"].to_list() == [5]
    assert read(workbook(S={2: ["image", "labels"], 4: ["a.jpg", "cat"]}), "a.xlsx").verdicts["row"].to_list() == [5]


def test_partial_leaves_the_other_labels_unknown(read):
    assert not read(LIST, partial=True).complete


def test_a_comma_inside_a_label_is_kept(read):
    assert read('image,labels\na.jpg,"Smith, Jo"\nb.jpg,"Smith, Al"\n').labels == ["Smith, Jo", "Smith, Al"]


def test_verdicts(read):
    file = read("Image;Label;Verdict\na;cat;Yes\na;dog;FALSE\nb;Cat;x\nb;dog;\nc;cat;0,0\n")
    assert said(file) == [
        ("a", "cat", True),
        ("a", "dog", False),
        ("b", "cat", True),
        ("b", "dog", None),
        ("c", "cat", False),
    ]
    assert not file.complete


def test_matrix(read):
    file = read("id,image,cat,tag,owl,who\n0,a,1,0,,Jo\n1,b,,,,Al\n2,c,WAHR,1.0,,Al\n")
    assert said(file) == [
        ("a", "cat", True),
        ("a", "tag", False),
        ("b", None, None),
        ("c", "cat", True),
        ("c", "tag", True),
    ]
    assert (file.labels, file.complete) == (["cat", "tag", "owl"], False)
    assert "'who'" in file.reading


def test_a_lone_column_of_verdicts_is_named_after_the_file(read):
    assert said(read("image,label\na,１\nb,0\n", "spam.csv")) == [("a", "spam", True), ("b", "spam", False)]


def test_labels_that_look_like_verdicts_or_like_column_names(read):
    assert said(read("image,labels\na,0\nb,1\n")) == [("a", "0", True), ("b", "1", True)]
    assert said(read("file,photo,page\na,1,0\n")) == [("a", "photo", True), ("a", "page", False)]


def test_parquet_labels_of_another_type_are_not_passed_over(read):
    pl.DataFrame({"image": ["a"], "labels": [[{"name": "cat"}]]}).write_parquet(stream := io.BytesIO())
    with pytest.raises(InputError, match="'labels' must hold a label"):
        read(stream.getvalue(), "a.parquet")


def test_minus_one_anywhere_means_voc_coding(read):
    assert said(read("image,cat,dog\na,0,1\nb,1,-1\n")) == [("a", "dog", True), ("b", "cat", True), ("b", "dog", False)]


def test_typed_cells(read):
    expected = [("12", "cat", True), ("12", "dog", False), ("b", "cat", False)]
    assert said(read(workbook(S=[["image", "cat", "dog"], [12, True, 0], ["b", False]]), "a.xlsx")) == expected
    lines = '{"image": 12, "cat": true, "dog": 0.0}\n{"Image": "b", "cat": false, "dog": null}'
    assert said(read(lines, "a.jsonl")) == expected


def test_pages_and_hosts(read):
    assert read("Page URL,labels\nhttps://a.org/x,news\n").subject == "page"
    file = read("domain\nhttps://Bad.example:8080/x\n*.worse.example.\nbücher[.]example\n", "spam.txt")
    assert (file.subject, file.labels, file.complete) == ("host", ["spam"], False)
    assert file.verdicts["name"].to_list() == ["bad.example", "worse.example", "xn--bcher-kva.example"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "empty"),
        ("a.csv", "image,labels\n", "no rows"),
        ("a.csv", "image,labels\na.jpg,\n", "no labels"),
        ("a.csv", "what,else\n1,2\n", "no column is called image"),
        ("a.csv", "image,score\na.jpg,0.3\n", "no column is called labels"),
        ("a.csv", LIST.encode("cp1252"), "line 2 is not UTF-8"),
        ("a.csv", 'image,labels\na.jpg,"cat\nb.jpg,dog\n', "row 2: a quotation mark"),
        ("a.csv", "image,labels\na.jpg,cat,dog\n", "row 2: 'dog' is in a column with no header"),
        ("a.csv", "image,cat\na,1\nb,0\nc,o\n", "row 4, column 'cat': 'o'"),
        ("a.csv", "image,label,correct\na,cat,no\n", "'correct' holds yes and no"),
        ("a.csv", "image,label,value\na,,1\n", "row 2: it has a value but no label"),
        ("a.csv", "image,labels" + "\n" * 5_000_001, "beyond the limits"),
        ("a.jsonl", '{"image": "a"}\n{"image": ', "line 2"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.parquet", b"PAR1 and no more", "not a readable Parquet"),
        ("a.xlsx", b"PK\x03\x04 and no more", "not a readable xlsx"),
        ("a.xlsx", workbook(S={0: ["image"] * 1000, 1_000_000: ["far away"]}), "beyond the limits"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_safely_is_refused(read, name, content, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read(content, name)


def test_a_workbook_that_unpacks_beyond_the_limit(read, monkeypatch):
    monkeypatch.setattr("tagweave.spreadsheets.xlsx.MAX_BYTES", 2**20)
    stream = io.BytesIO(workbook(S=[["image", "labels"], ["a", "cat"]]))
    with zipfile.ZipFile(stream, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * 2**20)
    with pytest.raises(InputError, match="unpacks to more"):
        read(stream.getvalue(), "a.xlsx")


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: No such file"):
        read_labels(tmp_path / "gone.csv")


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    truth=st.dictionaries(
        st.text("aé猫,;\"' ", max_size=6).map(lambda middle: f"i{middle}.jpg"),
        st.lists(st.sampled_from(["cat", 'say "hi"', "猫", "hot dog"]), min_size=1, unique=True),
        min_size=1,
    ),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_written_list_is_read_back(tmp_path_factory, truth, delimiter, encoding):
    path = tmp_path_factory.mktemp("labels") / "labels.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        rows = [(name, "|".join(labels)) for name, labels in truth.items()]
        csv.writer(file, delimiter=delimiter).writerows([("image", "labels"), *rows])
    assert said(read_labels(path)) == [(name, label, True) for name, labels in truth.items() for label in labels]


EXPORTED = "image,page,host,label,value,source\na.jpg,,,cat,0,audit\nb.jpg,,,cat,1,review"


def test_audit_answers_stay_so_when_an_export_loses_its_empty_columns(tmp_path):
    pl.read_csv(EXPORTED.encode()).drop("page", "host").write_csv(tmp_path / "a.csv")
    assert read_labels(tmp_path / "a.csv").verdicts["name", "is_audit"].rows() == [("a.jpg", True), ("b.jpg", False)]


@pytest.mark.parametrize("lost", ["label", "value"])
def test_an_export_without_its_labels_or_values_is_refused(tmp_path, lost):
    pl.read_csv(EXPORTED.encode()).drop(lost).write_csv(tmp_path / "a.csv")
    with pytest.raises(InputError, match=f"lack their column '{lost}'"):
        read_labels(tmp_path / "a.csv")
