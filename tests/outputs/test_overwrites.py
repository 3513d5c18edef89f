import shutil
from pathlib import Path

import pytest
from builders import html, picture, write, write_tree

from tagweave import Project
from tagweave.cli import run

WORK = "tagweave-workspace"


@pytest.fixture
def fitted(project):
    write_tree("site", {"a.jpg": picture(1), "index.html": html('<img src="a.jpg">'), "a.css": b"p {}"})
    write_tree(".", {"names.txt": b"nest", "test.html": b"image,labels\na.jpg,birds", "other.raw": picture(2)})
    Path("link.csv").symlink_to("train.csv")
    project.add("site")
    project.label("train.csv")
    project.fit(save="tags.model")
    return project


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_no_output_replaces_what_tagweave_reads_or_keeps(fitted, capsys, tiny_encoder):
    kept = [f"{WORK}/{name}" for name in ("verdicts.sqlite", "verdicts.sqlite-journal", "fit.safetensors", "scans/a")]
    read = [
        "birds.warc.gz",
        "train.csv",
        "link.csv",
        "site/../train.csv",
        "site/a.jpg",
        "site/index.html",
        "site/a.css",
    ]
    files = [*kept, *read, "other.raw", "site/new.jpg", f"{WORK}/{WORK}.json", str(tiny_encoder / "config.json")]
    commands = [
        *(["export", "--format", "csv", "-o", name] for name in [*files, "tags.model"]),
        *(["export", "--verdicts", "--format", "csv", "-o", name] for name in files),
        *(["fit", "--save", name] for name in [*files, "names.txt"]),
        ["evaluate", "--report", "site/index.html"],
        ["evaluate", "--truth", "test.html", "--report", "test.html"],
        ["tag", "site", "--names", "nest", "--format", "csv", "-o", "site/a.css"],
        ["tag", "site", "--names", "nest", "--format", "csv", "-o", f"{WORK}/verdicts.sqlite"],
        ["tag", "site", "--names", "nest", "-w", "new", "--format", "csv", "-o", "new/verdicts.sqlite"],
        ["tag", "site", "--names", "names.txt", "--format", "text", "-o", "names.txt"],
        ["tag", "site", "--labels", "train.csv", "-o", "link.csv"],
        ["tag", "site", "--names", "nest", "--save", "out.csv", "-o", "out.csv"],
        ["tag", "site", "--names", "nest", "-w", WORK, "-o", "train.csv"],
        ["predict", "tags.model", "site", "--format", "csv", "-o", "tags.model"],
        ["predict", "tags.model", "site", "-w", WORK, "-o", "train.csv"],
    ]
    before = contents()
    for command in commands:
        assert run(command) == 2, command
        assert "name" in capsys.readouterr().err.splitlines()[-1]
    assert contents() == before


def test_an_earlier_output_is_replaced_wherever_it_lies(fitted):
    write("site/tags.csv", "image,tags\n".encode("utf-16"))
    for _ in range(2):
        for name in "site/tags.csv", "site/tags.parquet", f"{WORK}/tags.jsonl":
            fitted.export(name)
        fitted.fit(save="tags.model")
        fitted.evaluate(report="report.html")
    assert Path("site/tags.csv").read_text().startswith("image,sha256,tags")
    assert Project(WORK).status()["images"] == 25


@pytest.mark.parametrize("how", [shutil.move, shutil.copytree])
def test_inputs_are_kept_by_the_first_command_after_a_move(fitted, tmp_path_factory, monkeypatch, how):
    monkeypatch.chdir(how(Path.cwd(), tmp_path_factory.mktemp("moved") / "project"))
    for number, name in enumerate(["train.csv", "site/index.html", "site/a.css", "birds.warc.gz"]):
        for place, command in enumerate([["export", "--format", "csv", "-o"], ["evaluate", "--report"]]):
            monkeypatch.chdir(shutil.move(Path.cwd(), Path.cwd().with_name(f"{number}-{place}")))
            before = Path(name).read_bytes()
            assert run([*command, name]) == 2, (command, name)
            assert Path(name).read_bytes() == before
