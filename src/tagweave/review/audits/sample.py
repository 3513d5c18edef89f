"""Precision and recall from a stratified random sample.

A uniform sample of a rare label holds almost no positives. So the images are cut into strata by their scores when
the audit starts, and each stratum is sampled at random. The strata then stay fixed, which keeps the sample valid for
any later model and any threshold.

Each answer is a random draw from the images that had no verdict at its time. Images that were labelled for training
afterwards were among those, and they are no random part of them, so the likelihood counts them with their known
answers. The bounds come from posteriors for the number of yeses among the unseen images, under priors that lean by
one answer against each bound. For one large stratum and no later labelling, that is the Clopper-Pearson interval.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagweave.arrays import Array

STRATA = 3  # They are asked in turn, and the first holds the tagged images.
_GRID = 2048
_DRAWS = 4000
_TAIL = 0.025  # Of a 95% interval.
_PLAUSIBLE = 0.147  # The likelihood ratio at the edge of a 95% interval.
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


class Training(NamedTuple):
    """By image."""

    y: Array  # The verdicts that train the model: 1, 0 or NaN.
    time: Array  # When the image got its first verdict, for training or in the audit. Only the order matters.


class _Stratum(NamedTuple):
    members: NDArray[np.intp]  # Less the training examples.
    asked: NDArray[np.intp]  # The first of them, up to a gap in the answers.
    examples: NDArray[np.intp]


class _Cell(NamedTuple):
    """The images of a stratum that are tagged, or those that are not, less the training examples."""

    size: int
    asked: int
    yes: int
    total: float  # The estimate of its yeses.
    draws: Array  # Of that total: from the posterior for its lower bound, and from that for its upper.


@dataclass(frozen=True)
class AuditPlan:
    """The images of each stratum, in the random order in which they are asked."""

    strata: list[NDArray[np.intp]]

    @classmethod
    def of(cls, stratum_of_image: Array, order: NDArray[np.intp]) -> "AuditPlan":
        """`order` is a random permutation of the images."""
        strata = stratum_of_image[order]
        return cls([order[strata == stratum] for stratum in np.flatnonzero(np.bincount(strata))])

    def without(self, excluded: NDArray[np.bool_]) -> "AuditPlan":
        return AuditPlan([kept for members in self.strata if len(kept := members[~excluded[members]])])

    def estimate(self, answers: Array, tagged: NDArray[np.bool_], training: Training | None = None) -> AuditResult:
        return self.sample(answers, training).estimate(tagged)

    def upcoming(self, answers: Array, count: int) -> NDArray[np.intp]:
        """The next images to ask about, taking the strata in turn."""
        images, turns = [np.empty(0, np.intp)], [np.empty(0, np.intp)]
        for members in self.strata:
            turns.append(np.flatnonzero(np.isnan(answers[members]))[:count])
            images.append(members[turns[-1]])
        return np.concatenate(images)[np.argsort(np.concatenate(turns), kind="stable")][:count]

    def sample(self, answers: Array, training: Training | None = None) -> "Sample":
        """What can be used of `answers`, which are 1, 0 or NaN for each image."""
        y, time = training or Training(np.full(len(answers), np.nan), np.zeros(len(answers)))
        strata = []
        for members in self.strata:
            examples, members = members[~np.isnan(y[members])], members[np.isnan(y[members])]
            unanswered = np.isnan(answers[members])
            asked = members[: unanswered.argmax()] if unanswered.any() else members
            strata += [_Stratum(members, asked, examples)] if len(members) else []
        return Sample(strata, answers, Training(y, time))


@dataclass(frozen=True)
class Sample:
    strata: list[_Stratum]
    answers: Array
    training: Training

    @property
    def asked(self) -> NDArray[np.intp]:
        return np.concatenate([np.empty(0, np.intp), *(stratum.asked for stratum in self.strata)])

    def estimate(self, tagged: NDArray[np.bool_], tail: float = _TAIL) -> AuditResult:
        """How good `tagged` is on the images that did not train the model. Each bound is wrong with the chance `tail`.

        For a training example, `tagged` is what the model says without it, as it would if the audit had drawn it.
        """
        random, (y, time), strata = np.random.default_rng(0), self.training, []
        for stratum in self.strata:
            cells, size = [], int(np.count_nonzero(tagged[stratum.members]))
            for side, count in (True, size), (False, len(stratum.members) - size):
                asked, later = (images[tagged[images] == side] for images in (stratum.asked, stratum.examples))
                cells.append(
                    _cell(count, Training(self.answers[asked], time[asked]), Training(y[later], time[later]), random)
                )
            strata.append(cells)
        answered, given = len(self.asked), int(np.count_nonzero(~np.isnan(self.answers) & np.isnan(y)))
        return AuditResult(answered, given - answered, *_precision_and_recall(strata, tail))


def stratify(probabilities: Array, threshold: float) -> NDArray[np.uint8]:
    """0 for the images that the model tags, 1 for the runners-up, 2 for the rest."""
    top = max(int(np.count_nonzero(probabilities >= threshold)), _SMALLEST_STRATUM)
    ranked = np.sort(probabilities)[::-1]
    least_top, least_middle = (ranked[:count][-1:] for count in (top, top * (1 + _MIDDLE_TO_TOP)))
    strata: NDArray[np.uint8] = (probabilities < least_top).astype(np.uint8) + (probabilities < least_middle)
    return strata


def _cell(size: int, asked: Training, examples: Training, random: np.random.Generator) -> _Cell:
    unseen, yes = size - len(asked.y), int(asked.y.sum())
    # The possible numbers of unseen yeses, dense at both ends. A small cell gets every one.
    counts = np.unique(np.round(unseen * np.sin(np.linspace(0, np.pi / 2, _GRID)) ** 2))
    log_likelihood, later = np.zeros(len(counts)), []
    for value, among_unseen in (1, counts), (0, unseen - counts):
        times = np.sort(examples.time[examples.y == value])
        later.append(len(times) - np.searchsorted(times, asked.time, "right"))
        # The images with this answer that each draw could have met, beyond the unseen ones.
        others = np.sort(later[-1][asked.y == value])
        log_likelihood += _log_products(among_unseen, others + np.arange(1, len(others) + 1))
    likelihood = np.exp(log_likelihood - log_likelihood.max())
    widths, draws = np.gradient(counts) if len(counts) > 1 else 1, np.empty((2, _DRAWS))
    for side, (end, totals) in enumerate([(0, yes + counts), (-1, size - yes - counts)]):
        weights = widths * likelihood / np.maximum(totals, 1e-12)
        # People hunt for one answer, so none of it may be left, unless the sample speaks against that.
        is_exhausted = later[side].any() and likelihood[end] > _PLAUSIBLE
        draws[side] = yes + (counts[end] if is_exhausted else random.choice(counts, _DRAWS, p=weights / weights.sum()))
    if not len(asked.y):
        return _Cell(size, 0, 0, np.nan, draws)
    # The total for which the draws' chances of a yes add up to the yeses found.
    pools = size + later[0] + later[1]
    total = (yes - (later[0] / pools).sum()) / (1 / pools).sum()
    return _Cell(size, len(asked.y), yes, float(np.clip(total, yes, yes + unseen)), draws)


def _log_products(counts: Array, terms: Array) -> Array:
    """For each count, the log of the product of `count + term`. The terms ascend, mostly in runs."""
    from scipy.special import gammaln  # Slow to import, and most exports have no audit.

    is_start, is_end = np.diff(terms, prepend=-1) > 1, np.diff(terms, append=np.inf) > 1
    by_run = gammaln(counts[:, None] + terms[is_end] + 1) - gammaln(counts[:, None] + terms[is_start])
    return np.asarray(by_run.sum(axis=1))


def _precision_and_recall(strata: list[list[_Cell]], tail: float) -> tuple[Interval | None, Interval | None]:
    totals, draws = np.zeros(2), np.zeros((2, 2, _DRAWS))
    for cells in strata:
        # A cell that the sample missed takes the rate of its stratum.
        rate = sum(cell.yes for cell in cells) / max(sum(cell.asked for cell in cells), 1)
        totals += [cell.total if cell.asked else cell.size * rate for cell in cells]
        draws += [cell.draws for cell in cells]
    precision = recall = None
    if any(cells[0].asked for cells in strata):
        size = sum(cells[0].size for cells in strata)
        precision = _interval(totals[0] / size, draws[0] / size, tail)
    if any(cell.yes for cells in strata for cell in cells) and all(cells[0].asked + cells[1].asked for cells in strata):
        recall = _interval(totals[0] / totals.sum(), draws[0] / np.maximum(draws[0] + draws[1, ::-1], 1), tail)
    return precision, recall


def _interval(value: float, draws: Array, tail: float) -> Interval:
    low, high = np.quantile(draws[0], tail), np.quantile(draws[1], 1 - tail)
    return Interval(float(value), float(min(low, value)), float(max(high, value)))
