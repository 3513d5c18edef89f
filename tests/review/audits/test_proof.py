from typing import NamedTuple

import numpy as np
import pytest

from tagweave.review.audits.proof import NOTHING, evidence, find_threshold
from tagweave.review.audits.sample import AuditPlan, Training, stratify

WANTED = 0.9


class Outcome(NamedTuple):
    basis: str
    reached: bool  # On the images that did not train the model. So does tagging nothing.
    share: float  # Of the yeses that the best threshold would tag.


def simulate(seed, answers, separation=3.0, aim=WANTED, labelled=0, size=3000):
    """The fit's own threshold has the precision `aim`. After the audit, the best `labelled` yeses are found."""
    random = np.random.default_rng(seed)
    truth = random.random(size) < 0.2
    scores = 1 / (1 + np.exp(separation / 2 - random.normal(separation * truth)))

    def lowest_with(precision, among):
        order = np.flatnonzero(among)[np.argsort(-scores[among])]
        reaches = np.cumsum(truth[order]) >= precision * np.arange(1, len(order) + 1)
        return scores[order][reaches].min(initial=1)

    own, said, y = lowest_with(aim, np.ones(size, bool)), np.full(size, np.nan), np.full(size, np.nan)
    plan = AuditPlan.of(stratify(scores, own), random.permutation(size))
    asked = plan.upcoming(said, answers)
    said[asked] = truth[asked]
    y[np.argsort(-scores * truth * np.isnan(said))[:labelled]] = 1
    found = find_threshold(plan.sample(said, Training(y, np.isnan(said) + 1)), scores, own, WANTED)
    rest = np.isnan(y)
    tagged, best = (truth[rest & (scores >= at)] for at in (found.threshold, lowest_with(WANTED, rest)))
    return Outcome(found.basis, tagged.sum() >= WANTED * len(tagged), tagged.sum() / max(best.sum(), 1))


@pytest.mark.parametrize(
    ("case", "share"),
    [({"aim": 0.85}, 0.7), ({"aim": 0.6}, 0.7), ({"labelled": 200}, 0.3), ({"separation": 1.5, "aim": 0.7}, None)],
)
def test_the_true_precision_reaches_the_wanted_one(case, share):
    outcomes = [simulate(seed, 450, **case) for seed in range(60)]
    assert np.mean([outcome.reached for outcome in outcomes]) >= 0.95
    assert share is None or np.mean([outcome.share for outcome in outcomes]) > share


def test_a_fair_audit_keeps_most_of_what_the_best_threshold_tags():
    outcomes = [simulate(seed, 600) for seed in range(20)]
    assert np.mean([outcome.basis == "proven" for outcome in outcomes]) >= 0.9
    assert np.mean([outcome.share for outcome in outcomes]) > 0.85


def audit(truth, answers):
    """One stratum, whose images are asked in turn."""
    said = np.where(np.arange(len(truth)) < answers, truth, np.nan)
    return AuditPlan.of(np.zeros(len(truth), int), np.arange(len(truth))).sample(said)


SCORES = np.r_[1, np.random.default_rng(0).uniform(0.5, 1, 9999)]


def test_a_small_audit_leaves_the_threshold_and_says_how_many_answers_are_missing():
    sample = audit(np.ones(len(SCORES)), 15)  # It holds the best image, which alone would be proven.
    assert find_threshold(sample, SCORES, 0.5, WANTED) == (0.5, "fit")
    assert 14 <= evidence(sample, SCORES, 0.5, WANTED).needed / 3 <= 20  # 29 flawless answers prove 0.9.
    assert find_threshold(audit(np.ones(len(SCORES)), 31), SCORES, 0.5, WANTED).basis == "proven"


@pytest.mark.parametrize("answers", [20, 200])
def test_nothing_is_tagged_where_the_audit_finds_the_precision_nowhere(answers):
    assert find_threshold(audit(np.arange(len(SCORES)) % 2, answers), SCORES, 0.5, WANTED) == (NOTHING, "raised")


def test_a_few_tags_are_proven_by_checking_them_all():
    scores = np.r_[np.linspace(0.9, 0.6, 8), np.full(100, 0.1)]
    assert find_threshold(audit(scores > 0.5, 30), scores, 0.5, WANTED) == (0.5, "proven")
