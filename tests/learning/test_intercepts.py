import numpy as np
import pytest

from tagweave.estimators.logistic import logit, sigmoid
from tagweave.learning.intercepts import intercept


def collection(prevalence, seed=0, size=20_000):
    """Scores whose true log odds are the score plus the log odds of `prevalence`."""
    random = np.random.default_rng(seed)
    truth = random.random(size) < prevalence
    return 3.5 * (random.normal(size=size) + 3.5 * (truth - 0.5)), truth


def offset(scores, truth, rows, guess=0.1):
    return intercept(scores, scores[rows], truth[rows], np.ones(len(rows)), float(logit(guess)), 1)


def found_over_true(prevalence, guess, yeses, noes):
    """The share of images that get the label, over the true one, with examples picked for their answers."""
    ratios = []
    for seed in range(9):
        scores, truth = collection(prevalence, seed)
        found = offset(scores, truth, np.r_[np.flatnonzero(truth)[:yeses], np.flatnonzero(~truth)[:noes]], guess)
        ratios.append(sigmoid(scores + found).mean() / prevalence)
    return np.median(ratios)


@pytest.mark.parametrize("prevalence", [0.02, 0.4])
def test_a_fair_sample_recovers_the_true_offset(prevalence):
    assert offset(*collection(prevalence), np.arange(5000)) == pytest.approx(logit(prevalence), abs=0.3)


@pytest.mark.parametrize("noes", [5, 0])
@pytest.mark.parametrize("prevalence", [0.01, 0.03, 0.3])
def test_five_picked_yeses_do_not_set_the_prevalence(prevalence, noes):
    assert 0.6 < found_over_true(prevalence, prevalence, 5, noes) < 1.7


@pytest.mark.parametrize("prevalence", [0.01, 0.3])
def test_the_ranks_of_many_picked_examples_correct_a_wrong_guess(prevalence):
    assert 0.6 < found_over_true(prevalence, 0.1, 100, 100) < 1.7


@pytest.mark.parametrize("around", [3.9, 5.5])
def test_examples_picked_for_their_scores_set_the_offset(around):
    scores, truth = collection(0.02)
    assert offset(scores, truth, np.argsort(np.abs(scores - around))[:200]) == pytest.approx(logit(0.02), abs=0.4)
