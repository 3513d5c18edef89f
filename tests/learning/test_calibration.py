import numpy as np
import pytest

from tagweave.learning.calibration import Examples, calibrate
from tagweave.learning.cutoffs import choose_threshold
from tagweave.learning.logistic import sigmoid
from tagweave.learning.probabilities import Calibration, probability


def collection(prevalence, seed=0, size=20_000):
    """Scores whose true log odds are the score plus the log odds of `prevalence`."""
    random = np.random.default_rng(seed)
    truth = random.random(size) < prevalence
    return 3.5 * (random.normal(size=size) + 3.5 * (truth - 0.5)), truth


def calibrated(scores, truth, rows, queued=False):
    [slope], [offset] = calibrate([Examples(scores[rows], truth[rows], np.full(len(rows), queued), scores)])
    return slope, offset


def test_a_fair_sample_recovers_the_true_slope_and_offset():
    slope, offset = calibrated(*collection(0.1), np.arange(5000))
    assert slope == pytest.approx(1, abs=0.1)
    assert offset == pytest.approx(np.log(1 / 9), abs=0.25)


@pytest.mark.parametrize("noes", [5, 0])
@pytest.mark.parametrize("prevalence", [0.01, 0.03, 0.3])
def test_picked_examples_do_not_set_the_prevalence(prevalence, noes):
    ratios = []
    for seed in range(9):
        scores, truth = collection(prevalence, seed, 5000)
        slope, offset = calibrated(scores, truth, np.r_[np.flatnonzero(truth)[:5], np.flatnonzero(~truth)[:noes]])
        ratios.append(sigmoid(slope * scores + offset).mean() / prevalence)
    assert 0.6 < np.median(ratios) < 1.7


def test_examples_picked_for_their_scores_set_the_offset():
    scores, truth = collection(0.02)
    slope, offset = calibrated(scores, truth, np.argsort(np.abs(scores - 3.9))[:200], queued=True)
    assert sigmoid(slope * 3.9 + offset) == pytest.approx(0.5, abs=0.1)


def test_probabilities_keep_the_order_of_extreme_scores():
    chances = probability(np.arange(-300, 100, 0.25))
    assert chances.dtype == np.float32
    assert (np.diff(chances) > 0).all()
    assert 0 < chances[0] < chances[-1] < 1


def test_rivals_that_never_overlap_share_one_softmax():
    scores = np.array([[2.0, 1.0, -1.0]])
    calibration = Calibration(np.ones(3), np.zeros(3), np.arange(3), 0.0, np.ones(3))
    np.testing.assert_allclose(calibration.probabilities(scores), np.exp(scores) / (1 + np.exp(scores).sum()), 1e-6)


@pytest.mark.parametrize("precision", [0.8, 0.95])
def test_a_threshold_gives_the_precision_asked_for(precision):
    scores, truth = collection(0.05)
    chances = probability(scores + np.log(0.05 / 0.95))
    assert truth[chances >= choose_threshold(chances, 100, precision)].mean() == pytest.approx(precision, abs=0.025)


def test_a_precision_out_of_reach_tags_nothing():
    assert choose_threshold(np.linspace(0, 0.7, 100), 100, 0.95) > 0.7


@pytest.mark.parametrize("positives", [0, 5])
def test_a_model_that_has_learnt_nothing_tags_nothing(positives):
    assert choose_threshold(np.linspace(0.15, 0.25, 100), positives, None) > 0.25
