"""A project of format 1, which was written in /srv/example/project, in its new place."""

import json
import os
import shutil
from pathlib import Path

import polars as pl
import pytest
from formats.test_released_formats import assert_same_table, expected, stored_tags  # noqa: F401
from web_storage import everything_stored

from tagweave import Project, logins
from tagweave.ingest import updating
from tagweave.workspace.store import Workspace

WORK = Path("tagweave-workspace")


@pytest.fixture
def tags(stored_tags, monkeypatch):  # noqa: F811
    monkeypatch.setattr("tagweave.features.embedding.load_encoder", None)
    return stored_tags


def as_if_written_with(old, new):
    manifest = WORK / "tagweave-workspace.json"
    manifest.write_text(manifest.read_text().replace(old, new))
    for file in [*WORK.glob("scans/*/*.parquet"), *WORK.glob("catalogs/*/*.parquet")]:
        table = pl.read_parquet(file.read_bytes())
        table.with_columns(pl.col(pl.String).str.replace_all(old, new, literal=True)).write_parquet(file)


@pytest.mark.parametrize("keeps_times", [True, False])
def test_it_works_moved(tags, monkeypatch, keeps_times):
    if keeps_times:
        monkeypatch.setattr(updating, "scan_all", None)
    else:
        for file in "crawl.warc.gz", "photos/1.jpg":
            os.utime(file)
    project = Project()
    assert project.status()["label_files"] == [f"{Path.cwd()}/{name}.csv" for name in ("train", "pages", "hosts")]
    project.export("tags.csv")
    assert_same_table("tags.csv", tags)
    assert json.loads((WORK / "tagweave-workspace.json").read_text())["format"] == 2
    assert list(Workspace(WORK).manifest.sources) == [f"{Path.cwd()}/{name}" for name in ("crawl.warc.gz", "photos")]
    assert project.status()["fit"] == "current"


@pytest.mark.parametrize("lost", ["scans/*/references.*", "scans/*/counts.*", "catalogs/*/vectors.npy"])
def test_a_file_that_was_lost_before_the_upgrade_is_made_again(tags, lost):
    min(WORK.glob(lost)).unlink()
    Project().export("tags.csv")
    assert_same_table("tags.csv", tags)
    assert Project().status()["links"] == 8


def test_a_copy_takes_its_own_sources_and_a_lone_workspace_does_not(tags, tmp_path):
    as_if_written_with("/srv/example/project", str(here := Path.cwd()))
    copy, alone = shutil.copytree(".", tmp_path / "copy"), shutil.copytree(WORK, tmp_path / "alone/work")
    for work, folder in (copy / WORK, copy), (alone, here), (WORK, here):
        assert list(Workspace(work).manifest.sources) == [f"{folder}/crawl.warc.gz", f"{folder}/photos"]


def test_a_login_is_scrubbed_by_any_command(tags, monkeypatch):
    monkeypatch.setattr(logins, "_given", {})
    url = "memory://hunter2@store/crawl.warc.gz?signature=hunter2"
    as_if_written_with("/srv/example/project/crawl.warc.gz", "crawl.warc.gz")
    as_if_written_with("crawl.warc.gz", url)
    assert Project().status()["sources"][0] == {"source": "memory://store/crawl.warc.gz", "state": "needs login"}
    assert "hunter2" not in everything_stored(WORK)
    Project().export("tags.csv")
    found, wanted = pl.read_csv("tags.csv"), pl.read_csv(tags)
    assert found["image", "tags"].equals(wanted["image", "tags"])
    assert set(found["archive"].drop_nulls()) == {"memory://store/crawl.warc.gz"}
