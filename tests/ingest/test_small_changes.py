"""Many small archives, a few photos for a large workspace, and what has changed since the last export."""

import os
from pathlib import Path

import polars as pl
import pytest
from builders import html, picture, response, write, write_warc
from sites import image_url

from tagweave import Project
from tagweave.ingest import updating, waiting


def write_archives(folder, numbers):
    Path(folder).mkdir(exist_ok=True)
    for number in numbers:
        page, image = (f"https://{folder}.example/{number}.{suffix}" for suffix in ("html", "jpg"))
        body = html(f'<img src="{image}" alt="{folder}"><a href="{number + 1}.html">next</a>')
        write_warc(Path(folder, f"{number}.warc.gz"), [response(page, body), response(image, picture(image))])


def test_small_scans_are_packed_and_leave_their_pack_with_their_source(added, monkeypatch):
    write_archives("kept", range(12))
    write_archives("secret", range(8))
    project = added("kept", "secret")
    assert [path.name for path in project.path.glob("scans/*")] == ["pack-000000000"]
    with monkeypatch.context() as patch:
        patch.setattr(updating, "scan_all", None)
        assert project.add()["links"] == 18
        project.remove("secret")
    [pack] = project.path.glob("scans/*")
    assert pl.read_parquet(pack / "images.parquet")["address"].str.contains("kept").to_list() == [True] * 12
    write_archives("kept", [12])
    expected = project.add()
    os.truncate(pack / "references.parquet", 99)
    assert project.table(vectors=True).height == expected["images"] == 13
    assert project.add() == expected


@pytest.fixture
def large(fitted, monkeypatch):
    monkeypatch.setattr(waiting, "_LEAST_IMAGES", 20)
    monkeypatch.setattr(waiting, "_MOST_SHARE", 0.2)
    return fitted


def test_a_few_photos_wait_for_the_join_and_give_the_same_result(large, crawl, tiny_encoder, capsys):
    catalogs = list(large.path.glob("catalogs/*"))
    write("photos/a.jpg", picture(1))
    write("photos/known.jpg", picture(image_url("birds", 0, 0)))
    assert large.add("photos")["images"] == 25
    write("photos/b.jpg", picture(2))
    write("photos/cut.jpg", picture(3)[:20])
    assert large.add("photos")["images"] == 26
    assert "The newest 2 are embedded" in (said := capsys.readouterr().err) and "Skipped 1 " in said
    assert [large.status()[key] for key in ("images", "waiting", "fit")] == [26, 2, "stale"]
    assert list(large.path.glob("catalogs/*")) == catalogs

    (fresh := Project("fresh")).add(*crawl, "photos", encoder=tiny_encoder)
    fresh.label("train.csv")
    assert large.table().equals(fresh.table())
    assert large.status() == fresh.status()


def test_a_deleted_photo_does_not_wait(large):
    write("photos/a.jpg", picture(1))
    write("photos/b.jpg", picture(2))
    large.add("photos")
    Path("photos/b.jpg").unlink()
    assert large.add("photos")["images"] == 25
    assert large.status()["waiting"] is None


def test_an_export_says_and_selects_what_is_new_or_changed(fitted, capsys):
    assert fitted.table(changed=True).height == 24
    fitted.export("first.csv")
    fitted.rename("birds", "fowl")
    assert fitted.table(changed=True).is_empty()
    write("photos/a.jpg", picture(1))
    fitted.add("photos")
    write("more.csv", f"image,labels\n{image_url('boats', 5, 1)},fowl|boats\n".encode())
    fitted.label("more.csv")
    fitted.export("top.csv", top=3)
    fitted.export("changes.csv", changed=True)
    before = dict(pl.read_csv("first.csv").select("image", pl.col("tags").str.replace("birds", "fowl")).rows())
    now = dict(fitted.table().select("image", "tags").rows())
    differing = [
        image for image in now if image not in before or set(now[image]) != set((before[image] or "").split("|")) - {""}
    ]
    assert pl.read_csv("changes.csv")["image"].to_list() == differing
    assert {"photos/a.jpg", image_url("boats", 5, 1)} <= set(differing) != set(now)
    assert f"last export: 1 new image, and {len(differing) - 1} with other tags (fowl +" in capsys.readouterr().err
    assert fitted.table(changed=True).is_empty()
