import io

import numpy as np
import pytest
from PIL import Image

from benchmarks.duplicates import EDITS, dialog, signatures_of, synthetic_photo
from tagweave.features.duplicates import duplicate_groups, signature
from tagweave.sources.pictures import decode


def groups(images, vectors=None):
    same_vector = np.ones((len(images), 1), np.float16)
    return duplicate_groups(signatures_of(images), same_vector if vectors is None else vectors).tolist()


def test_resized_and_recompressed_copies_join_their_original():
    originals = [synthetic_photo(seed) for seed in range(5)] + [dialog(0)]
    copies = [edit(image) for edit in EDITS.values() for image in originals]
    assert groups(originals + copies) == list(range(6)) * (1 + len(EDITS))


def test_dialogs_that_differ_in_one_word_stay_apart():
    assert groups([dialog(seed) for seed in range(8)]) == list(range(8))


def test_flat_images_differ_by_colour_and_by_shape():
    colours = [(200, 0, 0), (0, 102, 0), (60, 60, 60), (200, 0, 0)]  # All of one brightness.
    images = [Image.new("RGB", (90, 90), colour) for colour in colours] + [Image.new("RGB", (90, 45), colours[0])]
    assert groups(images) == [0, 1, 2, 0, 4]


def test_small_steps_do_not_chain():
    found = np.array(groups([Image.new("RGB", (50, 50), (level,) * 3) for level in range(100)]))
    assert max(np.ptp(np.flatnonzero(found == group)) for group in set(found)) <= 4


def test_vectors_part_what_thumbnails_cannot():
    stripes = Image.fromarray(np.tile(np.uint8([90, 160]), (960, 480))).convert("RGB")
    textures = [stripes, stripes.rotate(90)]
    assert (groups(textures), groups(textures, np.eye(2, dtype=np.float16))) == ([0, 0], [0, 1])


def test_a_small_copy_joins_the_dialog_that_it_was_made_from():
    dialogs = [dialog(seed) for seed in range(8)]
    assert groups(dialogs + [EDITS["1/2 size, JPEG 80"](image) for image in dialogs]) == list(range(8)) * 2


def test_thousands_of_copies_make_one_group():
    signatures = np.tile(signatures_of([synthetic_photo(0), synthetic_photo(1)]), (2000, 1))
    assert duplicate_groups(signatures, np.ones((4000, 1), np.float16)).tolist() == [0, 1] * 2000


def test_none_or_one():
    assert (groups([]), groups([dialog(0)])) == ([], [0])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_shrinking_in_the_decoder_does_not_shift_a_signature(format, orientation, example_site):
    (exif := Image.Exif())[274] = orientation
    photo = Image.open(example_site / "photos" / "02.jpg").resize((801, 537))
    photo.save(content := io.BytesIO(), format, exif=exif, compress_level=0)
    shrunk, whole = (decode(content.getvalue(), side) for side in (128, 600))
    bare = Image.fromarray(np.asarray(shrunk))
    ours, shifted, right = (
        np.frombuffer(signature(image), np.uint8)[4:].astype(int) for image in (shrunk, bare, whole)
    )
    assert np.abs(ours - right).mean() < 0.17 < np.abs(shifted - right).mean()  # Of 255 levels.
