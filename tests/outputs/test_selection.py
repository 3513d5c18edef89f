import json
import tarfile
from pathlib import Path

import polars as pl
import pytest
from sites import read_rows

from tagweave import InputError
from tagweave.cli import run


def test_the_table_is_what_export_writes(fitted):
    for per in "image", "capture", "page", "host", "year":
        fitted.export("out.parquet", per=per)
        assert fitted.table(per).equals(pl.read_parquet("out.parquet"))


def test_conditions_equal_the_same_filter_on_the_whole_table(fitted):
    whole = fitted.table()
    middle = float(whole["size"].median())
    conditions = {
        "p_birds > 0.5 AND width >= 64": pl.col("p_birds") > 0.5,
        "P_Birds > 0.5 and Width > 64": pl.lit(False),
        f"size <= {middle} OR host = 'boats.example'": (pl.col("size") <= middle) | (pl.col("host") == "boats.example"),
        "tags LIKE '%boats%' AND confirmed = ''": (pl.col("p_boats") > 0.5) & (pl.col("confirmed").list.len() == 0),
        '"p_boats" > avg(p_boats) -- a remark': pl.col("p_boats") > pl.col("p_boats").mean(),
        "caption = 'x'": pl.lit(False),
        "1 = 1": pl.lit(True),
    }
    for where, expected in conditions.items():
        assert fitted.table(where=where).equals(whole.filter(expected)), where


def test_tagged_takes_any_of_its_labels_and_top_the_likeliest(fitted):
    birds = fitted.table().filter(pl.col("tags").list.contains("birds"))
    assert fitted.table(tagged="BIRDS").equals(birds)
    assert fitted.table(tagged="birds,boats").height == fitted.table(tagged=["boats", "birds"]).height == 24
    assert (
        fitted.table(tagged="birds", top=5)["p_birds"].to_list()
        == birds["p_birds"].top_k(5).sort(descending=True).to_list()
    )
    ranked = fitted.table(rank="boats", where="p_birds > 0.5", top=3)
    assert ranked["rank"].to_list() == [1, 2, 3]
    assert ranked["p_boats"][0] == birds["p_boats"].max()
    assert fitted.table("host", tagged="boats")["host"].to_list() == ["boats.example"]
    assert fitted.table(top=10**12).height == 24


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--where", "p_dog > 0.5"], "no column 'p_dog'"),
        (["--where", 'host = "birds.example"'], "single quotes"),
        (["--where", "width >"], "not a SQL condition"),
        (["--where", "width > 5 high"], "not a SQL condition"),
        (["--where", "width > 5) OR (1 = 1; DROP TABLE x"], "not a SQL condition"),
        (["--where", ""], "not a SQL condition"),
        (["--where", "width"], "neither true nor false"),
        (["--where", "host > 5"], "cannot be worked out"),
        (["--where", "(" * 3000 + "1=1" + ")" * 3000], "not a SQL condition"),
        (["--tagged", "dog"], "no label 'dog' for --tagged. The labels: birds, boats"),
        (["--top", "0"], "1 or more"),
        (["--per", "host"], "does not go with --per host"),
    ],
)
def test_a_wrong_selection_writes_nothing(fitted, capsys, options, cause):
    assert run(["export", "--format", "files", "-o", "out", *options]) == 2
    assert cause in capsys.readouterr().err
    assert not Path("out").exists()


def test_every_format_takes_the_same_selection(fitted):
    options = {"tagged": "birds", "where": "image LIKE '%-1.jpg'", "top": 4, "unique": True}
    expected = set(fitted.table(**options)["image"])
    assert len(expected) == 4
    for format in "csv", "files", "webdataset", "cdxj", "xmp":
        fitted.export(format, format=format, **options)
    fitted.export("gallery.html", **options)
    with tarfile.open("webdataset/00000.tar") as shard:
        samples = [json.load(shard.extractfile(member)) for member in shard if member.name.endswith(".json")]
    assert {row["image"] for row in read_rows(Path("csv"))} == expected
    assert {row["address"] for row in read_rows(Path("files/metadata.csv"))} == expected
    assert {sample["url"] for sample in samples} == expected
    assert {json.loads(line.split(" ", 2)[2])["url"] for line in Path("cdxj").read_text().splitlines()} == expected
    assert {f"https://birds.example/{file.stem}" for file in Path("xmp").rglob("*.xmp")} == expected
    assert {image for image in fitted.table()["image"] if image in Path("gallery.html").read_text()} == expected


def test_a_selection_needs_no_labels(project):
    assert project.table(where="host = 'birds.example'", top=20).height == 12
    with pytest.raises(InputError, match="tagweave discover"):
        project.export("out.csv")
