import numpy as np
import pytest
from scipy.sparse import csr_array

from tagweave.estimators.logistic import logit, sigmoid
from tagweave.learning.bags import Bags


def after(chances, pages, answers):
    """The images' chances of one label, given the `answers` for `pages`, which are lists of images."""
    shows = csr_array(np.array([np.isin(np.arange(len(chances)), page) for page in pages], np.float32))
    log_odds = logit(chances)[:, None]
    return sigmoid(log_odds + Bags(np.array(answers, np.float32)[:, None], shows).shifts(log_odds))[:, 0]


def test_a_yes_conditions_on_at_least_one_image_having_the_label():
    chances = np.array([0.5, 0.2, 0.05, 0.9, 0.9])
    worlds = np.array(list(np.ndindex(2, 2, 2)))[1:]
    odds = np.where(worlds, chances[:3], 1 - chances[:3]).prod(axis=1)
    assert after(chances, [[0, 1, 2]], [1]) == pytest.approx([*(odds @ worlds / odds.sum()), 0.9, 0.9])


def test_a_yes_for_a_rare_label_means_some_images_and_not_all():
    found = after(np.r_[0.2, np.full(99, 0.002)], [range(10), [10]], [1, 1])
    assert found[0] > 0.8 > 0.5 > found[1:10].max()
    assert found[10] > 0.95
    assert found[11:] == pytest.approx(0.002)


def test_a_no_means_none_even_of_the_images_that_a_page_with_a_yes_shows_too():
    found = after(np.full(5, 0.5), [[0, 1], [1, 2], [3]], [0, 1, np.nan])
    assert found[:2].max() < 0.02
    assert found[2] > 0.6
    assert found[3:] == pytest.approx(0.5)
