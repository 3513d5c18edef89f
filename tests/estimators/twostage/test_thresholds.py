import numpy as np
import pytest
from sklearn.metrics import f1_score

from tagweave.estimators.twostage.thresholds import expected_f1_threshold


def test_no_other_threshold_has_a_better_f1():
    random = np.random.default_rng(0)
    chance = random.random(80).round(1)
    truth = random.random(80) < chance**2
    best = max(f1_score(truth, chance >= t) for t in np.unique(chance))
    found = expected_f1_threshold(chance, truth)
    assert f1_score(truth, chance >= found) == pytest.approx(best)


def test_calibrated_probabilities_alone_give_half_the_best_f1():
    # For uniform probabilities F1(t) = (1 - t**2) / (3/2 - t), which peaks at t = (3 - sqrt(5)) / 2.
    assert expected_f1_threshold(np.linspace(0, 1, 10_001)) == pytest.approx((3 - 5**0.5) / 2, abs=1e-3)


def test_nothing_to_find_tags_nothing():
    assert expected_f1_threshold([]) == expected_f1_threshold([0.2, 0.4], [0, 0]) == 1
