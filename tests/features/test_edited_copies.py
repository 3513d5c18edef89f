import numpy as np
from PIL import Image

from benchmarks.duplicates import dialog, signatures_of, synthetic_photo
from benchmarks.edited_copies import EDITS, write_copies
from tagweave import Project
from tagweave.features.duplicates import edited, thumbnails
from tagweave.features.duplicates.alignment import align


def test_alignment_recovers_a_known_crop():
    photo = synthetic_photo(1)
    first, second = thumbnails(signatures_of([photo, photo.crop((40, 15, 380, 285))]))[0][:, None].astype(np.float32)
    overlay = align(first, second, np.ones((1, 2), np.float32))
    np.testing.assert_allclose(overlay.scale, [[270 / 300, 340 / 400]], atol=0.01)
    np.testing.assert_allclose(overlay.shift, [[0, 0.05]], atol=0.01)


def test_unique_keeps_the_largest_of_edited_copies_and_every_distinct_picture(example_site, tmp_path):
    photos = [example_site / "photos" / f"0{number}.jpg" for number in (1, 4, 5)]
    write_copies(photos, tmp_path / "copies", EDITS[:-1])
    Image.open(photos[1]).resize((700, 700)).save(tmp_path / "copies/04.large.jpg")
    for seed in range(3):
        dialog(seed).save(tmp_path / f"copies/dialog{seed}.png")
    (project := Project(tmp_path / "work")).add(example_site / "photos", tmp_path / "copies")
    kept = sorted(address.rpartition("/")[2] for address in project.table(unique=True)["image"])
    assert [name.partition(".")[0] for name in kept] == [
        *(f"{n:02}" for n in range(1, 12)),
        "dialog0",
        "dialog1",
        "dialog2",
    ]
    assert "04.large.jpg" in kept
    # Verdicts are still shared only among copies that were merely resized.
    assert project.table()["duplicate_group"].n_unique() >= 14 + 3 * (len(EDITS) - 2)


def originals_of(images, vectors):
    sizes = np.array([image.size for image in images], float)
    return edited.originals(signatures_of(images), vectors / np.linalg.norm(vectors, axis=1, keepdims=True), sizes)


def test_a_slow_pan_is_not_one_picture():
    wide = (
        Image.fromarray(np.random.default_rng(0).integers(256, size=(9, 48), dtype=np.uint8))
        .resize((1600, 300))
        .convert("RGB")
    )
    frames = [wide.crop((left, 0, left + 400, 300)) for left in range(0, 1200, 20)]
    places = np.arange(len(frames))
    assert 3 <= originals_of(frames, np.exp(-(((places[:, None] - places) / 10) ** 2))).sum() < len(frames) / 2


def test_copies_meet_in_a_collection_that_is_compared_in_parts(monkeypatch):
    monkeypatch.setattr(edited, "_IMAGES_COMPARED_WHOLE", 50)
    monkeypatch.setattr(edited, "_IMAGES_A_CLUSTER", 20)
    photos, random = [synthetic_photo(seed) for seed in range(100)], np.random.default_rng(0)
    vectors = np.tile(random.normal(size=(100, 32)), (2, 1)) + 0.1 * random.normal(size=(200, 32))
    kept = originals_of([*photos, *(photo.resize((200, 200)) for photo in photos)], vectors)
    assert kept.tolist() == [True] * 100 + [False] * 100
