"""Several clients, repeated requests and restarts, through the HTTP API."""

import shutil

import pytest
from review_api import BLUE, RED, opened

from tagweave import Project
from tagweave.review import dealing
from tagweave.workspace.store import Workspace


@pytest.fixture(scope="module")
def api(copy_workspace):
    with opened(copy_workspace()) as api:
        yield api


def deal(api, client, label, queue="useful", count=12, **request):
    request |= {"client": client, "label": label, "queue": queue, "count": count}
    return [image["address"] for image in api.call("POST", "deal", json=request)["images"]]


def test_the_rest_are_no_only_where_nobody_has_answered(api):
    api.say("class 1", {RED[0]: True}, by="first", chosen="top")
    answer = api.say("class 1", {RED[0]: False, BLUE[0]: False}, if_unanswered=True, by="second", chosen="useful")
    assert [(image["address"], image["verdict"], image["by"]) for image in answer["kept"]] == [(RED[0], True, "first")]
    stored = {
        each["address"]: (each["value"], each["by"], each["chosen"]) for each in api.get("verdicts", label="class 1")
    }
    assert stored == {RED[0]: (True, "first", "top"), BLUE[0]: (False, "second", "useful")}
    api.call("POST", "undo", json=answer)
    assert api.said("class 1") == {RED[0]: True}


def test_a_verdict_from_another_program_is_seen_at_once(api, tmp_path):
    (tmp_path / "a.csv").write_text(f"image,label,value\n{RED[0]},class 2,yes\n")
    Project(api.path, verbose=False).label(tmp_path / "a.csv")
    assert api.say("class 2", {RED[0]: False}, if_unanswered=True)["actions"] == []
    assert api.said("class 2") == {RED[0]: True}


def test_a_request_that_is_sent_again_is_stored_once_even_after_a_restart(api):
    first = api.say("class 3", {RED[0]: False}, key="a")
    api.say("class 3", {RED[0]: True})
    with opened(api.path) as restarted:
        assert restarted.say("class 3", {RED[0]: False}, key="a") == first
        assert restarted.said("class 3") == {RED[0]: True}
    for _ in range(2):
        api.call("POST", "undo", json=first | {"key": "b"})


def test_a_request_that_stored_nothing_stores_nothing_when_it_is_sent_again(api):
    api.say("class 12", {RED[0]: True})
    revision = Workspace(api.path).verdicts.revision()
    assert api.say("class 12", {RED[0]: False}, if_unanswered=True, key="c")["actions"] == []
    assert Workspace(api.path).verdicts.revision() == revision
    api.say("class 12", {RED[0]: None})
    assert api.say("class 12", {RED[0]: False}, if_unanswered=True, key="c")["actions"] == []
    assert api.said("class 12") == {}


def test_a_workspace_is_the_same_after_a_move_and_another_once_rebuilt(copy_workspace, tmp_path):
    def status(path):
        with opened(path) as served:
            return served.client.get("/api/state", headers={"Tagweave-Workspace": known}).status_code

    with opened(copy_workspace()) as first:
        known = first.get("state")["workspace"]
    assert status(shutil.move(first.path, tmp_path / "moved")) == 200
    shutil.copytree(tmp_path / "moved", first.path, ignore=shutil.ignore_patterns("verdicts.sqlite"))
    assert status(first.path) == 412


def test_an_import_cannot_be_undone_as_a_request(api, tmp_path):
    (tmp_path / "a.csv").write_text(f"image,label,value\n{RED[0]},class 4,yes\n")
    Project(api.path, verbose=False).label(tmp_path / "a.csv")
    assert api.client.post("/api/undo", json={"actions": [Workspace(api.path).verdicts.last()]}).status_code == 404


@pytest.mark.parametrize("queue", ["useful", "top", "audit"])
def test_clients_are_dealt_different_images_until_one_goes_away(api, monkeypatch, queue):
    api.teach("class 5")
    first, second = (deal(api, client, "class 5", queue) for client in ("first", "second"))
    assert len({*first, *second}) == 24
    monkeypatch.setattr(dealing, "SECONDS_A_HAND", -1)
    api.get("state", client="first")
    assert deal(api, "second", "class 5", queue) == first


def test_a_label_can_be_renamed_and_deleted_while_another_command_writes(api, tmp_path):
    (tmp_path / "a.csv").write_text(f"image,label,value\n{RED[0]},class 6,yes\n")
    Project(api.path, verbose=False).label(tmp_path / "a.csv")
    api.say("class 6", {BLUE[0]: False})
    seen = api.settled()["changes"]
    with Workspace(api.path).writing():
        renamed = api.call("POST", "labels/rename", json={"label": "class 6", "name": "class 7"})
        assert (renamed["yes"], renamed["no"], renamed["imported"]) == (1, 1, 1)
        api.say("class 6", {BLUE[1]: False}, seen_changes=seen)
        assert len(api.said("class 7")) == 3
        api.call("DELETE", "labels", params={"label": "class 7"})
        assert api.said("class 7") == {RED[0]: True}
        state = api.call("DELETE", "labels", params={"label": "class 7", "imported": True})
    assert state["renamed"] == {"class 6": None, "class 7": None}
    late = {"verdicts": [{"label": "class 6", "image": RED[1], "value": True}], "seen_changes": seen}
    assert api.client.post("/api/verdicts", json=late).status_code == 409
    assert not {"class 6", "class 7"} & {label["name"] for label in api.settled()["labels"]}


def test_an_audit_that_has_no_answer_yet_outlasts_refits_and_a_restart(api):
    api.teach("class 8")
    asked = deal(api, "first", "class 8", "audit")
    api.say("class 8", {image: image in BLUE for image in [*RED[:6], *BLUE[:12]]})
    api.settled()
    with opened(api.path) as restarted:
        assert restarted.addresses("queue", label="class 8", queue="audit", limit=12) == asked
        restarted.say("class 8", {image: image in RED for image in asked}, audit=True)
        audit = restarted.get("threshold", label="class 8")["audit"]
    assert (audit["answered"], audit["waiting"]) == (12, 0)


def test_an_audit_answer_stays_out_of_training_when_a_file_repeats_it(api, tmp_path):
    api.teach("class 9")
    [image] = deal(api, "first", "class 9", "audit", 1)
    api.say("class 9", {image: True}, audit=True)
    (tmp_path / "a.csv").write_text(f"image,label,value\n{image},class 9,no\n")
    Project(api.path, verbose=False).label(tmp_path / "a.csv")
    assert [(api.stored("class 9", scope) == 0).sum() for scope in ("training", "audit")] == [12, 1]


def test_a_likely_wrong_verdict_shows_the_score_without_it_and_can_be_confirmed(api):
    api.say("class 10", {image: image in RED for image in [*RED[:20], *BLUE[:30]]} | {BLUE[0]: True})
    api.settled()
    first = api.get("queue", label="class 10", queue="suspect")["images"][0]
    assert first["address"] == BLUE[0] and first["held_out"] < 0.5 < first["probability"]
    api.say("class 10", {BLUE[0]: True}, chosen="suspect")
    assert BLUE[0] not in api.addresses("queue", label="class 10", queue="suspect")
    assert api.said("class 10")[BLUE[0]] is True


def test_page_and_host_verdicts_are_listed(api):
    api.say("class 11", {"https://warm.example/1.html": False}, "page", by="first")
    api.say("class 11", {"warm.example": True}, "host", by="second")
    listed = [(each["name"], each["value"], each["by"]) for each in api.get("verdicts/wholes", label="class 11")]
    assert listed == [("warm.example", True, "second"), ("https://warm.example/1.html", False, "first")]


def test_several_new_labels_open_on_their_best_matches(api):
    labels = api.call("POST", "labels/several", json={"names": "ember,names.txt,fjord=a narrow bay"})
    assert [(each["name"], each["description"]) for each in labels] == [
        ("ember", ""),
        ("names.txt", ""),
        ("fjord", "a narrow bay"),
    ]
    api.settled()
    assert set(deal(api, "first", "ember", count=6)) <= set(api.addresses("scores", label="ember", limit=12))
