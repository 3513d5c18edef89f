"""Logistic regression on a handful of columns, and Platt scaling on top of it."""

import numpy as np
from numpy.typing import ArrayLike

from tagweave.arrays import Floats

_MOST_STEPS = 50
_SMALLEST_GAIN = 1e-7
# In standard deviations of the score: enough to keep a separable label finite, too weak to matter otherwise.
_PLATT_SLOPE_PENALTY = 1e-2


def sigmoid(logits: ArrayLike) -> Floats:
    """The logistic function, without overflow and without rounding small probabilities to 0."""
    result: Floats = 1 / (1 + np.exp(-np.maximum(np.asarray(logits, dtype=np.float64), -700)))
    return result


def logit(chances: ArrayLike) -> Floats:
    """The inverse of `sigmoid`, finite at 0 and 1."""
    chances = np.clip(np.asarray(chances, np.float64), np.finfo(float).eps, 1 - np.finfo(float).eps)
    result: Floats = np.log(chances / (1 - chances))
    return result


def log_loss(logits: Floats, target: Floats) -> Floats:
    """The loss of each cell, in nats. `target` may be soft."""
    result: Floats = np.log1p(np.exp(-np.abs(logits))) + np.maximum(logits, 0) - target * logits
    return result


def fit_logistic(
    design: Floats, target: Floats, penalty: ArrayLike, centre: Floats | None = None, start: Floats | None = None
) -> Floats:
    """Minimise `sum(log_loss(design @ w, target)) + sum(penalty * (w - centre)**2) / 2` by Newton's method.

    `design` is (n, p) with p small, and holds its own column of ones if an intercept is wanted.
    """
    # With scikit-learn's, Platt scaling took 7 times as long, and a tuned web-graph fit of 20 labels twice as long.
    columns = design.shape[1]
    prior = np.zeros(columns) if centre is None else centre
    ridge = np.broadcast_to(np.asarray(penalty, dtype=np.float64), columns) + 1e-9

    def evaluate(w: Floats) -> tuple[Floats, float]:
        logits = design @ w
        return logits, float(log_loss(logits, target).sum() + ridge @ (w - prior) ** 2 / 2)

    w = prior.copy() if start is None else start
    logits, value = evaluate(w)
    for _ in range(_MOST_STEPS):
        chance = sigmoid(logits)
        gradient = (chance - target) @ design + ridge * (w - prior)
        hessian = (design.T * (chance * (1 - chance))) @ design + np.diag(ridge)
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < _SMALLEST_GAIN * (1 + value):
            return np.asarray(w - step)
        while (trial := evaluate(w - step))[1] > value and np.abs(step).max() > 1e-12:
            step /= 2
        w, (logits, value) = w - step, trial
    return w


def softened(truth: Floats) -> Floats:
    """Platt's targets: a count of n examples cannot justify more certainty than (n + 1) / (n + 2)."""
    positives = truth.sum()
    return np.asarray(np.where(truth == 1, (positives + 1) / (positives + 2), 1 / (len(truth) - positives + 2)))


def fit_platt(scores: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
    """Slopes and offsets, one a label, that make `sigmoid(slope * score + offset)` a probability.

    `scores` (n, K) must be held out, and `y` (n, K) holds 1, 0 or NaN. The examples are taken as a fair sample.
    A slope is never negative: a score that does not help gets slope 0, and the offset of the label's frequency.
    """
    scores, y = np.asarray(scores, dtype=np.float64), np.asarray(y, dtype=np.float64)
    slopes, offsets = np.zeros(y.shape[1]), np.zeros(y.shape[1])
    for label in range(y.shape[1]):
        known = ~np.isnan(y[:, label]) & np.isfinite(scores[:, label])
        score, truth = scores[known, label], y[known, label]
        positives = truth.sum()
        offsets[label] = np.log((positives + 0.5) / (len(truth) - positives + 0.5))
        if not 0 < positives < len(truth) or np.ptp(score) == 0:
            continue
        mean, spread = score.mean(), score.std()
        design = np.column_stack([(score - mean) / spread, np.ones(len(score))])
        start = np.array([1.0, offsets[label]])
        slope, offset = fit_logistic(design, softened(truth), [_PLATT_SLOPE_PENALTY, 0], start=start)
        if slope > 0:
            slopes[label], offsets[label] = slope / spread, offset - slope * mean / spread
    return slopes, offsets
