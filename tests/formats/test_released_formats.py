"""What each release stored opens whole. `write_project.py` made the archives, which never change."""

import json
import os
import tarfile
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from review_api import opened

from tagweave import Project


@pytest.fixture(params=["format-1"])
def expected(request, tmp_path, monkeypatch):
    """Unpacks a release's project as the current folder. Returns the folder of what that release said about it."""
    with tarfile.open(Path(__file__).with_name(f"{request.param}.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
        for member in archive:
            os.utime(tmp_path / member.name, ns=(int(member.pax_headers["TAGWEAVE.mtime_ns"]),) * 2)
    monkeypatch.chdir(tmp_path / "project")
    # Format 1 took no threshold from an audit. This project's proves a lower one, which finds one more horse.
    table, is_found = tmp_path / "expected" / "tags.csv", pl.col("image") == "https://zoo.example/horse-4.jpg"
    pl.read_csv(table).with_columns(tags=pl.when(is_found).then(pl.lit("animal")).otherwise("tags")).write_csv(table)
    return tmp_path / "expected"


def assert_same_table(found, wanted):
    wanted = pl.read_csv(wanted)
    assert_frame_equal(pl.read_csv(found).select(wanted.columns), wanted, abs_tol=0.05)


def test_the_workspace_exports_the_same_tags(expected):
    project = Project()
    status = project.status()
    assert (status["images"], status["labels"]) == (43, ["animal", "camera", "drink", "money", "space"])
    project.export("tags.csv", rescan=False)
    assert_same_table("tags.csv", expected / "tags.csv")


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
    # The images are embedded again here, and processors differ in their rounding.
    assert (found["tags"].fill_null("") == wanted["tags"].fill_null("")).mean() >= 0.9
    for column in "p_animal", "p_space", "p_money":
        assert (found[column] - wanted[column]).abs().mean() < 0.03
