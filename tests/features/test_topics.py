import numpy as np
import polars as pl
from scipy.sparse import csr_array

from tagweave.features import topics
from tagweave.features.topics import Topics

CAPTIONS = [
    "heron on a nest",
    "herons nest",
    "finch nest",
    "sail and mast",
    "masts, sails",
    "港口的帆船",
    "一艘帆船",
    "",
]


def fields(captions):
    return pl.DataFrame({"own": captions, "nearby": "", "page": ""})


def test_like_captions_get_like_vectors_in_any_script():
    vectors = Topics.fit(fields(CAPTIONS)).transform(fields(CAPTIONS))
    likeness = vectors @ vectors.T
    assert min(likeness[0, 1], likeness[3, 4], likeness[5, 6]) > 0.99
    assert np.abs(likeness[[0, 0, 3], [3, 5, 5]]).max() < 0.01
    assert not vectors[-1].any()


def test_the_words_shares_add_up_to_the_score():
    model = Topics.fit(fields(CAPTIONS))
    weights = np.random.default_rng(0).normal(size=(2, model.components.shape[1]))
    [(words, shares)] = model.word_shares(fields(["Herons by the sails"]), weights)
    assert sorted(words) == ["herons", "sails"]
    np.testing.assert_allclose(shares.sum(axis=0), model.transform(fields(["heron sail"]))[0] @ weights.T, atol=1e-5)


def test_a_stored_transform_gives_the_same_vectors():
    model = Topics.fit(fields(CAPTIONS))
    again = Topics.from_arrays(model.to_arrays())
    np.testing.assert_array_equal(again.transform(fields(CAPTIONS)), model.transform(fields(CAPTIONS)))


def test_no_shared_word_gives_no_dimension():
    model = Topics.from_arrays(Topics.fit(fields(["img", "img", "img one"])).to_arrays())
    assert model.transform(fields(["img"])).shape == (1, 0)


def test_the_leading_directions_are_the_singular_vectors(monkeypatch):
    monkeypatch.setattr(topics, "_DIMENSIONS", 4)
    matrix = (np.random.default_rng(0).normal(size=(200, 60)) * 0.8 ** np.arange(60)).astype(np.float32)
    found = topics._leading_directions(csr_array(matrix))
    np.testing.assert_allclose(np.abs(np.linalg.svd(matrix)[2][:4] @ found), np.eye(4), atol=1e-3)
