import numpy as np
import pytest
from scipy import stats

from tagweave.review.audits.sample import AuditPlan, Training, stratify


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


def test_one_large_stratum_gives_the_clopper_pearson_interval():
    answers = np.full(1_000_000, np.nan)
    answers[:50] = np.arange(50) < 40
    plan = AuditPlan.of(np.zeros(len(answers), int), np.arange(len(answers)))
    precision = plan.estimate(answers, np.ones(len(answers), bool)).precision
    assert precision.value == pytest.approx(0.8)
    assert (precision.low, precision.high) == pytest.approx(stats.binomtest(40, 50).proportion_ci(), abs=0.01)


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


@pytest.mark.parametrize(("labelled_at", "precision"), [(0, 0.5), (2, 0.25)])
def test_images_labelled_after_the_audit_were_among_those_it_drew_from(labelled_at, precision):
    """Half of the sample is yes. If 1,000 of its 3,000 are then found to be yeses, 500 are left among 2,000."""
    answers, y, time = np.full(3000, np.nan), np.full(3000, np.nan), np.ones(3000)
    answers[:400], y[-1000:], time[-1000:] = np.arange(400) % 2, 1, labelled_at
    plan = AuditPlan.of(np.zeros(3000, int), np.arange(3000))
    found = plan.estimate(answers, np.ones(3000, bool), Training(y, time)).precision
    pool = 3000 if labelled_at else 2000
    yeses = np.arange(pool + 1)
    tails = stats.hypergeom.sf(199, pool, yeses, 400), stats.hypergeom.cdf(200, pool, yeses, 400)
    low, high = (yeses[np.minimum(*tails) >= 0.025][[0, -1]] - (pool - 2000)) / 2000
    assert (found.low, found.value, found.high) == pytest.approx((low, precision, high), abs=0.007)


LATER_LABELLING = {
    "highest scores": lambda truth, probabilities: -probabilities,
    "uncertain": lambda truth, probabilities: np.abs(probabilities - 0.5),
    "searching for yeses": lambda truth, probabilities: -probabilities * truth,
    "weeding out wrong tags": lambda truth, probabilities: -probabilities * ~truth,
}


def coverage(priority, labelled, audited_later, audits):
    """Of precision and recall on the images that did not train the model, by audits of 90 answers."""
    random, covered = np.random.default_rng(0), []
    for _ in range(audits):
        truth, probabilities = population(random, 4000, 0.1, separation=2)
        plan, tagged = AuditPlan.of(stratify(probabilities, 0.2), random.permutation(len(truth))), probabilities >= 0.2
        answers, y = answered(plan, truth, 90), np.full(len(truth), np.nan)
        time = np.where(np.isnan(answers), 3, 1)
        taught = np.argsort(np.where(np.isnan(answers), priority(truth, probabilities), np.inf))[:labelled]
        y[taught], time[taught] = truth[taught], 2
        asked = plan.without(~np.isnan(y)).upcoming(answers, audited_later)
        answers[asked] = truth[asked]
        result, rest = plan.estimate(answers, tagged, Training(y, time)), np.isnan(y)
        exact = truth[tagged & rest].mean(), tagged[truth & rest].mean()
        found = result.precision, result.recall
        covered.append([got.low <= true <= got.high for got, true in zip(found, exact, strict=True)])
    return np.mean(covered, axis=0)


@pytest.mark.parametrize("priority", LATER_LABELLING.values(), ids=LATER_LABELLING)
@pytest.mark.parametrize("audited_later", [0, 45])
def test_intervals_keep_their_coverage_after_later_labelling(priority, audited_later):
    assert coverage(priority, 150, audited_later, audits=150).min() >= 0.95
