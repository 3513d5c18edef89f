import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tagweave.review.queues import Whereabouts, most_useful
from tagweave.scoring.ranking import highest, likely_wrong


def scattered(size, **places):
    vectors = np.random.default_rng(0).normal(size=(size, 64)).astype(np.float16)
    nowhere = np.full(size, -1)
    return Whereabouts(**{"vectors": vectors, "group": np.arange(size), "page": nowhere, "host": nowhere} | places)


def ask(probabilities, where, count, y=None):
    y = np.full(len(probabilities), np.nan) if y is None else y
    return most_useful(np.asarray(probabilities, np.float32), y, np.isnan(y), where, count)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.booleans())), st.integers(0, 12))
def test_highest_equals_a_stable_sort(rows, count):
    scores, eligible = np.array([row[0] for row in rows]), np.array([row[1] for row in rows], bool)
    expected = sorted(np.flatnonzero(eligible), key=lambda image: -scores[image])[:count]
    assert highest(scores, eligible, count).tolist() == expected


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(st.tuples(st.sampled_from([0, 1e-9, 0.5, 1]), st.sampled_from([0, 1, np.nan])), min_size=1), st.booleans()
)
def test_the_useful_queue_holds_each_unanswered_image_once(rows, all_alike):
    probabilities, y = np.array(rows).T
    where = scattered(
        len(y), **({"vectors": np.ones((len(y), 4)), "group": np.zeros(len(y), int)} if all_alike else {})
    )
    assert sorted(ask(probabilities, where, 100, y)) == np.flatnonzero(np.isnan(y)).tolist()


def test_uncertain_images_come_first():
    probabilities = np.tile([0.001, 0.999, 0.001, 0.5], 500)
    assert set(probabilities[ask(probabilities, scattered(2000), 30)]) == {0.5}


def test_a_longer_request_continues_a_shorter_one():
    probabilities, where = np.random.default_rng(1).random(2000), scattered(2000)
    longest = ask(probabilities, where, 900).tolist()
    assert all(ask(probabilities, where, count).tolist() == longest[:count] for count in (5, 60, 500))


def test_one_page_host_or_set_of_copies_does_not_fill_the_screen():
    crowd = np.r_[np.zeros(300, int), np.arange(1, 101)]
    probabilities = np.where(crowd == 0, 0.5, 0.4)
    for place, most in ("page", 7), ("host", 7), ("group", 1):
        assert 1 <= np.sum(crowd[ask(probabilities, scattered(400, **{place: crowd}), 20)] == 0) <= most


def test_a_kind_of_image_with_no_verdict_yet_comes_before_a_well_known_one():
    kind = np.arange(300) % 3
    where = scattered(300, vectors=(8 * np.eye(64)[kind] + 0.2 * scattered(300).vectors))
    y = np.where((kind < 2) & (np.arange(300) < 60), 1, np.nan)
    assert kind[ask(np.full(300, 0.5), where, 1, y)].tolist() == [2]


def test_likely_wrong_lists_contradicted_verdicts_only():
    y = np.array([1, 1, 0, 0, np.nan, 1])
    assert likely_wrong(np.array([0.9, 0.3, 0.95, 0.2, 0.99, np.nan]), y, 9).tolist() == [2, 1]
