import numpy as np
import pytest
from scipy.sparse import csr_array

from tagweave.features.encoder.windows import pack_windows
from tagweave.features.names import NameVectors, match_regions, spoken


@pytest.mark.parametrize("name", ["class_3", "Label 7", "c1", "12", "B", "category-a", "positive", "?"])
def test_a_placeholder_describes_nothing(name):
    assert spoken(name) == ""


@pytest.mark.parametrize(
    ("name", "words"), [("potted_plant", "potted plant"), ("pottedPlant", "potted plant"), ("猫", "猫"), ("cat", "cat")]
)
def test_a_name_is_spoken_as_words(name, words):
    assert spoken(name) == words


@pytest.mark.parametrize("name", ["A380", "F-16", "747", "target"])
def test_a_type_number_or_a_plain_word_is_a_name(name):
    assert spoken(name) == name.lower()


AXES = np.eye(8, dtype=np.float32)


def matched(directions, windows, competes, below):
    """`similarity` and `competition` of images that show the first axis as a whole."""
    names = NameVectors(directions, 10 * directions, 10 * AXES[7:], np.zeros(len(directions)))
    vectors = AXES[[0] * len(windows)].astype(np.float16)
    table = match_regions(names, np.array(competes), csr_array(below), vectors, pack_windows(windows, vectors))
    return np.split(table[:, : 2 * len(directions)], 2, axis=1)


def test_a_thing_in_one_window_counts():
    windows = np.tile(AXES[0], (2, 16, 1))
    windows[1, 5] = AXES[1]
    similarity, competition = matched(AXES[:2], windows, [True, True], np.zeros((2, 2)))
    np.testing.assert_allclose(similarity, [[1, 0], [1, 1]], atol=0.05)
    assert (competition > 0).tolist() == [[True, False], [True, True]]


def test_a_name_loses_to_a_closer_one_unless_that_is_its_child():
    directions, windows = np.array([0.8 * AXES[0] + 0.6 * AXES[1], AXES[0]]), np.tile(AXES[0], (1, 16, 1))
    [(broad, close)] = matched(directions, windows, [True, True], np.zeros((2, 2)))[1]
    [(parent, child)] = matched(directions, windows, [False, True], np.array([[0.0, 1], [0, 0]]))[1]
    assert broad < 0 < close < min(parent, child)
