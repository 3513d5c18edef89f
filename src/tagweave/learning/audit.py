"""Precision and recall from a stratified random sample.

A uniform sample of a rare label holds almost no positives. So the images are cut into strata by their scores when
the audit starts, and each stratum is sampled at random. The strata then stay fixed, which keeps the sample valid for
any later model and any threshold.

The intervals come from a beta-binomial posterior, with Jeffreys' prior, for the unseen part of each stratum.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_DRAWS = 4000
_CONFIDENCE = 0.95
_SMALLEST_STRATUM = 10
_MIDDLE_TO_TOP = 3


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class AuditResult:
    answered: int  # Answers that the estimate uses.
    waiting: int  # Answers that come after a gap. Using them would let the user choose the sample.
    precision: Interval | None
    recall: Interval | None


@dataclass(frozen=True)
class AuditPlan:
    """The images of each stratum, in the random order in which they are asked."""

    strata: list[NDArray[np.intp]]

    @classmethod
    def of(cls, stratum_of_image: NDArray[Any], order: NDArray[np.intp]) -> "AuditPlan":
        """`order` is a random permutation of the images."""
        strata = stratum_of_image[order]
        return cls([order[strata == stratum] for stratum in np.flatnonzero(np.bincount(strata))])

    def without(self, excluded: NDArray[np.bool_]) -> "AuditPlan":
        return AuditPlan([kept for members in self.strata if len(kept := members[~excluded[members]])])

    def upcoming(self, answers: NDArray[Any], count: int) -> NDArray[np.intp]:
        """The next images to ask about, taking the strata in turn."""
        images, turns = [np.empty(0, np.intp)], [np.empty(0, np.intp)]
        for members in self.strata:
            turns.append(np.flatnonzero(np.isnan(answers[members]))[:count])
            images.append(members[turns[-1]])
        return np.concatenate(images)[np.argsort(np.concatenate(turns), kind="stable")][:count]

    def estimate(self, answers: NDArray[Any], tagged: NDArray[np.bool_]) -> AuditResult:
        """How good `tagged` is, given `answers` of 1, 0 or NaN for each image."""
        cells = np.zeros((3, 2, len(self.strata)), np.int64)  # (size, asked, yes) x (tagged, not) x stratum
        given = 0
        for stratum, members in enumerate(self.strata):
            said, side = answers[members], tagged[members]
            unanswered = np.isnan(said)
            asked = int(unanswered.argmax()) if unanswered.any() else len(members)
            given += int(np.count_nonzero(~unanswered))
            for row, sides in enumerate([side, side[:asked], side[:asked][said[:asked] == 1]]):
                cells[row, :, stratum] = np.count_nonzero(sides), np.count_nonzero(~sides)
        answered = int(cells[1].sum())
        return AuditResult(answered, given - answered, *_precision_and_recall(*cells))


def stratify(probabilities: NDArray[Any], threshold: float) -> NDArray[np.uint8]:
    """0 for the images that the model tags, 1 for the runners-up, 2 for the rest."""
    top = max(int(np.count_nonzero(probabilities >= threshold)), _SMALLEST_STRATUM)
    ranked = np.sort(probabilities)[::-1]
    least_top, least_middle = (ranked[:count][-1:] for count in (top, top * (1 + _MIDDLE_TO_TOP)))
    strata: NDArray[np.uint8] = (probabilities < least_top).astype(np.uint8) + (probabilities < least_middle)
    return strata


def _precision_and_recall(
    size: NDArray[np.int64], asked: NDArray[np.int64], yes: NDArray[np.int64]
) -> tuple[Interval | None, Interval | None]:
    if not asked.any():
        return None, None
    # A cell that the sample missed takes the rate of its stratum.
    stratum_rate = yes.sum(0) / np.maximum(asked.sum(0), 1)
    found, missed = (size * np.where(asked > 0, yes / np.maximum(asked, 1), stratum_rate)).sum(1)
    random = np.random.default_rng(0)
    rates = random.beta(yes + 0.5, asked - yes + 0.5, (_DRAWS, *size.shape))
    found_draws, missed_draws = (yes + random.binomial(size - asked, rates)).sum(2).T
    precision = recall = None
    if asked[0].any():
        precision = _interval(found / size[0].sum(), found_draws / size[0].sum())
    if yes.any() and asked.sum(0).all():
        recall = _interval(found / (found + missed), found_draws / (found_draws + missed_draws))
    return precision, recall


def _interval(value: float, draws: NDArray[Any]) -> Interval:
    low, high = np.quantile(draws, [(1 - _CONFIDENCE) / 2, (1 + _CONFIDENCE) / 2])
    return Interval(float(value), float(min(low, value)), float(max(high, value)))
