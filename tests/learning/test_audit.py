import numpy as np
import pytest
from scipy import stats

from tagweave.learning.audit import AuditPlan, stratify


def population(random, size, prevalence, separation=2.5):
    truth = random.random(size) < prevalence
    scores = random.normal(separation * truth)
    return truth, 1 / (1 + np.exp(-2 * (scores - 2.5)))


def answered(plan, truth, count):
    answers = np.full(len(truth), np.nan)
    asked = plan.upcoming(answers, count)
    answers[asked] = truth[asked]
    return answers


def test_a_census_gives_the_exact_figures():
    truth = np.array([1, 1, 0, 1, 0, 0, 1, 1.0])
    tagged = np.array([1, 1, 1, 1, 0, 0, 0, 0], bool)
    result = AuditPlan.of(np.array([0, 0, 0, 1, 1, 1, 2, 2]), np.arange(8)).estimate(truth, tagged)
    assert (result.answered, result.waiting) == (8, 0)
    assert (result.precision.low, result.precision.value, result.precision.high) == (0.75, 0.75, 0.75)
    assert (result.recall.low, result.recall.value, result.recall.high) == (0.6, 0.6, 0.6)


def test_one_large_stratum_gives_the_jeffreys_interval():
    answers = np.full(1_000_000, np.nan)
    answers[:50] = np.arange(50) < 40
    plan = AuditPlan.of(np.zeros(len(answers), int), np.arange(len(answers)))
    precision = plan.estimate(answers, np.ones(len(answers), bool)).precision
    assert precision.value == pytest.approx(0.8)
    assert (precision.low, precision.high) == pytest.approx(stats.beta.interval(0.95, 40.5, 10.5), abs=0.01)


@pytest.mark.parametrize("threshold", [0.3, 0.5, 0.8])
def test_intervals_cover_the_truth_at_any_threshold(threshold):
    random = np.random.default_rng(0)
    covered, errors = [], []
    for _ in range(60):
        truth, probabilities = population(random, 4000, 0.05)
        plan = AuditPlan.of(stratify(probabilities, 0.5), random.permutation(len(truth)))
        tagged = probabilities >= threshold
        result = plan.estimate(answered(plan, truth, 150), tagged)
        exact = truth[tagged].mean(), tagged[truth].mean()
        covered.append(
            [got.low <= true <= got.high for got, true in zip((result.precision, result.recall), exact, strict=True)]
        )
        errors.append(result.precision.value - exact[0])
    assert np.mean(covered, axis=0).min() >= 0.9
    assert abs(np.mean(errors)) < 0.02


def test_a_rare_label_gets_a_precision_from_one_screenful():
    random = np.random.default_rng(1)
    truth, probabilities = population(random, 100_000, 0.001, separation=5)
    plan = AuditPlan.of(stratify(probabilities, 0.9), random.permutation(len(truth)))
    precision = plan.estimate(answered(plan, truth, 63), probabilities >= 0.9).precision
    assert precision.low <= truth[probabilities >= 0.9].mean() <= precision.high
    assert precision.high - precision.low < 0.4


def test_answering_only_the_yeses_does_not_flatter_the_model():
    answers = np.array([1, np.nan, 1, 1, np.nan, 1])
    result = AuditPlan.of(np.zeros(6, int), np.arange(6)).estimate(answers, np.ones(6, bool))
    assert (result.answered, result.waiting) == (1, 3)
    assert result.precision.low < 0.5


def test_images_that_trained_the_model_are_never_asked():
    plan = AuditPlan.of(np.array([0, 0, 1, 1, 2]), np.array([4, 3, 2, 1, 0]))
    nothing = np.full(5, np.nan)
    assert plan.upcoming(nothing, 9).tolist() == [1, 3, 4, 0, 2]
    assert plan.without(np.array([0, 1, 0, 0, 1], bool)).upcoming(nothing, 9).tolist() == [0, 3, 2]
    assert plan.estimate(nothing, np.ones(5, bool)).precision is None
