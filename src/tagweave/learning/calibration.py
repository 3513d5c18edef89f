"""Scores to probabilities, from examples that may have been picked by hand.

A label's log odds are `slope * score + offset`. Five cats and five others say nothing of how many cats there are, but
where they rank among all images does: the likelihood of a picked example is that of its score given its verdict, with
the scores of all images as the known mixture of both kinds (Lancaster and Imbens, 1996). Whether the examples are
instead a fair sample, whose counts do matter, is inferred too. All is integrated on a grid of slopes and offsets.
"""

from dataclasses import dataclass
from math import lgamma, log

import numpy as np

from tagweave.learning.logistic import fit_logistic, sigmoid
from tagweave.learning.pooling import pooled_posterior
from tagweave.learning.webgraph.arrays import Array

_KNOTS = 160
_SLOPE_DOUBT = 0.4  # The standard deviation of the log of the slope, about 1.
_UNFAIR = 10.0  # In log odds: a list of yeses is no sample.
_STANDS_OUT = 0.1  # The share of all images that score higher.
_LOST_SLOPE = 0.5  # Scores scaled with soft targets, or against stand-in noes, come too flat by this log.
_SURE_YES, _SURE_YES_DOUBT = 1.0, 0.7  # In log odds.
_FAR_APART = 3.5  # In standard deviations among the yeses and among the noes.
USUAL_PREVALENCE = -3.0  # In log odds.
PREVALENCE_DOUBT = 1.5
_FAIR_SAMPLE_SIZE = 100  # A set of this many examples is as likely to be a fair sample as not.


@dataclass(frozen=True)
class Examples:
    """One label's held-out examples, and the scores of a sample of all images."""

    scores: Array
    truth: Array  # bool
    queued: Array  # bool: picked for its score, not its verdict, so the verdict is as telling as a random one's.
    population: Array
    prevalence: float = USUAL_PREVALENCE  # In log odds, as expected before the examples.
    prevalence_doubt: float = PREVALENCE_DOUBT  # Its standard deviation.


def calibrate(labels: list[Examples]) -> tuple[Array, Array]:
    """Each label's slope and offset.

    The scores should be roughly in log odds already, give or take an offset.
    """
    grids = [_Grid(examples) for examples in labels]
    size = np.median([len(examples.truth) for examples in labels])
    evidence = np.array([[np.logaddexp.reduce(table, axis=None) for table in grid.posteriors] for grid in grids])
    chances = pooled_posterior(evidence, np.array([_FAIR_SAMPLE_SIZE, max(size, 1)], float))
    slopes, offsets = np.array([grid.estimate(chance) for grid, chance in zip(grids, chances, strict=True)]).T
    return slopes, offsets


class _Grid:
    def __init__(self, examples: Examples) -> None:
        every = np.r_[examples.population, examples.scores]
        self.knots = np.linspace(every.min(), every.max() + 1e-6, _KNOTS)
        self.population = self._binned(examples.population) / len(examples.population)
        pivot, self.log_slopes, offsets = _axes(examples)
        logits = np.exp(self.log_slopes)[:, None, None] * (self.knots - pivot) + offsets[:, None]
        log_yes = -np.logaddexp(0, -logits)
        yes, no = (np.log(np.exp(part) @ self.population + 1e-300) for part in (log_yes, log_yes - logits))
        self.prevalence = yes - no

        cells = np.gradient(self.log_slopes)[:, None] * np.maximum(np.gradient(self.prevalence, axis=1), 1e-12)
        sure = _surely_yes(examples)
        flattened = sure is not None or (len(examples.truth) > 0 and examples.truth.all())
        prior = np.log(cells) - ((self.log_slopes[:, None] - flattened * _LOST_SLOPE) / _SLOPE_DOUBT) ** 2 / 2
        if sure is not None:
            at_sure = logits[..., np.searchsorted(self.knots, sure)]
            prior -= (np.minimum(at_sure - _SURE_YES, 0) / _SURE_YES_DOUBT) ** 2 / 2
        prior += _heavy_tailed((self.prevalence - examples.prevalence) / examples.prevalence_doubt)

        yeses, noes = (self._binned(examples.scores[examples.truth == kind]) for kind in (True, False))
        fair = prior + log_yes @ (yeses + noes) - logits @ noes
        positives, negatives = (int(np.sum((examples.truth == kind) & ~examples.queued)) for kind in (True, False))
        picked = fair - positives * yes - negatives * no + _log_chance_of_picking(positives, negatives)
        orders = lgamma(positives + negatives + 1) - lgamma(positives + 1) - lgamma(negatives + 1)
        self.posteriors = picked, fair + orders - _UNFAIR * (positives > 0 and negatives == 0)

    def _binned(self, scores: Array) -> Array:
        """Each score's weight, split between the knots on either side of it."""
        place = (scores - self.knots[0]) / (self.knots[1] - self.knots[0])
        low = np.minimum(place.astype(int), _KNOTS - 2)
        return np.bincount(low, low + 1 - place, _KNOTS) + np.bincount(low + 1, place - low, _KNOTS)

    def estimate(self, chances: Array) -> tuple[float, float]:
        """The slope and offset that give the posterior means of the slope and the prevalence."""
        tables = [np.exp(table - table.max()) for table in self.posteriors]
        weights = np.tensordot(chances, [table / table.sum() for table in tables], 1)
        slope = float(np.exp(weights.sum(axis=1) @ self.log_slopes))
        prevalence = sigmoid((weights * self.prevalence).sum())
        low, high = -slope * self.knots[-1] - 30, -slope * self.knots[0] + 30
        for _ in range(30):
            offset = (low + high) / 2
            too_few = sigmoid(slope * self.knots + offset) @ self.population < prevalence
            low, high = (offset, high) if too_few else (low, offset)
        return slope, offset


def _surely_yes(examples: Examples) -> float | None:
    """A score at which images are probably yeses, where the examples show one but are too few to prove it."""
    yeses, noes = examples.scores[examples.truth], examples.scores[~examples.truth]
    if len(yeses) and not len(noes):
        better = float(np.quantile(yeses, 0.75))
        return better if (examples.population >= better).mean() < _STANDS_OUT else None
    if min(len(yeses), len(noes)) < 2:
        return None
    # Labels are expected to be rare. A common one gets past that if its yeses are far from all its noes.
    gap, spread = yeses.mean() - noes.mean(), np.sqrt((yeses.var(ddof=1) + noes.var(ddof=1)) / 2)
    common = (examples.population > yeses.mean() - gap / 4).mean() >= _STANDS_OUT
    return float(np.median(yeses)) if common and gap > _FAR_APART * spread else None


def _axes(examples: Examples) -> tuple[float, Array, Array]:
    """A pivot score, log slopes, and log odds at the pivot: dense where a fair sample would put the answer."""
    scores, truth = examples.scores.astype(float), examples.truth.astype(float)
    middle = float(np.mean(scores if len(scores) else examples.population))
    design = np.column_stack([scores - middle, np.ones(len(scores))])
    slope, offset = fit_logistic(design, truth, [_SLOPE_DOUBT**-2, 0.02], centre=np.array([1.0, 0]))
    slope = max(slope, 0.02)
    chance = sigmoid(design @ [slope, offset])
    curvature = chance * (1 - chance) + 1e-9
    pivot = middle + curvature @ design[:, 0] / (curvature.sum() + 1e-9)
    slope_error = (slope**2 * (curvature @ (scores - pivot) ** 2) + _SLOPE_DOUBT**-2) ** -0.5
    offset_error = (curvature.sum() + 1) ** -0.5
    return (
        pivot,
        _stretched(log(slope), slope_error, 2.0, 17),
        _stretched(offset + slope * (pivot - middle), offset_error, 20.0, 51),
    )


def _stretched(centre: float, step: float, reach: float, count: int) -> Array:
    return np.asarray(centre + step * np.sinh(np.linspace(-1, 1, count) * np.arcsinh(reach / step)))


def _log_chance_of_picking(positives: int, negatives: int) -> float:
    """Someone who picks examples often picks only yeses, or as many noes; otherwise any split is as likely."""
    return log(0.5 / (positives + negatives + 1) + 0.25 * (negatives == 0) + 0.25 * (positives == negatives))


def _heavy_tailed(deviations: Array) -> Array:
    """The log density of Student's t with 8 degrees of freedom, up to a constant."""
    return np.asarray(-4.5 * np.log1p(deviations**2 / 8))
