from pathlib import Path

import numpy as np
import polars as pl
import pytest
from builders import picture, write, write_tree

from tagweave import InputError, Project
from tagweave.workspace.store import Workspace


def stored_files(project, folder):
    return {path: path.stat().st_mtime_ns for path in (project.path / folder).rglob("*.parquet")}


def stored_vectors(project):
    return sum(pl.read_parquet(path).height for path in stored_files(project, "vectors"))


def test_counts(project):
    status = project.status()
    assert [status[name] for name in ("pages", "links", "images", "embedded")] == [12, 24, 24, 24]
    assert status["records"] == {"used": 36, "not a page or image": 0, "skipped": 0}


def test_a_second_add_writes_nothing_and_keeps_the_fit(project, crawl):
    project.label("train.csv")
    project.fit()
    before = stored_files(project, "")
    project.add(crawl)
    assert stored_files(project, "") == before
    assert project.status()["fit"] == "current"


def test_only_new_images_are_embedded(project):
    write_tree("photos", {"a.jpg": picture(1), "copy.jpg": picture(1)})
    project.add("photos")
    write("photos/b.jpg", picture(2))
    assert project.status()["sources"][-1] == {"source": "photos", "state": "changed"}
    project.add()
    assert project.status()["images"] == stored_vectors(project) == 26


def test_the_order_of_adding_does_not_matter(project, crawl, tiny_encoder):
    other = Project("other")
    for source in reversed(crawl):
        other.add(source, encoder=tiny_encoder)
    assert list(other.inspect()) == list(project.inspect())
    np.testing.assert_array_equal(*(Workspace(each.path).vectors.matrix() for each in (project, other)))


def test_remove_keeps_vectors_and_verdicts(project, crawl):
    project.label("train.csv")
    project.remove(Path(crawl[0]).absolute())
    assert {record["image"].split("/")[2] for record in project.inspect()} == {"boats.example"}
    project.remove(crawl[1])
    assert project.status()["images"] == 0
    project.add(crawl)
    assert stored_vectors(project) == 24
    assert project.fit().labels == ["birds", "boats"]
    with pytest.raises(InputError, match="nowhere is not a source"):
        project.remove("nowhere")


def test_an_image_that_only_decoding_finds_broken_is_listed(project):
    whole = picture(3, format="PNG")
    write_tree("photos", {"good.jpg": picture(1), "bad.png": whole[:45] + bytes(len(whole) - 45)})
    project.add("photos")
    assert [item["address"] for item in project.skipped()] == ["photos/bad.png"]
    assert project.status()["records"] == {"used": 37, "not a page or image": 0, "skipped": 1}
    assert project.status()["images"] == 25


def test_an_archive_that_cannot_be_read_now_is_listed_and_tried_again(project, monkeypatch):
    from tagweave.ingest import scanning

    def unreadable(piece, min_size, advance):
        raise OSError("the network drive went away")
        yield

    write("photos/a.jpg", picture(1))
    with monkeypatch.context() as patch:
        patch.setattr(scanning, "scan", unreadable)
        project.add("photos")
    assert [item["detail"] for item in project.skipped()] == ["the network drive went away"]
    project.add("photos")
    assert (project.status()["images"], project.status()["skipped"]) == (25, {})


def test_min_size_stays_with_its_source(project):
    write_tree("icons", {"small.jpg": picture(1, (20, 20)), "big.jpg": picture(2)})
    assert project.add("icons")["images"] == 25
    assert project.add("icons", min_size=16)["images"] == 26
    assert project.add("icons")["images"] == 26


def test_another_encoder_replaces_every_vector(project):
    key = Workspace(project.path).manifest.summary["encoder_key"]
    write("photos/a.jpg", picture(1))
    project.add("photos", full_precision=True)
    workspace = Workspace(project.path)
    assert workspace.manifest.summary["encoder_key"] != key
    assert workspace.vectors.shards.places().height == 25


def test_a_workspace_can_be_moved(project):
    Path(project.path).rename("moved")
    moved = Project("moved")
    moved.label("train.csv")
    assert moved.fit().probabilities.shape == (24, 2)


def test_status_does_not_show_a_password_in_a_source(project):
    import fsspec

    fsspec.filesystem("memory").pipe("/jo:secret@store/a.jpg", picture(1))
    project.add("memory://jo:secret@store/a.jpg")
    assert project.status()["sources"][-1] == {"source": "memory://store/a.jpg", "state": "current"}
    project.remove("memory://store/a.jpg")
    assert project.status()["images"] == 24


def test_one_image_is_counted_in_the_singular(tmp_path, tiny_encoder, capsys):
    write_tree(tmp_path / "photos", {"a.jpg": picture(1)})
    Project(tmp_path / "work").add(tmp_path / "photos", encoder=tiny_encoder)
    assert "1 image, 1 page (" in capsys.readouterr().err


def test_a_workspace_keeps_its_recipe_when_its_encoder_is_named_again():
    from dataclasses import replace

    from tagweave.features.encoder import DEFAULT_ENCODER, resolve_encoder
    from tagweave.steps.add import choose_encoder

    kept = replace(resolve_encoder(), mode="fast")
    assert choose_encoder(None, False, None, kept) == choose_encoder(DEFAULT_ENCODER, False, None, kept) == kept
    assert [choose_encoder(None, is_full, None, None).mode for is_full in (False, True)] == ["lean", "full"]
