"""A site's smaller copies of a picture are not embedded."""

import io

import numpy as np
import pytest
from builders import write
from PIL import Image, ImageDraw

from tagweave import Project
from tagweave.features import embedding
from tagweave.progress import _Meter


@pytest.fixture
def encoded(monkeypatch):
    """The sizes of the batches that reach the encoder."""
    counts, encode = [], embedding._encode
    monkeypatch.setattr(embedding, "_encode", lambda model, some: counts.append(len(some)) or encode(model, some))
    return counts


@pytest.fixture(scope="module")
def photos(example_site):
    return [Image.open(example_site / "photos" / f"{number:02}.jpg").convert("RGB") for number in (1, 2, 4)]


def save(path, image, scale=1, format="JPEG"):
    image.resize([round(side * scale) for side in image.size]).save(content := io.BytesIO(), format)
    write(path, content.getvalue())


def vectors(project):
    return dict(project.table(vectors=True).select("image", "vector").rows())


def test_only_the_largest_size_is_embedded_in_one_run_or_in_several(added, encoded, photos):
    for number, photo in enumerate(photos):
        for scale in 1, 0.7, 0.4:
            save(f"site/{number}-{scale}.jpg", photo, scale)
    added("site")
    save("later/0.webp", photos[0], 0.55, "WEBP")
    found = vectors(added("later"))
    assert (sum(encoded), len(found)) == (3, 10)
    save("alone/0.jpg", photos[0])
    (alone := Project("alone-work")).add("alone", encoder=Project().status()["encoder"])
    assert found["later/0.webp"] == found["site/0-0.4.jpg"] == vectors(alone)["alone/0.jpg"] != found["site/1-1.jpg"]


def test_dialogs_that_differ_in_one_word_stay_apart(added, encoded):
    words = "Save", "Open", "Delete", "Print"
    for word in words:
        pen = ImageDraw.Draw(dialog := Image.new("RGB", (480, 240), "#eee"))
        pen.rectangle((0, 0, 480, 36), "#357")
        pen.text((30, 90), f"{word} the file report.txt?", "black", font_size=26)
        save(f"site/{word}.png", dialog, format="PNG")
        save(f"site/{word}-small.png", dialog, 0.6, "PNG")
    found = vectors(added("site"))
    assert len({tuple(found[f"site/{word}.png"]) for word in words}) == sum(encoded) == 4
    assert all(found[f"site/{word}-small.png"] == found[f"site/{word}.png"] for word in words)


def test_full_precision_embeds_every_copy(tiny_encoder, tmp_path, encoded, photos):
    for scale in 1, 0.5:
        save(tmp_path / "site" / f"{scale}.jpg", photos[0], scale)
    (project := Project(tmp_path / "work")).add(tmp_path / "site", encoder=tiny_encoder, full_precision=True)
    assert sum(encoded) == len(np.unique(list(vectors(project).values()), axis=0)) == 2


def test_the_wait_for_the_encoder_does_not_count_towards_the_time_left(monkeypatch):
    clock = [0]
    monkeypatch.setattr("tagweave.progress.time.monotonic", lambda: clock[0])
    meter = _Meter(1000, "images")
    for clock[0], count in (50, 4), (52, 96):
        meter.add(count)
    assert str(meter) == "100/1,000 images, 48.0/s, 0:00:19 left"
