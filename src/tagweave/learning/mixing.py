"""The second stage: one logistic mix of a step's inputs, drawn towards the weights that suit most collections."""

from typing import NamedTuple

import numpy as np

from tagweave.arrays import Array, sample
from tagweave.estimators.logistic import log_loss, logit, sigmoid
from tagweave.estimators.threads import own_threads
from tagweave.learning.constants import PRIOR_YESES, Constants, by_label
from tagweave.learning.evidence import SAMPLE
from tagweave.learning.examples import Examples, stand_ins
from tagweave.learning.intercepts import intercept, matching_offsets

# How far the log of a weight is from the prior one, for all of a collection's labels.
_SHARED_SD = {"content": 0.5, "links": 1.5}  # Links range from useless to decisive.
_OWN_SD = 0.25  # And for one label among them.
_ROWS = 500  # Of each answer to a label, and of the images that stand in for its noes.


class MixPrior(NamedTuple):
    """The mix for a label of which only the number of yeses is known."""

    weights: Array  # (inputs, K)
    sd: Array  # (K,): how far the offset usually is from the right one.
    shared_sd: float

    @classmethod
    def of(cls, constants: Constants, step: str, inputs: tuple[str, ...], is_visual: Array, yeses: Array) -> "MixPrior":
        """The first input is the step before, which passes through unchanged while there is no yes."""
        none, many = (
            by_label(constants, step, [f"{name}, {end}" for name in inputs], is_visual) for end in ("none", "many")
        )
        weights = (none + reliance(yeses) * (many - none)).astype(np.float32)
        return cls(weights, by_label(constants, step, ["sd"], is_visual)[0], _SHARED_SD[step])


def reliance(yeses: Array) -> Array:
    return np.asarray(yeses / (yeses + PRIOR_YESES))


def fit_mix(inputs: Array, before: Array, prior: MixPrior, examples: Examples, weights: Array) -> tuple[Array, Array]:
    """Weights and offsets. `inputs` (F, n, K) are held out for the examples, which count by `weights` (L, K).

    A step moves images up and down. How many have a label stays as by the log odds `before` it, unless examples object.
    """
    with_examples, some = np.flatnonzero(weights.any(axis=0)), sample(inputs.shape[1], SAMPLE)
    population, own, shares = inputs[:, some], inputs[:, examples.rows], logit(sigmoid(before[some]).mean(axis=0))
    standing_in = np.flatnonzero(~np.isin(some, examples.rows[(examples.y == 1).any(axis=1)]))
    standing_in = standing_in[sample(len(standing_in), _ROWS)]
    cells = []
    for label in with_examples:
        y, weight = examples.y[:, label], weights[:, label]
        yeses, noes = (np.flatnonzero((y == answer) & (weight > 0)) for answer in (1, 0))
        lack = min(stand_ins(weight[yeses].sum(), weight[noes].sum()), len(standing_in))
        extra = standing_in[sample(len(standing_in), _ROWS // (1 + len(noes)) + 1)]
        rows = np.concatenate([kind[sample(len(kind), _ROWS)] for kind in (yeses, noes)])
        values, ones = np.c_[own[:, rows, label], population[:, extra, label]].T, np.ones(len(extra))
        answers, counts = np.r_[y[rows], 0 * ones], np.r_[weight[rows], lack * ones / max(len(extra), 1)]
        cells.append((values * prior.weights[:, label], answers, counts))
    mixed = prior.weights.copy()
    if cells:
        mixed[:, with_examples] *= _factors(cells, prior.shared_sd).T
    everyone, judged = (np.einsum("fnk,fk->nk", values, mixed) for values in (population, own))
    offset = matching_offsets(everyone, before[some])
    for label in with_examples:
        verdicts = examples.y[:, label], weights[:, label]
        offset[label] = intercept(everyone[:, label], judged[:, label], *verdicts, shares[label], prior.sd[label])
    return mixed, offset


def _factors(cells: list[tuple[Array, Array, Array]], shared_sd: float) -> Array:
    """(labels, F): what to multiply the weights by. Being exponentials, they turn no signal round.

    Each label has a free intercept, so it does not matter how many yeses and noes were picked.
    """
    from scipy.optimize import minimize

    values, y, weights = (np.concatenate(part).astype(float) for part in zip(*cells, strict=True))
    sizes = [len(part) for _, part, _ in cells]
    label, labels, width = np.repeat(np.arange(len(cells)), sizes), len(cells), values.shape[1]

    def totals(terms: Array) -> Array:
        return np.array([np.bincount(label, column, labels) for column in terms.reshape(len(label), -1).T]).T

    counts = totals(np.c_[weights * y, weights]) + np.array([1 / 2, 1])
    values -= (totals(weights[:, None] * values) / counts[:, 1:])[label]
    base, heard = logit(counts[:, 0] / counts[:, 1]), (1 - 1 / (2 * counts[:, :1]))

    def factors_at(point: Array) -> Array:
        return np.asarray(np.exp(heard * (shared_sd * point[-1, :-1] + _OWN_SD * point[:-1, :-1])))

    def objective(flat: Array) -> tuple[float, Array]:
        point = flat.reshape(labels + 1, width + 1)
        terms = values * factors_at(point)[label]
        logits = terms.sum(axis=1) + (base + point[:-1, -1])[label]
        errors = weights * (sigmoid(logits) - y)
        slopes, gradient = heard * totals(errors[:, None] * terms), point.copy()
        gradient[:-1, :-1] += _OWN_SD * slopes
        gradient[-1, :-1] += shared_sd * slopes.sum(axis=0)
        gradient[:-1, -1] = totals(errors)[:, 0]
        gradient[-1, -1] = 0  # The shared row has no intercept.
        return float(weights @ log_loss(logits, y) + (point[:, :-1] ** 2).sum() / 2), gradient.ravel()

    start = np.zeros((labels + 1) * (width + 1))
    with own_threads():  # BLAS's threads only slow such small steps.
        found = minimize(objective, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-6})
    return factors_at(found.x.reshape(labels + 1, -1))
