"""Whatever is derived can be cut or deleted: the next command makes it again."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from builders import picture, write, write_tree
from sites import write_crawl

from tagweave import InputError, Project, progress
from tagweave.files import delete
from tagweave.ingest import updating
from tagweave.review.session import Session
from tagweave.workspace.damage import damaged_parts
from tagweave.workspace.store import Workspace

WORK = Path("tagweave-workspace")


@pytest.fixture(scope="module")
def whole(tmp_path_factory, tiny_encoder):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("whole"))
        write_tree("photos", {"a.jpg": picture(1), "b.jpg": picture(2), "tiny.jpg": picture(3, (8, 8))})
        write("photos/bad.png", picture(4, format="PNG")[:45] + bytes(200))
        project = Project()
        project.add(write_crawl(folder), "photos", encoder=tiny_encoder)
        project.label("train.csv")
        project.fit("nest", precision=0.8, save="tags.model")
        project.export("expected.csv")
        shutil.copytree(WORK, "backup")
    return folder


@pytest.fixture
def project(whole, monkeypatch):
    monkeypatch.chdir(whole)
    restore()
    return Project()


def restore():
    delete(WORK)
    shutil.copytree("backup", WORK)


def assert_exports_the_same(project):
    project.export("tags.csv")
    assert Path("tags.csv").read_bytes() == Path("expected.csv").read_bytes()
    assert damaged_parts(Workspace(WORK)) == []


def test_each_derived_file_cut_or_deleted_in_turn(project, capsys):
    files = sorted(path for path in WORK.rglob("*") if path.is_file() and path.parent != WORK)
    assert {path.parts[1] for path in files} == {"scans", "vectors", "catalogs"}
    for number, file in enumerate(path for path in files if path.parent.name != "cache"):
        restore()
        size = file.stat().st_size
        length = [0, 4, size // 2, size - 1, None][number % 5]
        file.unlink() if length is None else os.truncate(file, length)
        assert project.status()["images"] == 26
        assert_exports_the_same(project)
        said = capsys.readouterr().err
        assert said.count("cut or gone") == 1 and "Fitting" not in said, file


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.9999])
def test_a_cut_fit_and_cut_features(project, capsys, share):
    cached = list(WORK.glob("catalogs/*/cache/*"))
    assert {path.name.partition("-")[0] for path in cached} == {"regions", "said", "text", "topics"}
    for file in WORK / "fit.safetensors", *cached:
        os.truncate(file, int(share * file.stat().st_size))
    assert project.status()["fit"] == "none"
    assert_exports_the_same(project)
    said = capsys.readouterr().err
    assert said.count("fit is cut") == said.count("features of the workspace are cut") == 1


@pytest.mark.parametrize("gone", ["scans", "vectors", "catalogs", "scans vectors catalogs fit.safetensors"])
def test_each_derived_folder_deleted(project, gone):
    for name in gone.split():
        delete(WORK / name)
    assert project.status()["images"] == 26
    assert_exports_the_same(project)


COMMANDS = {
    "fit": lambda project: project.fit(),
    "label": lambda project: project.label("train.csv"),
    "inspect": lambda project: list(project.inspect()),
    "evaluate": lambda project: project.evaluate(),
    "review": lambda project: Session(project.path),
    "add": lambda project: project.add("photos"),
    "remove": lambda project: project.remove("photos"),
    "tag": lambda project: project.tag("photos", output="tagged.csv"),
    "predict": lambda project: project.predict("tags.model", "photos", output="tagged.csv"),
}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_heals(project, capsys, command):
    for file in [*WORK.glob("scans/*/references.*"), *WORK.glob("catalogs/*/images.parquet")]:
        file.unlink()
    with progress.shown():
        COMMANDS[command](project)
    assert capsys.readouterr().err.count("cut or gone (scans, catalog)") == 1
    assert damaged_parts(Workspace(WORK)) == []
    assert project.status()["links"] == 24


def test_status_is_light_and_changes_nothing(project):
    delete(WORK / "catalogs")
    code = "import sys, tagweave; tagweave.Project().status(); assert not {'numpy', 'polars'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert not (WORK / "catalogs").exists()


@pytest.fixture
def without_photos(project):
    Path("photos").rename("away")
    yield project
    Path("away").rename("photos")


@pytest.mark.parametrize("gone", ["scans", "vectors"])
def test_a_source_that_is_gone_stops_only_what_needs_it(without_photos, capsys, gone):
    project, cause = without_photos, "cannot be made again without their source. photos: no such file"
    delete(WORK / gone)
    project.export("tags.csv", rescan=False)
    assert Path("tags.csv").read_bytes() == Path("expected.csv").read_bytes()
    assert cause in capsys.readouterr().err
    delete(WORK / "catalogs")
    with pytest.raises(InputError, match=cause):
        project.fit()
    project.remove("photos")
    assert project.fit().probabilities.shape == (24, 3)


def test_a_lost_catalog_needs_no_source_and_no_encoder(project, monkeypatch):
    project.remove("photos")  # Its broken image would be tried again.
    monkeypatch.setattr(updating, "scan_all", None)
    monkeypatch.setattr("tagweave.features.embedding.load_encoder", None)
    delete(WORK / "catalogs")
    assert len(list(project.inspect())) == 24
