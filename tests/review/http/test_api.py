"""The HTTP API on a real workspace with real refits. The tests share a server, and each has its own label."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from builders import picture, write_tree
from PIL import Image
from review_api import BLUE, RED, opened

from tagweave import Project
from tagweave.review.http.app import LARGEST_REQUEST
from tagweave.workspace.store import Workspace


@pytest.fixture(scope="module")
def api(copy_workspace):
    with opened(copy_workspace()) as api:
        yield api


def test_verdicts_teach_the_model_and_leave_the_queues(api):
    api.teach("class 1")
    assert set(api.addresses("queue", label="class 1", queue="top", limit=24)) == set(RED[6:])
    useful = api.addresses("queue", label="CLASS 1", limit=500)
    assert sorted(useful) == sorted([*RED[6:], *BLUE[12:], "https://cool.example/odd.svg"])
    assert api.addresses("queue", label="class 1", offset=3, limit=4) == useful[3:7]
    assert set(api.addresses("queue", label="class 1", queue="yes")) == set(RED[:6])
    assert set(api.addresses("scores", label="class 1", limit=30)) == set(RED)
    assert api.addresses("scores", label="class 1", image=[BLUE[5], RED[1]]) == [BLUE[5], RED[1]]


def test_a_slip_comes_first_among_the_likely_wrong(api):
    api.say("class 2", {image: image in RED for image in [*RED[:20], *BLUE[:30]]} | {BLUE[0]: True})
    api.settled()
    assert api.addresses("queue", label="class 2", queue="suspect")[0] == BLUE[0]


def test_undo_brings_back_what_was_overruled(api):
    api.say("class 3", {RED[0]: True})
    second = api.say("Class 3", {RED[0]: False, RED[1]: True})
    assert api.said("class 3") == {RED[0]: False, RED[1]: True}
    api.call("POST", "undo", json=second)
    assert api.said("class 3") == {RED[0]: True}
    assert api.client.post("/api/undo", json=second).status_code == 404
    api.say("class 3", {RED[0]: None})
    assert api.said("class 3") == {}
    assert np.isnan(api.stored("class 3")).all()


def test_eight_clients_lose_no_verdict(api):
    def client(number):
        for image in [*RED, *BLUE][number::8]:
            api.say("class 4", {image: image in RED})

    with ThreadPoolExecutor(8) as clients:
        list(clients.map(client, range(8)))
    assert api.said("class 4") == {image: image in RED for image in [*RED, *BLUE]}
    assert [(api.stored("class 4") == value).sum() for value in (1, 0)] == [30, 60]


def test_the_audit_measures_and_never_trains(api):
    api.teach("class 5")
    version, asked = api.settled()["fit"]["version"], api.addresses("queue", label="class 5", queue="audit", limit=500)
    assert len(asked) == 91 - 18
    api.say("class 5", {image: image in RED for image in asked[:12]}, audit=True)
    with opened(api.path) as restarted:
        assert restarted.addresses("queue", label="class 5", queue="audit", limit=500) == asked[12:]
    api.say("class 5", {image: image in RED for image in asked[12:]}, audit=True)
    api.say("class 5", {asked[0]: asked[0] in RED})  # A correction from outside the audit stays in it.
    assert api.settled()["fit"]["version"] == version
    assert (~np.isnan(api.stored("class 5"))).sum() == 18
    audit = api.get("threshold", label="class 5", at=0)["audit"]
    assert (audit["answered"], audit["waiting"], audit["recall"]["value"]) == (73, 0, 1)
    assert audit["precision"]["value"] == pytest.approx(24 / 73)


def test_export_uses_the_chosen_threshold(api, tmp_path):
    api.teach("class 6")
    scores = [image["probability"] for image in api.get("queue", label="class 6", queue="top")["images"]]
    api.call("PUT", "threshold", json={"label": "class 6", "threshold": scores[4]})
    report = api.get("threshold", label="class 6")
    Project(api.path, verbose=False).export(tmp_path / "tags.parquet")
    exported = pl.read_parquet(tmp_path / "tags.parquet")["tags"].list.contains("class 6").sum()
    assert (report["chosen"], report["tagged"], exported, sum(report["histogram"])) == (True, 6 + 5, 6 + 5, 91)
    api.call("PUT", "threshold", json={"label": "class 6", "threshold": None})
    assert not api.get("threshold", label="class 6")["chosen"]


def test_one_action_labels_a_host_or_a_page(api):
    verdicts = [{"host": "Warm.example", "value": True}, {"page": "https://cool.example/4.html", "value": False}]
    api.call("POST", "verdicts", json={"verdicts": [verdict | {"label": "class 7"} for verdict in verdicts]})
    api.settled()
    assert set(api.addresses("scores", label="class 7", limit=30)) == set(RED)
    [image] = api.get("scores", label="class 7", image="https://warm.example/1-0.jpg")["images"]
    details = api.get(f"images/{image['sha256']}", label="class 7")
    [page] = details["pages"]
    assert (page["title"], page["images"], page["verdict"]) == ("Page 1", 10, True)
    assert [other["title"] for other in page["linked_from"] + page["links_to"]] == ["Page 0", "Page 2"]
    assert details["hosts"] == [{"host": "warm.example", "pages": 3, "verdict": True, "own": True, "inherited": None}]
    assert "ember" in details["text"]
    assert sum(api.get(f"images/{image['sha256']}/reasons", label="class 7")["effects"].values()) > 0


def test_a_page_has_the_verdict_that_counts_and_a_host_the_one_of_all_its_pages(api):
    def seen():
        [image] = api.get("scores", label="class 20", image="https://warm.example/1-0.jpg")["images"]
        details = api.get(f"images/{image['sha256']}", label="class 20")
        return [(whole["verdict"], whole["own"]) for whole in details["pages"] + details["hosts"]]

    api.say("class 20", {"warm.example": True}, "host")
    api.settled()
    assert seen() == [(True, None), (True, True)]
    api.say("class 20", {"https://warm.example/1.html": False}, "page")
    assert seen() == [(False, False), (None, True)]
    api.say("class 20", {"warm.example": None}, "host")
    assert seen() == [(False, False), (None, None)]
    api.say("class 20", {f"https://warm.example/{page}.html": False for page in (0, 2)}, "page")
    assert seen() == [(False, False), (False, None)]


def test_verdicts_are_taken_while_another_command_writes(api):
    api.settled()
    with Workspace(api.path).writing():
        api.say("class 9", {RED[0]: True})
        assert api.stored("class 9").tolist().count(1) == 1
        api.wait(lambda state: state["fit"]["waiting"])
    api.settled()
    assert Workspace(api.path).stale_reason() is None


def test_search_by_words_and_by_likeness(api):
    assert api.addresses("search", words="QUIRK (")[0] == "https://cool.example/odd.svg"
    assert api.addresses("search", like=RED[0])[0] == RED[0]
    vectors = Workspace(api.path).vectors.matrix().astype(float)
    by_id = api.addresses("images", limit=500)
    nearest = np.argsort(-vectors @ vectors[by_id.index(RED[0])])[:5]
    assert api.addresses("search", like=RED[0], limit=5) == [by_id[image] for image in nearest]


def test_an_uploaded_image_gets_tags(api, red_picture):
    api.teach("class 8")

    def probability(data, text):
        answer = api.call("POST", "tag", files={"image": data}, data={"text": text})
        assert answer["tags"] == [score["label"] for score in answer["scores"] if score["tagged"]]
        return next(score["probability"] for score in answer["scores"] if score["label"] == "class 8")

    assert probability(red_picture, "ember") > probability(red_picture, "glacier")
    for data in b"<html>", red_picture[:100]:
        response = api.client.post("/api/tag", files={"image": data})
        assert response.status_code == 422
        assert "image" in response.json()["detail"]


def test_an_svg_is_served_as_a_jpeg(api):
    [image] = api.get("search", like="https://cool.example/odd.svg", limit=1)["images"]
    response = api.client.get(f"/api/images/{image['sha256']}/thumbnail")
    thumbnail = Image.open(io.BytesIO(response.content))
    assert (response.headers["Content-Type"], thumbnail.format) == ("image/jpeg", "JPEG")
    assert thumbnail.getpixel((9, 9)) == pytest.approx((0, 255, 0), abs=3)


@pytest.mark.parametrize(
    ("wrong", "status", "cause"),
    [
        ({"image": "nowhere.jpg"}, 404, "nowhere.jpg"),
        ({"page": "https://warm.example/99.html"}, 404, "99.html"),
        ({"host": "tepid.example"}, 404, "tepid.example"),
        ({"image": RED[1], "host": "warm.example"}, 422, "exactly one"),
        ({"image": RED[1], "value": "perhaps"}, 422, "value"),
        ({"image": RED[1], "label": " "}, 422, "label"),
        ({"image": RED[1], "label": "a|b"}, 400, "separates tags"),
    ],
)
def test_one_wrong_verdict_stores_none(api, wrong, status, cause):
    good = {"label": "refused", "value": True}
    response = api.client.post("/api/verdicts", json={"verdicts": [good | {"image": RED[0]}, good | wrong]})
    assert response.status_code == status
    assert cause in response.json()["detail"]
    assert "refused" not in Workspace(api.path).verdicts.history().labels


def test_requests_beyond_the_limits_are_refused(api):
    json = {"Content-Type": "application/json"}
    assert api.client.post("/api/verdicts", content=b" " * (LARGEST_REQUEST + 1), headers=json).status_code == 413
    assert api.client.post("/api/verdicts", content=b"[" * 100_000, headers=json).status_code in (400, 422)
    lone_surrogate = b'{"verdicts": [{"label": "a", "value": true, "image": "\\ud800"}]}'
    assert api.client.post("/api/verdicts", content=lone_surrogate, headers=json).status_code == 422
    assert api.client.post("/api/tag", files={"image": bytes(LARGEST_REQUEST + 1)}).status_code != 413
    assert api.client.get("/api/images", params={"limit": 501}).status_code == 422
    assert api.client.get("/api/queue", params={"label": "nothing"}).status_code == 404


def test_every_route_is_documented(api):
    paths = api.client.get("/openapi.json").json()["paths"]
    assert {"/api/scores", "/api/verdicts", "/api/tag"} <= set(paths)
    assert all(operation["description"] for methods in paths.values() for operation in methods.values())


def test_it_follows_the_command_line_and_labels_can_be_deleted(copy_workspace, tmp_path):
    project = Project(copy_workspace(), verbose=False)
    with opened(project.path) as api:
        assert api.settled()["labels"] == []
        api.say("class 1", {BLUE[0]: False})
        assert not api.settled()["labels"][0]["scored"]  # Noes alone teach nothing, and are no error.
        api.call("POST", "labels", json={"name": "embr"})
        api.settled()
        project.fit("glacier")
        project.add(write_tree(tmp_path / "more", {"new.jpg": picture(1)}))
        api.wait(lambda state: state["images"] == 92)
        state = api.settled()
        assert {label["name"]: label["scored"] for label in state["labels"]} == {
            "class 1": False,
            "embr": True,
            "glacier": True,
        }
        assert api.said("class 1") == {BLUE[0]: False}
        api.call("DELETE", "labels", params={"label": "embr"})
        assert [label["name"] for label in api.settled()["labels"]] == ["class 1", "glacier"]
        assert Workspace(project.path).load_fit().labels == ["glacier", "class 1"]

        (tmp_path / "more" / "new.jpg").write_bytes(picture(2))
        [new] = [image for image in api.get("images", limit=500)["images"] if image["address"].endswith("new.jpg")]
        response = api.client.get(f"/api/images/{new['sha256']}/thumbnail")
        assert (response.status_code, response.json()["detail"].split(":")[0]) == (422, "source changed")


def test_a_graph_that_is_fitted_in_parts_is_refitted_in_parts(copy_workspace, red_picture):
    project = Project(copy_workspace(), verbose=False)
    project.fit("ember", max_nodes=100)
    with opened(project.path) as api:
        api.teach("ember")
        assert Workspace(project.path).load_fit().sample is not None
        assert api.addresses("queue", label="ember", queue="top")[0] in RED
        assert api.call("POST", "tag", files={"image": red_picture})["scores"][0]["label"] == "ember"
        [image] = api.get("images", limit=1)["images"]
        assert api.client.get(f"/api/images/{image['sha256']}/reasons?label=ember").json()["effects"]["name"] != 0
