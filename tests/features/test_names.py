import numpy as np
import pytest

from tagweave.features.encoder.windows import pack_windows
from tagweave.features.names import best_region, spoken


@pytest.mark.parametrize("name", ["class_3", "Label 7", "c1", "12", "B", "category-a", "positive", "?"])
def test_a_placeholder_describes_nothing(name):
    assert spoken(name) == ""


@pytest.mark.parametrize(
    ("name", "words"), [("potted_plant", "potted plant"), ("pottedPlant", "potted plant"), ("猫", "猫"), ("cat", "cat")]
)
def test_a_name_is_spoken_as_words(name, words):
    assert spoken(name) == words


def test_a_thing_in_one_window_counts():
    axes = np.eye(8, dtype=np.float32)
    vectors, windows = axes[[0, 0]].astype(np.float16), np.tile(axes[0], (2, 16, 1))
    windows[1, 5] = axes[1]
    best = best_region(axes[:2], vectors, pack_windows(windows, vectors))
    np.testing.assert_allclose(best, [[1, 0], [1, 1]], atol=0.05)
