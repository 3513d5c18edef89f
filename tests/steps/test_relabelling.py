"""Importing again, renaming, forgetting, and the verdicts' own export."""

import os
import shutil
import time
from pathlib import Path

import polars as pl
import pytest
from builders import picture, write, write_tree
from review_api import opened
from sites import image_url, read_rows

from tagweave import InputError, Project
from tagweave.cli import run
from tagweave.labels.entries import ThresholdChosen
from tagweave.sources.metadata.packet import Packet
from tagweave.workspace.store import Workspace

A, B, C = (image_url("birds", page, 0) for page in range(3))
PAGE = "https://birds.example/0.html"


def label(project, name, text, **options):
    Path(name).write_text(text)
    return project.label(name, **options)


def said(project):
    project.export("said.jsonl", verdicts=True)
    rows = pl.read_ndjson("said.jsonl").rows(named=True) if Path("said.jsonl").stat().st_size else []
    return {(row["image"] or row["page"] or row["host"], row["label"]): row["value"] for row in rows}


def test_only_the_changed_rows_of_a_file_are_new(project):
    label(project, "a.csv", f"image,labels\n{A},cat\n{B},cat\n{C},\n")
    label(project, "fixes.csv", f"image,label,value\n{A},cat,0\n{B},cat,0\n{C},cat,1\n{C},dog,1\n")
    project.fit()
    label(project, "a.csv", f"image;labels\n{C};\n{B};Cat.\n{A};cat\n")
    assert project.status()["fit"] == "current"
    label(project, "a.csv", f"image,labels\n{A},cat|dog\n{B},\n{C},\n")
    label(project, "a.csv", f"image,labels\n{A},cat|dog\n{B},cat\n{C},\n")
    assert said(project) == {(A, "cat"): 0, (A, "dog"): 1, (B, "cat"): 1, (B, "dog"): 0, (C, "cat"): 1, (C, "dog"): 1}


def test_a_row_keeps_its_age_while_its_image_is_away_or_edited(project):
    write_tree("photos", {"a.jpg": picture(1), "b.jpg": picture(2)})
    project.add("photos")
    text = f"image,label,value\na.jpg,cat,1\nb.jpg,cat,1\n{A},cat,1\n"
    label(project, "a.csv", text)
    label(project, "fixes.csv", "image,label,value\na.jpg,cat,0\n")
    project.remove("photos")
    label(project, "a.csv", text)
    write("photos/a.jpg", picture(1)[:2] + b"\xff\xfe\x00\x06note" + picture(1)[2:])
    project.add("photos")
    wanted = {("photos/a.jpg", "cat"): 0, ("photos/b.jpg", "cat"): 1, (A, "cat"): 1}
    assert said(project) == wanted
    label(project, "a.csv", text)
    assert said(project) == wanted


def test_a_difficult_object_does_not_erase_a_verdict(project):
    write_tree("photos", {"a.jpg": picture(1), "b.jpg": picture(2)})
    project.add("photos")
    label(project, "a.csv", "image,label,value\na.jpg,cat,1\n")
    annotation = (
        "<annotation><filename>{}.jpg</filename><object><name>cat</name><difficult>{}</difficult></object></annotation>"
    )
    project.label(
        write_tree("voc", {f"{name}.xml": annotation.format(name, hard).encode() for name, hard in ("a1", "b0")})
    )
    assert said(project) == {("photos/a.jpg", "cat"): 1, ("photos/b.jpg", "cat"): 1}


def test_a_label_file_is_known_again_after_the_workspace_alone_has_moved(project):
    label(project, "a.csv", f"image,labels\n{A},cat\n{B},cat\n")
    moved = Project(shutil.move(project.path, Path("elsewhere/deep/work").absolute()))
    label(moved, "a.csv", f"image,labels\n{A},cat\n")
    assert said(moved) == {(A, "cat"): 1}
    assert moved.status()["label_files"] == [str(Path("a.csv").resolve())]


def test_contradictions_within_a_file_are_listed(project, capsys):
    result = label(project, "a.csv", f"image,label,value\n{A},cat,yes\n{B},cat,yes\nbirds.example/0-0.jpg,Cat.,no\n")
    assert result.contradictions == [f"cat: yes in row 2 ({A}), no in row 4 (birds.example/0-0.jpg)"]
    assert result.contradictions[0] in capsys.readouterr().err
    assert said(project) == {(A, "cat"): 0, (B, "cat"): 1}


@pytest.mark.parametrize("names", ["a|b", ["a|b"], {"a|b": "a thing"}, {"": "a thing"}, {"a" * 201: ""}])
def test_python_takes_no_name_that_the_command_refuses(project, names):
    with pytest.raises(InputError, match="label"):
        project.fit(names)
    assert project.status()["labels"] == []


def test_spellings_of_a_label_are_one_label_everywhere(project):
    label(project, "a.csv", f"image,labels\n{A},cat\n")
    label(project, "b.csv", f"image,labels\n{B},Cat.\n")
    assert project.fit({" ｃａｔ ": "a pet cat"}).labels == ["cat"]
    project.export("ranked.csv", rank="CAT.")
    with opened(project.path) as api:
        api.say("cat.", {C: False})
        assert api.said("Cat") == {A: True, B: True, C: False}


def test_a_rename_carries_everything_and_outlasts_the_files_own_spelling(project, capsys):
    label(project, "a.csv", f"image,labels\n{A},brid\n{B},\n")
    project.fit("brid=a small bird,boat")
    Workspace(project.path).verdicts.append(ThresholdChosen("brid", 0.25))
    assert run(["rename", "Brid", "bird"]) == 0
    label(project, "a.csv", f"image,labels\n{A},brid\n{B},\n{C},brid\n")
    assert "'brid' is read as 'bird'" in capsys.readouterr().err
    assert said(project) == {(A, "bird"): 1, (B, "bird"): 0, (C, "bird"): 1}
    project.rename("boat", "ship")
    assert project.fit().settings.names == {"bird": "a small bird", "ship": "ship"}
    assert Workspace(project.path).verdicts.history().thresholds == {"bird": 0.25}
    project.rename("bird", "Bird")
    assert project.status()["labels"] == ["Bird", "ship"]


def test_a_merge_keeps_the_yeses_of_both_labels_of_a_list(project, capsys):
    label(project, "a.csv", f"image,labels\n{A},puppy\n{B},dog\n{C},\n")
    project.rename("puppy", "DOG")
    assert "disagreed on 2 items" in capsys.readouterr().err
    assert said(project) == {(A, "dog"): 1, (B, "dog"): 1, (C, "dog"): 0}


def test_a_rename_and_a_forgotten_label_reach_the_sidecars(project):
    write_tree("photos", {"a.jpg": picture(1), "b.jpg": picture(2)})
    project.add("photos")
    label(project, "a.csv", "image,labels\na.jpg,cta|dog|owl\nb.jpg,\n")
    project.export("photos", format="xmp")
    project.rename("cta", "kitten")
    project.rename("kitten", "cat")
    project.forget(label="owl")
    project.export("photos", format="xmp")
    text = Path("photos/a.jpg.xmp").read_text()
    assert [word for word in ("cta", "kitten", "cat", "dog", "owl") if f">{word}<" in text] == ["cat", "dog"]


def test_a_tag_deleted_from_a_sidecar_comes_back_only_with_a_later_yes(project):
    project.add(write_tree("photos", {"a.jpg": picture(1), "b.jpg": picture(2)}))
    label(project, "a.csv", "image,labels\na.jpg,cat\nb.jpg,\n")
    project.export("photos", format="xmp")
    sidecar = Path("photos/a.jpg.xmp")
    (packet := Packet.from_sidecar(sidecar)).remove("digiKam:TagsList", ["cat"])
    sidecar.write_bytes(packet.to_bytes())

    def is_tagged():
        project.export("photos", format="xmp")
        return Packet.from_sidecar(sidecar).values("dc:subject") == ["cat"]

    assert not is_tagged()
    os.utime(sidecar, (time.time() - 60,) * 2)
    label(project, "b.csv", "image,labels\na.jpg,cat\n")
    assert is_tagged()


def test_forgetting_a_file_brings_back_what_it_overruled(project):
    label(project, "a.csv", f"image,labels\n{A},cat\n")
    label(project, "b.csv", f"image,labels\n{A},dog\n{B},cat\n")
    Path("b.csv").unlink()
    assert run(["forget", "--file", "b.csv"]) == 0
    assert (said(project), project.status()["labels"], project.status()["labelled"]) == ({(A, "cat"): 1}, ["cat"], 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["forget"], "either"),
        (["forget", "--label", "birds", "--file", "train.csv"], "either"),
        (["forget", "--label", "cats"], "The labels: birds, boats"),
        (["forget", "--file", "test.csv"], "train.csv"),
        (["rename", "cats", "dogs"], "no label 'cats'"),
        (["rename", "birds", "a|b"], "holds '|'"),
        (["rename", "birds", " "], "empty"),
        (["export", "--verdicts", "--per", "page"], "table of its own"),
    ],
)
def test_a_wrong_request_changes_nothing(project, capsys, arguments, cause):
    project.label("train.csv")
    before = said(project)
    assert run(arguments) == 2
    assert cause in capsys.readouterr().err
    assert said(project) == before


@pytest.mark.parametrize("name", ["verdicts.csv", "verdicts.parquet", "verdicts.jsonl"])
def test_exported_verdicts_are_read_back_whole(project, name):
    fresh = Project(shutil.copytree(project.path, "fresh"))
    label(project, "a.csv", f"image,labels\n{A},cat|-1 day\n{B},\n")
    with opened(project.path) as api:
        api.say("cat", {B: True})
        api.say("cat", {C: False}, audit=True)
        api.say("cat", {PAGE: True}, "page")
        api.say("cat", {"boats.example": False}, "host")
    project.export(name, verdicts=True)
    fresh.label(name)
    tables = []
    for each in project, fresh:
        each.export("again.csv", verdicts=True)
        tables.append([list(row.values()) for row in read_rows(Path("again.csv"))])
    assert list(read_rows(Path("again.csv"))[0]) == ["image", "page", "host", "label", "value", "source", "time"]
    assert sorted(row[:6] for row in tables[0]) == [
        ["", "", "boats.example", "cat", "0", "review"],
        ["", PAGE, "", "cat", "1", "review"],
        [A, "", "", "'-1 day", "1", "file"],
        [A, "", "", "cat", "1", "file"],
        [B, "", "", "'-1 day", "0", "file"],
        [B, "", "", "cat", "1", "review"],
        [C, "", "", "cat", "0", "audit"],
    ]
    as_imported = [[*row[:5], "audit" if row[5] == "audit" else "file"] for row in tables[0]]
    assert sorted(row[:6] for row in tables[1]) == sorted(as_imported)
    assert pl.Series([row[6] for row in tables[0]]).str.to_datetime(time_zone="UTC").null_count() == 0


def test_names_and_the_precision_stay_until_they_are_taken_back(project, capsys):
    project.fit("nest=a bird's nest,sail", precision=0.9)
    project.tag(names="Nest,keel", output="tags.csv")
    assert "earlier names stay too: sail" in capsys.readouterr().err
    Workspace(project.path).fit_file.unlink()
    settings = project.fit().settings
    assert (settings.names, settings.precision) == ({"nest": "a bird's nest", "sail": "sail", "keel": "keel"}, 0.9)
    project.label("train.csv")
    fit = project.fit("", precision="F1")
    assert (fit.labels, fit.settings.precision, project.status()["fit"]) == (["birds", "boats"], None, "current")


def test_a_fit_that_fails_leaves_no_name_behind(project):
    with pytest.raises(InputError, match="describes nothing"):
        project.fit("class_3", precision=0.9)
    assert (project.status()["labels"], project.fit("nest").settings.precision) == ([], None)
