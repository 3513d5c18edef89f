import numpy as np
import pytest

from tagweave.estimators.logistic import logit, sigmoid
from tagweave.learning.thresholds import choose_thresholds


def calibrated(count):
    """Log odds (count, 1), and answers drawn from them."""
    random = np.random.default_rng(0)
    log_odds = random.normal(-3, 3, (count, 1))
    return log_odds, random.random(log_odds.shape) < sigmoid(log_odds)


def test_the_models_threshold_has_the_best_expected_f1():
    log_odds, _ = calibrated(300)
    chances = sigmoid(log_odds)

    def f1(threshold):
        return 2 * chances[chances >= threshold].sum() / ((chances >= threshold).sum() + chances.sum())

    assert f1(choose_thresholds(log_odds, np.zeros(1), None)) == pytest.approx(max(map(f1, chances)))


@pytest.mark.parametrize("precision", [0.8, 0.95])
def test_a_precision_is_met_and_more_narrowly_with_more_examples(precision):
    log_odds, truth = calibrated(50_000)
    few, many = (
        truth[sigmoid(log_odds) >= choose_thresholds(log_odds, np.array([yeses]), precision)].mean()
        for yeses in (0, 1000)
    )
    assert few > many > precision - 0.01
    assert many < precision + 0.04


def test_a_precision_out_of_reach_tags_nothing():
    assert choose_thresholds(logit(np.linspace(0, 0.7, 100))[:, None], np.array([100]), 0.95) > 0.7


@pytest.mark.parametrize("yeses", [0, 5])
def test_a_label_that_is_unlikely_everywhere_tags_nothing(yeses):
    assert choose_thresholds(logit(np.linspace(0.05, 0.15, 100))[:, None], np.array([yeses]), None) > 0.15
