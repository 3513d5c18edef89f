"""Parents and one-of groups, from the command to the export and back."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sites import image_url

from tagweave import InputError, Project
from tagweave.cli import run
from tagweave.labels.entries import Named
from tagweave.labels.taxonomy import Taxonomy
from tagweave.scoring.settings import FitRequest
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.standing import read_targets

A, B, C = (image_url("birds", page, 0) for page in range(3))
PAGE = "https://birds.example/0.html"


def label(project, text, name="a.csv"):
    Path(name).write_text(text)
    project.label(name)


def name(project, names=None, one_of=None):
    """As `fit` does, without the fit."""
    store = Workspace(project.path).verdicts
    for change in FitRequest.checked(names, "pixels", None, None, one_of).changes(store.history()):
        store.append(change)


def taxonomy(project):
    return Workspace(project.path).verdicts.history().taxonomy


def trained(project, address):
    workspace = Workspace(project.path)
    truth, image = read_targets(workspace), workspace.catalog.addresses.filter(address=address).collect()["image_id"][0]
    return {label: value for label, value in zip(truth.labels, truth.y[image], strict=True) if not np.isnan(value)}


def exported(project, **options):
    project.export("tags.parquet", **options)
    table = pl.read_parquet("tags.parquet")
    return {subject: set(tags) for subject, tags in table.select(pl.first(), "tags").rows()}


def test_every_export_follows_parents_groups_and_verdicts(project, crawl, capsys):
    label(project, f"image,page,host,label,value\n{A},,,dog,1\n{B},,,day,0\n{C},,,animal,0\n,{PAGE},,cat,1\n")
    options = ["--names", "animal>dog,animal>cat", "--one-of", "day,night", "--one-of", "red,green,blue"]
    assert run(["fit", *options, "--save", "tags.model"]) == 0
    printed, images = capsys.readouterr().err, exported(project)
    assert f"{sum('night' in tags for tags in images.values())} night (one of)" in printed
    assert f"{sum('dog' in tags for tags in images.values())} dog (0." in printed
    assert images[A] >= {"dog", "animal"}
    assert "night" in images[B]
    assert not images[C] & {"animal", "dog", "cat"}
    assert exported(project, per="page")[PAGE] >= {"cat", "animal"}
    assert exported(project, per="host")["birds.example"] >= {"cat", "animal", "night"}
    assert exported(project, rank="night") == {image: tags & {"night"} for image, tags in images.items()}

    Project("elsewhere").predict("tags.model", crawl, output="new.parquet")
    for tags in [*images.values(), *map(set, pl.read_parquet("new.parquet")["tags"])]:
        assert len(tags & {"day", "night"}) == len(tags & {"red", "green", "blue"}) == 1
        assert "animal" in tags or not tags & {"dog", "cat"}

    Path("test.csv").write_text("image,labels\n" + "".join(f"{image_url('boats', n, 0)},night|dog\n" for n in range(6)))
    figures, boats = project.evaluate("test.csv")["labels"], [images[image_url("boats", n, 0)] for n in range(6)]
    assert (figures["animal"]["positives"], figures["day"]["negatives"]) == (6, 6)
    assert figures["night"]["recall"] == pytest.approx(np.mean(["night" in tags for tags in boats]))


def test_a_new_group_trains_the_fit_that_names_it(project):
    label(project, "image,labels\n" + "".join(f"{image_url('birds', n, 0)},class 1\n" for n in range(4)))
    first = project.fit(one_of=[["class 1", "class 2"]]).probabilities
    assert (project.fit().probabilities == first).all()


def test_a_list_says_no_to_a_parent_only_without_its_child(project):
    label(project, f"image,labels\n{A},animal|dog\n{B},animal\n{C},\n")
    label(project, f"image,labels\n{A},animal>dog\n{B},Animal\n{C},\n")
    assert [trained(project, image) for image in (A, B, C)] == [
        {"animal": 1, "dog": 1},
        {"animal": 1, "dog": 0},
        {"animal": 0, "dog": 0},
    ]
    project.forget(file="a.csv")
    name(project, "animal,dog")
    assert taxonomy(project) == Taxonomy()


def test_an_audit_answer_implies_nothing_for_training(project):
    label(project, f"image,page,host,label,value,source\n{A},,,animal>dog,1,audit\n{B},,,dog,1,review\n")
    assert (trained(project, A), trained(project, B)) == ({}, {"animal": 1, "dog": 1})


def test_the_verdicts_export_keeps_parents_and_which_verdict_won(project, crawl, tiny_encoder, capsys):
    Workspace(project.path).verdicts.append(Named("left>right", "left>right", "command"))
    label(project, f"image,label,value\n{A},animal>dog>puppy,1\n{B},puppy,1\n{C},left>right,1\n")
    label(project, f"image,label,value\n{A},dog,0\n", "later.csv")
    name(project, one_of="day,late night")
    project.export("said.csv", verdicts=True)
    assert "--one-of 'day,late night'" in capsys.readouterr().err
    other = Project("other")
    other.add(crawl, encoder=tiny_encoder)
    other.label("said.csv")
    assert taxonomy(other).parents == taxonomy(project).parents == {"dog": "animal", "puppy": "dog"}
    wanted = [{"dog": 0, "puppy": 0}, {"animal": 1, "dog": 1, "puppy": 1}, {"left>right": 1}]
    assert [trained(other, image) for image in (A, B, C)] == [trained(project, image) for image in (A, B, C)] == wanted


def test_parents_and_groups_follow_renaming_and_forgetting(project):
    name(project, "animal>dog>puppy,pet>hound", [["day", "dusk", "night"]])
    project.rename("dog", "canine")
    project.rename("hound", "canine")
    project.rename("day", "time>noon")
    assert taxonomy(project) == Taxonomy(
        {"canine": "animal", "puppy": "canine", "noon": "time"}, [["noon", "dusk", "night"]]
    )
    project.forget(label="canine")
    project.rename("dusk", "night")
    assert taxonomy(project) == Taxonomy({"puppy": "animal", "noon": "time"}, [["noon", "night"]])
    project.forget(label="noon")
    name(project, "noon,a>b>c")
    project.rename("a", "c")
    assert taxonomy(project) == Taxonomy({"puppy": "animal", "c": "b"})


def test_parents_and_groups_can_be_changed_and_taken_back(project):
    label(project, f"image,labels\n{A},animal>dog\n{B},animal>cat\n")
    name(project, "pet>dog,>cat", ["day,night", "red,blue"])
    label(project, f"image,labels\n{A},animal>dog\n{B},animal>cat\n{C},animal>owl\n")
    name(project, one_of=["day,dusk,night"])
    parents = {"dog": "pet", "owl": "animal"}
    assert taxonomy(project) == Taxonomy(parents, [["red", "blue"], ["day", "dusk", "night"]])
    name(project, one_of="")
    assert taxonomy(project) == Taxonomy(parents)


def test_what_does_not_fit_is_refused_before_any_work(project):
    name(project, "animal>dog", "cat,owl")
    with pytest.raises(InputError, match="circle"):
        project.tag("no such folder", names="dog>animal")
    with pytest.raises(InputError, match="'cat' is below 'owl'"):
        label(project, f"image,labels\n{A},owl>cat\n")
    with pytest.raises(InputError, match=r"a\.csv.*given two"):
        label(project, f"image,labels\n{A},animal>dog\n{B},pet>dog\n")
    assert taxonomy(project) == Taxonomy({"dog": "animal"}, [["cat", "owl"]])
