"""Fitting, saving, predicting and explaining, on real workspaces."""

import json
from pathlib import Path

import numpy as np
import pytest
from builders import html, picture, response, write_tree, write_warc
from review_api import opened
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from scipy.special import logit
from sites import SECTIONS, image_url, read_rows, section_records

from tagweave import InputError, Project
from tagweave.cli import run
from tagweave.features.embedding import Embedder
from tagweave.features.graph import link_graph
from tagweave.features.text import text_fields
from tagweave.learning.signals import few_shot, links, zero_shot
from tagweave.scoring.model import read_model
from tagweave.scoring.predicting import score_images
from tagweave.scoring.reasons import reasons
from tagweave.workspace.models import schema
from tagweave.workspace.store import Workspace


def tags_by_address(project):
    project.export("tags.csv")
    return {row["image"]: row["tags"] for row in read_rows(Path("tags.csv"))}


def test_the_catalog_as_text_and_as_a_graph(tmp_path, tiny_encoder):
    head = '<meta name="description" content="About waders">'
    body = (
        '<p>It waits.</p><img src="/greyHeron.jpg" alt="A heron"><a href="/b">1</a><a href="/b">2</a><a href="/b">3</a>'
    )
    records = [
        response("https://zoo.example/a", html(body, "Birds", head)),
        response("https://zoo.example/b", html("")),
        response("https://zoo.example/greyHeron.jpg", picture()),
    ]
    Project(tmp_path / "w").add(write_warc(tmp_path / "zoo.warc", records), encoder=tiny_encoder)
    catalog = Workspace(tmp_path / "w").catalog
    [fields] = text_fields(catalog).collect().to_dicts()
    assert fields["own"] == "A heron\nzoo example grey Heron"
    assert "It waits." in fields["nearby"]
    assert fields["page"] == "Birds\nAbout waders\nzoo example a"
    assert link_graph(catalog).toarray().tolist() == [[0, 0, 0], [2, 0, 3], [0, 0, 0]]


@pytest.mark.parametrize("use", ["text", "links", "text,links"])
def test_words_or_links_tell_the_sections_apart(project, use):
    project.label("train.csv")
    first = project.fit(use=use)
    assert all(tags in address and tags for address, tags in tags_by_address(project).items())
    np.testing.assert_array_equal(project.fit(use=use).probabilities, first.probabilities)


@pytest.mark.parametrize("use", ["pixels", "text", "links", "pixels,text", "pixels,links"])
def test_a_signal_that_is_not_used_has_no_effect_and_the_saved_model_works_without_it(project, use):
    project.label("train.csv")
    project.fit(use=use, save="tags.model")
    [record] = project.inspect(image_url("birds", 4, 0))
    effects = record["reasons"]["birds"]["effects"]
    assert {signal for signal in ("pixels", "text", "links") if effects[signal]} == set(use.split(","))
    project.predict("tags.model", output="predicted.csv")
    assert all(0 < float(row["p_birds"]) < 1 for row in read_rows(Path("predicted.csv")))


def test_a_name_alone_finds_its_mentions(project):
    project.fit(["heron", "harbours"], use="text,links")
    tags = tags_by_address(project)
    assert (tags[image_url("birds", 3, 0)], tags[image_url("boats", 3, 0)]) == ("heron", "harbours")


def test_a_label_that_cannot_be_learnt_is_named_and_the_rest_go_on(project, capsys):
    project.label("train.csv")
    fit = project.fit(["class_3"], use="text,links")
    assert "No image is tagged class_3: there is no positive example" in capsys.readouterr().err
    assert (fit.probabilities >= fit.thresholds).sum(axis=0).tolist() == [0, 12, 12]


def test_nothing_learnable_is_an_error(project):
    with pytest.raises(InputError, match="describes nothing"):
        project.fit(["class_3"])
    with pytest.raises(InputError, match="needs a mention"):
        project.fit(["zebra"], use="text")


def test_a_flat_folder_has_no_links_to_learn_from(tmp_path, tiny_encoder):
    project = Project(tmp_path / "w")
    project.add(write_tree(tmp_path / "photos", {f"{n}.jpg": picture(n) for n in range(3)}), encoder=tiny_encoder)
    (tmp_path / "train.csv").write_text("image,labels\n0.jpg,red\n1.jpg,\n")
    project.label(tmp_path / "train.csv")
    with pytest.raises(InputError, match="no links to learn from"):
        project.fit(use="links")


def test_reasons_name_the_words_and_pages(project):
    project.label("train.csv")
    fit, workspace = project.fit(use="text,links"), Workspace(project.path)
    address = image_url("birds", 4, 0)
    [why] = reasons(workspace, fit, workspace.catalog.addresses.filter(address=address).collect()["image_id"].to_list())
    assert list(why) == ["birds", "boats"]
    assert why["birds"]["effects"]["text"] > 0 > why["boats"]["effects"]["text"]
    assert why["birds"]["shares"]["pixels"] == why["birds"]["shares"]["name"] == 0
    assert sum(why["birds"]["shares"].values()) == pytest.approx(1, abs=0.01)
    assert {word["word"] for word in why["birds"]["words"]} == {"birds", *SECTIONS["birds"].split()}
    assert [page["page"] for page in why["birds"]["pages"]] == ["https://birds.example/4.html"]


def assert_adds_up(why):
    assert logit(why["start"]) + sum(why["effects"].values()) == pytest.approx(logit(why["probability"]), abs=0.05)


@pytest.mark.parametrize("names", [[], ["animal>birds"]])
def test_reasons_add_up_and_credit_a_verdict_to_the_user(project, capsys, names):
    project.label("train.csv")
    project.fit(names)
    judged, unjudged = image_url("birds", 0, 0), image_url("birds", 4, 0)
    assert run(["inspect", "--json"]) == 0
    records = {record["image"]: record for record in map(json.loads, capsys.readouterr().out.splitlines())}
    assert len(records) == 24
    for record in records.values():
        for why in record["reasons"].values():
            assert_adds_up(why)
    yes, no = (records[judged]["reasons"][label]["effects"]["verdict"] for label in SECTIONS)
    assert yes > 1 > -1 > no
    assert records[unjudged]["reasons"]["birds"]["effects"]["verdict"] == 0
    with opened(Path(project.path)) as api:
        api.settled()
        why = api.get(f"images/{records[judged]['sha256']}/reasons", label="birds")
    assert_adds_up(why)
    assert why["effects"]["verdict"] == yes


def test_the_same_verdicts_give_the_same_export_through_review_and_through_a_file(project, crawl, tiny_encoder):
    project.label("train.csv")
    project.export("file.csv")
    (reviewed := Project("reviewed")).add(crawl, encoder=tiny_encoder)
    rows = read_rows(Path("train.csv"))
    with opened(Path("reviewed")) as api:
        for label in SECTIONS:
            for batch in rows[1::2], rows[::2]:
                api.say(label, {row["image"]: row["labels"] == label for row in batch})
                api.settled()
    reviewed.export("review.csv")
    assert read_rows(Path("review.csv")) == read_rows(Path("file.csv"))


def test_the_schema_lists_the_inputs_of_each_step():
    steps = {"name_inputs": zero_shot, "content_inputs": few_shot, "link_inputs": links}
    assert {axis: step.INPUTS for axis, step in steps.items()} == schema.INPUTS


def test_a_saved_model_tags_a_new_crawl_and_one_captioned_image(project):
    project.label("train.csv")
    project.fit(save="tags.model")
    new = [write_warc(Path(f"new-{section}.warc"), section_records(section, 9)) for section in SECTIONS]
    Project("other").predict("tags.model", new, output="new.csv")
    rows = read_rows(Path("new.csv"))
    assert len(rows) == 36
    assert all(row["tags"] and row["tags"] in row["image"] for row in rows)

    model = read_model(Path("tags.model"))
    with Embedder(model.encoder) as embedder:
        [(_, embedded)] = embedder.embed([("upload", picture(99))])
    fits = [score_images(model, [embedded], [text]) for text in SECTIONS.values()]
    assert [model.labels[fit.probabilities.argmax()] for fit in fits] == list(SECTIONS)


def test_a_newer_or_damaged_model_is_refused(project):
    project.fit(["heron"], use="text", save="tags.model")
    with safe_open("tags.model", "numpy") as file:
        [(key, header)] = file.metadata().items()
    save_file(load_file("tags.model"), "new.model", {key: json.dumps(json.loads(header) | {"format": 99})})
    Path("cut.model").write_bytes(Path("tags.model").read_bytes()[:-9])
    for name, cause in (
        ("new.model", "format 99"),
        ("cut.model", "damaged"),
        ("train.csv", "not a model"),
        ("x", "no model"),
    ):
        with pytest.raises(InputError, match=cause):
            read_model(Path(name))


def test_names_tag_real_photos_in_any_language_and_an_absent_one_tags_none(tmp_path, example_site):
    project = Project(tmp_path / "w")
    project.add(example_site / "photos")
    fit = project.fit(["cat", "猫", "class_1=a cup of coffee", "giraffe"])
    cat, chinese, coffee, giraffe = (fit.probabilities >= fit.thresholds).T
    assert cat.sum() == coffee.sum() == 1
    assert (cat == chinese).all()
    assert not (giraffe | (cat & coffee)).any()
