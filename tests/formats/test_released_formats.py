"""What each release stored opens whole. `write_project.py` made the archives, which never change."""

import json
import os
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from review_api import opened

from tagweave import Project
from tagweave.scoring.fitting import Fitter

LABELS = ["animal", "camera", "drink", "money", "space"]


@pytest.fixture(params=["format-1"])
def expected(request, tmp_path, monkeypatch):
    """Unpacks a release's project as the current folder. Returns the folder of what that release said about it."""
    with tarfile.open(Path(__file__).with_name(f"{request.param}.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
        for member in archive:
            os.utime(tmp_path / member.name, ns=(int(member.pax_headers["TAGWEAVE.mtime_ns"]),) * 2)
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "expected"


@pytest.fixture
def stored_tags(expected):
    """The table that the release exported, in a project whose stored fit is still current."""
    # Verdicts on hosts have changed their meaning since format 1, and so call for a refit.
    with closing(sqlite3.connect("tagweave-workspace/verdicts.sqlite")) as database, database:
        database.execute("DELETE FROM verdicts WHERE kind = 'host'")
    # Format 1 took no threshold from an audit. This project's proves a lower one, which finds one more horse.
    table, is_found = expected / "tags.csv", pl.col("image") == "https://zoo.example/horse-4.jpg"
    pl.read_csv(table).with_columns(tags=pl.when(is_found).then(pl.lit("animal")).otherwise("tags")).write_csv(table)
    return table


def assert_same_table(found, wanted):
    wanted = pl.read_csv(wanted)
    assert_frame_equal(pl.read_csv(found).select(wanted.columns), wanted, abs_tol=1e-6)


def share_of_same_tags(found, wanted):
    assert found["image"].equals(wanted["image"])
    return found["tags"].eq_missing(wanted["tags"]).mean()


def test_the_stored_fit_serves_until_something_changes(stored_tags, monkeypatch):
    project = Project()
    with monkeypatch.context() as patch:
        patch.setattr(Fitter, "learn", None)
        project.export("tags.csv", rescan=False)
        [image] = project.inspect("photos/1.jpg")
    assert_same_table("tags.csv", stored_tags)
    assert image["sha256"] in pl.read_csv(stored_tags)["sha256"]

    Path("more.csv").write_text("image,label,value\nphotos/1.jpg,money,1")
    project.label("more.csv")
    project.export("tags.csv", rescan=False)
    assert pl.read_csv("tags.csv").row(by_predicate=pl.col("image") == "photos/1.jpg", named=True)["p_money"] > 0.9


def test_a_refit_keeps_every_label_and_most_tags(expected):
    project = Project()
    status = project.status()
    assert (status["images"], status["labels"]) == (43, LABELS)
    assert sorted(project.fit().labels) == LABELS
    project.export("tags.csv", rescan=False)
    found = pl.read_csv("tags.csv")
    assert sorted(found["tags"].drop_nulls().str.split("|").explode().unique()) == LABELS
    assert share_of_same_tags(found, pl.read_csv(expected / "tags.csv")) >= 0.8


def test_review_has_every_verdict_name_threshold_and_audit(expected):
    wanted = json.loads((expected / "review.json").read_text())
    with opened(Project().path) as api:
        get = api.get

        def only(keys, rows):
            return [[row[key] for key in keys.split()] for row in rows]

        labels = get("state")["labels"]
        assert only("name description yes no", labels) == only("name description yes no", wanted["labels"])
        for label, verdicts in wanted["verdicts"].items():
            assert only("sha256 value audit", get("verdicts", label=label)) == only("sha256 value audit", verdicts)
        drink = get("threshold", label="drink")
        assert (drink["chosen"], drink["threshold"]) == (True, 0.25)
        audit = get("threshold", label="animal", at=0.1)["audit"]
        assert (audit["answered"], audit["waiting"]) == (12, 0)
        assert audit["precision"]["value"] == pytest.approx(wanted["audit"]["precision"]["value"])
        assert only("sha256", get("queue", label="animal", queue="audit")["images"]) == only(
            "sha256", wanted["audit queue"]
        )

        def on_its_page(address, label):
            [image] = get("scores", label=label, image=address)["images"]
            [page] = get(f"images/{image['sha256']}", label=label)["pages"]
            return page["inherited"] if page["verdict"] is None else page["verdict"]

        assert on_its_page("https://zoo.example/cat-0.jpg", "animal") is True
        assert on_its_page("https://zoo.example/horse-0.jpg", "animal") is None
        assert on_its_page("https://zoo.example/horse-0.jpg", "space") is False
        assert on_its_page("https://old.shop.example/camera-0.jpg", "animal") is False
        assert on_its_page("https://sky.example/rocket-0.jpg", "space") is True
        assert on_its_page("photos/1.jpg", "space") is False


def test_the_model_predicts_the_same_tags(expected):
    with Project.temporary() as project:
        project.predict("tags.model", "crawl.warc.gz", "photos", output="predicted.csv")
    found, wanted = pl.read_csv("predicted.csv"), pl.read_csv(expected / "predicted.csv")
    assert found.select("^p_.*$").columns == wanted.select("^p_.*$").columns
    # The images are embedded again here, and processors differ in their rounding.
    assert share_of_same_tags(found, wanted) >= 0.9
    assert (found["p_money"] - wanted["p_money"]).abs().mean() < 0.01
    # These two followed links, which a migrated model only approximates.
    for column in "p_animal", "p_space":
        assert (found[column] - wanted[column]).abs().mean() < 0.1
