"""Parents, groups and audited thresholds in review, and that the commands agree with it."""

import polars as pl
import pytest
from review_api import BLUE, RED, opened

from tagweave import Project
from tagweave.cli import run


@pytest.fixture(scope="module")
def api(copy_workspace):
    with opened(copy_workspace()) as api:
        yield api


def exported(api, label):
    Project(api.path, verbose=False).export(path := api.path.parent / "tags.parquet")
    return set(pl.read_parquet(path).filter(pl.col("tags").list.contains(label))["image"])


def test_parents_and_groups_hold_in_review(api, red_picture):
    assert api.call("POST", "labels", json={"name": "colour>red"})["parent"] == "colour"
    group = api.call("POST", "labels/several", json={"names": "red,blue", "one_of": True})
    assert [label["one_of"] for label in group] == [["red", "blue"]] * 2
    api.say("colour>red", dict.fromkeys(RED[:6], True))
    api.say("blue", dict.fromkeys(BLUE[:12], True))
    api.say("blue", {RED[0]: True})
    api.say("red", {BLUE[0]: True, RED[0]: True})
    api.settled()
    red, blue = exported(api, "red"), exported(api, "blue")
    assert (len(red) + len(blue), red & blue) == (91, set())
    assert red >= {RED[0], BLUE[0]}
    assert api.get("threshold", label="red")["tagged"] == len(red)
    assert api.get("threshold", label="colour", at=1)["tagged"] >= len(red)
    assert not set(api.addresses("queue", label="red", limit=500)) & set(BLUE[:12])
    [card] = api.get("scores", label="red", image=RED[0])["images"]
    assert {score["label"] for score in api.get(f"images/{card['sha256']}")["scores"] if score["tagged"]} == {
        "colour",
        "red",
    }
    assert api.call("POST", "tag", files={"image": red_picture})["tags"] == ["colour", "red"]

    assert api.client.put("/api/threshold", json={"label": "red", "threshold": 0.5}).status_code == 400
    assert "circle" in api.client.post("/api/labels", json={"name": "red>colour"}).json()["detail"]
    assert (
        api.client.post("/api/labels/rename", json={"label": "blue", "name": "colour>red", "merge": False}).status_code
        == 409
    )
    assert not any(label["one_of"] for label in api.call("DELETE", "labels/group", params={"label": "red"})["labels"])
    assert api.call("POST", "labels", json={"name": ">red"})["parent"] is None
    api.settled()


def audit(api, label, count, is_yes):
    asked = api.addresses("queue", label=label, queue="audit", limit=count)
    api.say(label, {image: is_yes(image) for image in asked}, audit=True)


def test_review_and_the_commands_use_the_threshold_that_the_audit_finds(api, capsys):
    project = Project(api.path)
    for label in "class 1", "class 2":
        api.teach(label)
    own = dict(zip((fit := project.fit(precision=0.8)).labels, fit.thresholds, strict=True))
    assert "the model's estimate" in capsys.readouterr().err
    api.settled()
    audit(api, "class 1", 6, RED.__contains__)
    small = project.status()["audits"]["class 1"]
    assert (small["basis"], small["answers"], small["threshold"]) == ("fit", 6, own["class 1"])
    assert small["needed"] > 0

    audit(api, "class 1", 60, RED.__contains__)
    audit(api, "class 2", 30, lambda image: False)
    status = project.status()
    proven, raised = (status["audits"][label] for label in ("class 1", "class 2"))
    assert (status["fit"], proven["basis"], raised["basis"]) == ("current", "proven", "raised")
    assert proven["bound"] >= 0.8
    assert exported(api, "class 2") == set(RED[:6])
    report, figures = api.get("threshold", label="class 1"), project.evaluate()
    assert (report["basis"], report["tagged"]) == ("proven", len(exported(api, "class 1")))
    assert report["threshold"] == figures["labels"]["class 1"]["threshold"] == proven["threshold"]
    assert figures["audits"] == status["audits"]
    assert run(["status", "-w", str(api.path)]) == 0
    assert "66 audit answers" in capsys.readouterr().out

    api.call("PUT", "threshold", json={"label": "class 2", "threshold": own["class 2"]})
    assert project.status()["audits"]["class 2"]["basis"] == "chosen"
    assert exported(api, "class 2") > set(RED[:6])
