import json
import subprocess
import sys
from pathlib import Path

import pytest
from builders import write
from sites import image_url, read_rows

from tagweave.cli import run


def test_the_example_site_is_tagged_from_names_alone(example_site, tmp_path):
    names = "cat,horse,rocket,astronaut,coffee,coins"
    assert run(["tag", str(example_site), "--names", names, "-o", str(tmp_path / "tags.csv")]) == 0
    tags = {Path(row["image"]).stem: row["tags"].split("|") for row in read_rows(tmp_path / "tags.csv")}
    for number, name in {
        "01": "astronaut",
        "02": "rocket",
        "04": "cat",
        "05": "coffee",
        "07": "coins",
        "11": "horse",
    }.items():
        assert name in tags[number]
    assert tags["08"] == tags["09"] == tags["10"] == [""]


def test_runs_without_a_workspace_share_vectors_and_nothing_else(crawl, tiny_encoder, tmp_path):
    options = ["--encoder", str(tiny_encoder), "-o", "out.csv"]
    assert run(["tag", *crawl, "--labels", "train.csv", *options]) == 0
    shards = list((tmp_path / ".shared-vectors").rglob("*.parquet"))
    assert run(["tag", crawl[0], "--names", "nest", *options]) == 0
    rows = read_rows(tmp_path / "out.csv")
    assert (len(rows), [name for name in rows[0] if name.startswith("p_")]) == (12, ["p_nest"])
    assert list((tmp_path / ".shared-vectors").rglob("*.parquet")) == shards != []
    assert not Path("tagweave-workspace").exists()


def test_a_saved_model_tags_another_crawl(project, crawl, tmp_path):
    assert run(["label", "train.csv"]) == run(["fit", "--save", "model"]) == 0
    assert run(["predict", "model", crawl[1], "-o", "out.csv"]) == 0
    rows = read_rows(tmp_path / "out.csv")
    assert len(rows) == 12 and all(float(row["p_boats"]) > float(row["p_birds"]) for row in rows)


def test_status_and_inspect(project, capsys):
    def output(*arguments):
        assert run(arguments) == 0
        return capsys.readouterr().out

    project.label("train.csv")
    project.fit()
    assert json.loads(output("status", "--json"))["images"] == 24
    assert "24 images, 12 pages, 24 links" in output("status")
    record = json.loads(output("inspect", "--json", image_url("boats", 4, 0)))
    assert (record["pages"], record["width"], record["height"]) == (["https://boats.example/4.html"], 64, 48)
    assert "harbour" in record["text"] and next(iter(record["reasons"])) == "boats"
    assert "Scores   boats" in output("inspect", "boats.example/4-0")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("add nowhere.warc.gz", "nowhere.warc.gz: no such file"),
        ("add notes.warc", "notes.warc: is damaged, or is not a web archive"),
        ("add birds.warc.gz --min-size 0", "1 or more"),
        ("add birds.warc.gz --encoder ./nowhere", "no encoder folder"),
        ("label nowhere.csv", "nowhere.csv"),
        ("label lost.csv", "lost.csv: none of its rows matches"),
        ("fit", "nothing to learn"),
        ("fit --names cat --use smell", "--use takes"),
        ("fit --names cat --precision 95", "such as 0.95"),
        ("tag birds.warc.gz -o out.csv", "--names"),
        ("tag birds.warc.gz --labels train.csv -o train.csv", "is an input"),
        ("tag birds.warc.gz --names cat -o out.doc", "cannot tell the format"),
        ("tag birds.warc.gz --names cat -o train.csv/out.csv", "train.csv is not a folder"),
        ("predict nowhere birds.warc.gz -o out.csv", "nowhere"),
        ("inspect lost.jpg", "lost.jpg"),
        ("status -w nowhere", "no workspace at nowhere"),
        ("crawl -o out.warc.gz", "either a URL"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(project, capsys, arguments, message):
    write("notes.warc", b"Just some notes.")
    write("lost.csv", b"image,labels\nlost.jpg,cat\n")
    before = project.status()
    capsys.readouterr()
    assert run([*arguments.split(), "--quiet"]) == 2
    printed = capsys.readouterr()
    assert message in printed.err and printed.err.count("tagweave: ") == 1 and not printed.out
    assert project.status() == before


@pytest.mark.parametrize("arguments", ["--help", "status"])
def test_quick_commands_import_nothing_heavy(project, arguments):
    project.fit("cat")
    command = [sys.executable, "-X", "importtime", "-m", "tagweave", arguments]
    imported = {
        line.split()[-1]
        for line in subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    }
    assert "tagweave.cli" in imported and not imported & {"numpy", "polars", "torch"}
