"""A project that is moved or copied works on its own files. A workspace that goes alone keeps its sources."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from builders import html, picture, write, write_tree
from sites import write_crawl

from tagweave import Project
from tagweave.files import delete
from tagweave.ingest import updating
from tagweave.sources.reading import read_images
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.standing import read_targets

NEW = "other $1 [é]"
SOURCES = "*.warc.gz", "photos", "site/pages", "site/images"


@pytest.fixture
def start(tmp_path, monkeypatch, tiny_encoder):
    """Fills and enters the folder `first`, with each source spelt by the function given."""

    def fill(spell=str):
        (first := tmp_path / "first").mkdir()
        monkeypatch.chdir(first)
        write_crawl(first)
        write_tree("photos", {"a.jpg": picture(1), "trip/b.jpg": picture(2)})
        write_tree("site", {"pages/a.html": html('<img src="../images/c.jpg" alt="sail">'), "images/c.jpg": picture(3)})
        project = Project()
        project.add([spell(source) for source in SOURCES], encoder=shutil.copytree(tiny_encoder, "encoder"))
        project.label("train.csv")
        project.label(write("pages.csv", f"page,label,value\n{spell('photos/trip')},boats,1".encode()))
        project.export(tmp_path / "before.csv")
        return project

    return fill


def go(how, tmp_path, monkeypatch):
    first, new = tmp_path / "first", tmp_path / "deeper" / NEW
    new.parent.mkdir()
    first.rename(new) if how == "mv" else shutil.copytree(first, new, copy_function=shutil.copyfile)
    monkeypatch.chdir(new)
    monkeypatch.setattr("tagweave.features.embedding.load_encoder", None)
    if how == "mv":
        monkeypatch.setattr(updating, "scan_all", None)
    return new


def assert_uses(project, folder):
    workspace = Workspace(project.path)
    assert all(path.startswith(f"{folder}/") for path in workspace.catalog.addresses.collect()["path"].drop_nulls())
    locations = workspace.catalog.images.collect()["location"]
    assert all(isinstance(data, bytes) for data in read_images(locations))
    assert {source["state"] for source in project.status()["sources"]} == {"current"}


def judged_pages(project):
    workspace = Workspace(project.path)
    return (
        workspace.catalog.pages.collect().filter((read_targets(workspace).page_y == 1).any(axis=1))["address"].to_list()
    )


@pytest.mark.parametrize("how", ["mv", "cp"])
def test_a_project_with_relative_sources(start, tmp_path, monkeypatch, capsys, how):
    project = start()
    new = go(how, tmp_path, monkeypatch)
    code = "import sys, tagweave; print(tagweave.Project().status()['fit'], {'numpy', 'polars'} & set(sys.modules))"
    state = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert state == ("current set()\n" if how == "mv" else "stale set()\n")
    capsys.readouterr()
    project.export("after.csv")
    assert Path("after.csv").read_bytes() == (tmp_path / "before.csv").read_bytes()
    assert "Fitting" not in capsys.readouterr().err
    assert_uses(project, new)
    assert project.status()["encoder"] == str(new / "encoder")

    project.label(write("more.csv", b"image,labels\nphotos/a.jpg,birds"))
    project.export("photos", format="xmp")
    assert Path("photos/a.jpg.xmp").exists() and not Path("photos/photos").exists()
    assert not list(tmp_path.glob("first/**/*.xmp"))
    project.remove("photos")
    assert [source["source"] for source in project.status()["sources"]] == ["*.warc.gz", "site/pages", "site/images"]


@pytest.mark.parametrize("how", ["mv", "cp"])
def test_a_project_with_absolute_sources(start, tmp_path, monkeypatch, how):
    project = start(os.path.abspath)
    new = go(how, tmp_path, monkeypatch)
    project.export("after.csv")
    assert_uses(project, new)
    assert judged_pages(project) == [f"{new}/photos/trip"]
    before, after = (pl.read_csv(file) for file in (tmp_path / "before.csv", "after.csv"))
    for column in "image", "archive":
        assert after[column].equals(before[column].str.replace(f"{tmp_path}/first", str(new), literal=True))


def test_old_and_new_scans_join_after_a_move(start, tmp_path, monkeypatch):
    project = start()
    (tmp_path / "first").rename(tmp_path / NEW)
    monkeypatch.chdir(tmp_path / NEW)
    write("site/images/d.jpg", picture(4))
    project.add("site/images")
    [record] = project.inspect("site/images/c.jpg")
    assert "site/pages/a.html" in record["pages"]
    assert_uses(project, tmp_path / NEW)


def test_a_copy_of_only_what_cannot_be_made_again(start, tmp_path, monkeypatch):
    project = start()
    shutil.copytree(".", tmp_path / NEW, ignore=shutil.ignore_patterns("scans", "vectors", "catalogs", "fit.*"))
    delete(tmp_path / "first")
    monkeypatch.chdir(tmp_path / NEW)
    project.export("after.csv")
    assert Path("after.csv").read_bytes() == (tmp_path / "before.csv").read_bytes()


def test_a_renamed_folder_that_the_argument_names(start, tmp_path, monkeypatch):
    start()
    monkeypatch.chdir(tmp_path)
    project = Project("first/tagweave-workspace")
    project.add("first/photos")
    assert judged_pages(project) == ["first/photos/trip"]
    Path("first").rename("second")
    project = Project("second/tagweave-workspace")
    project.fit()
    assert judged_pages(project) == ["second/photos/trip"]
    assert_uses(project, tmp_path / "second")


def test_a_workspace_that_goes_alone_ignores_a_folder_of_the_same_name(start, tmp_path, monkeypatch, capsys):
    start()
    write_tree(tmp_path / NEW / "photos", {"a.jpg": picture(8), "trip/b.jpg": picture(9)})
    project = Project(shutil.copytree("tagweave-workspace", tmp_path / NEW / "work"))
    monkeypatch.chdir(tmp_path / NEW)
    monkeypatch.setattr(updating, "scan_all", None)
    project.export("after.csv")
    assert Path("after.csv").read_bytes() == (tmp_path / "before.csv").read_bytes()
    assert capsys.readouterr().err.count("holds other pictures") == 1
    assert_uses(project, tmp_path / "first")


def test_a_source_that_moved_alone_is_recognised_when_it_is_added(start, tmp_path, monkeypatch):
    project = start()
    (tmp_path / NEW).mkdir()
    moved = Path("photos").rename(tmp_path / NEW / "photos")
    assert project.add(moved)["addresses"] == 27
    assert {source["state"] for source in project.status()["sources"]} == {"current"}
    assert judged_pages(project) == [f"{moved}/trip"]


def test_remove_takes_the_lost_one_of_two_sources_with_one_name(start, tmp_path, monkeypatch):
    project = Project(start().path.absolute())
    delete(Path("photos"))
    monkeypatch.chdir(write_tree(tmp_path / NEW, {"photos/z.jpg": picture(8)}))
    project.add("photos")
    project.remove("photos")
    assert [record["image"] for record in project.inspect() if "photos" in record["image"]] == ["photos/z.jpg"]
