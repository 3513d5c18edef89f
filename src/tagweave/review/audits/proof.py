"""The threshold at which an audit proves a precision, by fixed-sequence testing (Angelopoulos et al., Learn then Test).

Thresholds are tested from the highest down, until one's lower bound misses the precision. The last that passed holds
with 95% confidence however many were tried, provided that the sequence was chosen without a look at the answers.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from tagweave.arrays import Array
from tagweave.review.audits.sample import STRATA, Interval, Sample

RISK = 0.05
NOTHING = math.nextafter(1, 2)  # The threshold that no probability reaches.
_GROWTH = 1.1
_MOST_TRIED = 20


class Finding(NamedTuple):
    threshold: float
    basis: Literal["proven", "raised", "fit"]


@dataclass(frozen=True)
class AuditEvidence:
    """About the images that did not train the model."""

    answers: int
    waiting: int  # Further answers, which come after a gap in the audit's queue.
    tagged: int
    checked: int  # Those of the tagged that were asked about.
    precision: float | None
    bound: float | None  # The precision is at least this, with 95% confidence.
    needed: int | None  # Roughly how many more answers would prove the wanted precision.


def find_threshold(sample: Sample, scores: Array, own: float, wanted: float) -> Finding:
    """`scores` are the model's unaided ones, by image, and `own` is the fit's threshold.

    Without a proof, `own` stays unless the audit speaks against it. Then it is raised to where the audit is surest
    of the precision, or to `NOTHING` if it finds the precision nowhere with room to spare.
    """
    ranked = np.sort(scores[sample.asked])[::-1].astype(float)
    flawless = replace(sample, answers=np.where(np.isnan(sample.answers), np.nan, 1))
    proven, is_large = None, False
    for threshold in _sequence(ranked, own, wanted):
        if precision_at(sample, scores, threshold).low >= wanted:
            proven = threshold
        elif is_large := precision_at(flawless, scores, threshold).low >= wanted:
            break  # One that no answers could pass is no part of the sequence.
    if proven is not None:
        return Finding(proven, "proven")
    found = precision_at(sample, scores, own)
    if not (found.high < wanted or (is_large and found.value < wanted)):
        return Finding(own, "fit")
    # These pass no test, so neither a handful of right tags at the top nor a narrow success must be enough.
    higher = ranked[ranked > own].clip(max=NOTHING)[math.ceil(1 / (1 - wanted)) - 1 :]
    tried = {float(at): precision_at(sample, scores, at) for at in higher[:: len(higher) // _MOST_TRIED + 1]}
    reaching = [at for at, precision in tried.items() if precision.value >= (1 + wanted) / 2]
    return Finding(max(reaching, key=lambda at: tried[at].low, default=NOTHING), "raised")


def precision_at(sample: Sample, scores: Array, threshold: float) -> Interval:
    """With one-sided bounds. The value is NaN if no tagged image was asked about."""
    return sample.estimate(scores >= np.float64(threshold), RISK).precision or Interval(math.nan, 0, 1)


def evidence(sample: Sample, scores: Array, threshold: float, unproven: float | None) -> AuditEvidence:
    """`unproven` is a precision that is wanted and has no proof yet."""
    tagged = scores >= np.float64(threshold)
    result, checked = sample.estimate(tagged, RISK), int(np.count_nonzero(tagged[sample.asked]))
    size, needed = sum(int(np.count_nonzero(tagged[stratum.members])) for stratum in sample.strata), None
    value, bound = (result.precision.value, result.precision.low) if result.precision else (None, None)
    if unproven is not None and checked < size:
        needed = answers_to_prove(unproven, value or 0, checked, size)
    return AuditEvidence(result.answered, result.waiting, size, checked, value, bound, needed)


def answers_to_prove(wanted: float, found: float = 0, checked: int = 0, tagged: float = math.inf) -> int:
    """Roughly how many more. The precision is taken to be as `found`, and at least halfway from `wanted` to 1."""
    from scipy.special import betaincinv  # Slow to import, and most exports have no audit.

    rate, count = max((1 + wanted) / 2, found), checked + 1
    while count < tagged and betaincinv(rate * count, (1 - rate) * count + 1, RISK) < wanted:
        count = math.ceil(count * _GROWTH)
    return math.ceil((min(count, tagged) - checked) * STRATA / 10) * 10


def _sequence(ranked: Array, own: float, wanted: float) -> Iterator[float]:
    """From the scores of the images that were asked about, which are `ranked` from the highest down.

    It begins where a flawless sample would pass, or else at `own`, where the audit may have checked most tags. Each
    step adds about enough answers to allow for another wrong tag: a smaller one could only end the sequence.
    """
    ranked, count = ranked[ranked > 0].clip(max=NOTHING), math.ceil(math.log(RISK) / math.log(wanted))
    if (above := int(np.count_nonzero(ranked >= own))) < count:
        yield own
        count = above + 1
    while count < len(ranked):
        yield float(ranked[count - 1])
        count = max(math.ceil(count * _GROWTH), count + min(math.ceil(count / 2), round(1 / (1 - wanted))))
    yield min([own, *ranked[-1:].tolist()])
