import numpy as np
import pytest
from scipy.stats import beta

from tagweave.estimators.logistic import sigmoid
from tagweave.learning.intervals import estimate
from tagweave.learning.metrics import measure


def draw(rows, labels, random):
    chance = sigmoid(2 * random.normal(size=(rows, labels)) - 2)
    return (random.random(chance.shape) < chance).astype(float), chance, chance > 0.4


def test_five_hits_out_of_five_give_jeffreys_interval():
    y = np.repeat([[1.0], [0.0]], 5, axis=0)
    found = estimate(y, y, y)
    assert found.low.per_label["recall"][0] == pytest.approx(beta.ppf(0.025, 5.5, 0.5), abs=0.08)
    assert found.high.per_label["recall"][0] == 1
    assert found.low.overall["auc"] < 0.8


def test_intervals_hold_the_true_figure_about_as_often_as_they_claim():
    random = np.random.default_rng(0)
    true = measure(*draw(100_000, 1, random)).per_label
    found = estimate(*draw(150, 120, random))
    for name in "auc", "ap", "precision", "recall", "f1":
        held = (found.low.per_label[name] <= true[name]) & (true[name] <= found.high.per_label[name])
        assert 0.88 <= held.mean() < 1, name


def test_calibration_interval_reaches_zero_only_for_calibrated_probabilities():
    y, chance, tagged = draw(2000, 3, np.random.default_rng(0))
    assert estimate(y, chance, tagged).low.overall["calibration_error"] == 0
    assert estimate(y, np.sqrt(chance), tagged).low.overall["calibration_error"] > 0.1


def test_copies_in_one_group_do_not_narrow_the_interval():
    once = draw(100, 2, np.random.default_rng(0))
    copies = [np.repeat(array, 9, axis=0) for array in once]

    def width(found):
        return found.high.overall["auc"] - found.low.overall["auc"]

    assert width(estimate(*copies, groups=np.arange(900) // 9)) == pytest.approx(width(estimate(*once)), rel=0.25)
    assert width(estimate(*copies)) < width(estimate(*once)) / 2


@pytest.mark.parametrize("truth", [[1, 1, 1, 1, 0], [1, 1, 1, 1, 1], [0, 0, 0, 0, 0]])
@pytest.mark.parametrize("groups", [[0, 0, 0, 0, 0], [0, 0, 0, 1, 1], None])
@pytest.mark.parametrize("labels", [1, 40])
def test_five_images_never_give_a_narrow_interval(truth, groups, labels):
    y, chance = (np.tile(np.c_[column], labels) for column in (np.array(truth, float), [0.9, 0.9, 0.9, 0.9, 0.1]))
    found = estimate(y, chance, chance > 0.5, groups)
    for low, high in (found.low.overall, found.high.overall), (found.low.per_label, found.high.per_label):
        assert np.nanmin([high[name] - low[name] for name in low]) > 0.3
