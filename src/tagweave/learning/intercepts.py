"""How common a label is, from examples that were picked in a way that nobody recorded.

They may be a fair sample; or picked for their answers, as five cats and five others are; or picked for their scores,
as by a queue. Only in the second case do the counts mislead, and there the examples' ranks among all images still
tell (Lancaster and Imbens, 1996). Each case has a likelihood in closed form, and the level is averaged over all three.
"""

import numpy as np
from scipy.special import betaln, gammaln

from tagweave.arrays import Array
from tagweave.estimators.logistic import logit, sigmoid

_GRID, _STEPS = 240, 8


def intercept(population: Array, scores: Array, y: Array, weights: Array, usual: float, sd: float) -> float:
    """The offset that makes scores log odds. Its prior, ± `sd`, gives the label a share of log odds `usual`."""
    knots = np.linspace(population.min(), population.max() + 1e-6, _GRID)

    def binned(values: Array, weight: Array | None = None) -> Array:
        return np.bincount(np.interp(values, knots, np.arange(_GRID)).round().astype(int), weight, _GRID)

    everyone = binned(population) / len(population)
    yeses, noes = (binned(scores[y == answer], weights[y == answer]) for answer in (1, 0))
    offsets = np.linspace(-knots[-1] - np.log(len(population)), -knots[0] + np.log(len(population)), 2 * _GRID)
    log_odds = offsets[:, None] + knots
    shares = logit(sigmoid(log_odds) @ everyone)
    # Student's t with 4 degrees of freedom: now and then a name is far off.
    prior = -5 / 2 * np.log1p(((offsets - np.interp(usual, shares, offsets)) / sd) ** 2 / 4)

    fair = prior + log_odds @ yeses - np.logaddexp(0, log_odds) @ (yeses + noes)
    yes, no = yeses.sum(), noes.sum()
    by_answer = fair - yes * shares + (yes + no) * np.logaddexp(0, shares) + betaln(yes + 1, no + 1)
    by_score = fair + _unevenness(everyone, yeses + noes)
    posterior = np.logaddexp.reduce([fair, by_answer, by_score])
    posterior = np.exp(posterior - posterior.max())
    return float(posterior @ offsets / posterior.sum())


def matching_offsets(scores: Array, log_odds: Array) -> Array:
    """(K,): added to `scores` (n, K), they give each label the share that it has by `log_odds`."""
    wanted, offsets = logit(sigmoid(log_odds).mean(axis=0)), log_odds.mean(axis=0) - scores.mean(axis=0)
    for _ in range(_STEPS):  # Newton's, on the log odds of the share.
        chances = sigmoid(scores + offsets)
        share = chances.mean(axis=0)
        slope = 1 - chances.var(axis=0) / (share * (1 - share) + 1e-12)
        offsets = offsets + (wanted - logit(share)) / np.maximum(slope, 1 / _STEPS)
    return np.asarray(offsets, np.float32)


def _unevenness(everyone: Array, examples: Array) -> float:
    """The log odds that examples favour some of the top half, quarter, eighth and so on, against a fair sample."""
    above = np.maximum(np.cumsum(everyone[::-1])[::-1], everyone[everyone > 0].min())
    band = (-np.log2(above)).astype(int)
    sizes, counts = np.bincount(band, everyone), np.bincount(band, examples)
    sizes, counts = sizes[sizes > 0], counts[sizes > 0]
    any_shares = gammaln(len(sizes)) - gammaln(len(sizes) + counts.sum()) + gammaln(1 + counts).sum()
    return float(any_shares - counts @ np.log(sizes))
