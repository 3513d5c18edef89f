"""Scores to probabilities, by a calibration that has been fitted."""

from dataclasses import dataclass

import numpy as np

from tagweave.learning.logistic import sigmoid
from tagweave.learning.webgraph.arrays import Array

_HIGH_KNEE, _LOW_KNEE = 4.6, -14.0


@dataclass(frozen=True)
class Calibration:
    """A label's log odds are `slope * score + offset`. One that could not be learnt has slope 0."""

    slope: Array
    offset: Array
    rivals: Array  # Labels that the examples show to exclude each other.
    overlap: float  # How often two rivals go together, against how often independent labels would.
    thresholds: Array

    def log_odds(self, scores: Array) -> Array:
        """`scores` is (rows, K)."""
        log_odds: Array = self.slope * scores + self.offset
        if len(self.rivals):
            odds = np.exp(np.minimum(np.nan_to_num(log_odds[:, self.rivals], nan=-np.inf), 20))
            no_other = 1 / (1 + odds.sum(axis=1, keepdims=True) - odds)
            log_odds[:, self.rivals] += np.log(self.overlap + (1 - self.overlap) * no_other)
        return log_odds

    def probabilities(self, scores: Array) -> Array:
        return np.asarray(probability(self.log_odds(scores)) * (self.slope > 0))


def probability(log_odds: Array) -> Array:
    """As float32. The far ends are compressed: no model is that sure, and a plain sigmoid would round them to ties."""
    above, below = np.maximum(log_odds - _HIGH_KNEE, 0), np.maximum(_LOW_KNEE - log_odds, 0)
    return sigmoid(np.clip(log_odds, _LOW_KNEE, _HIGH_KNEE) + np.log1p(above) - np.log1p(below)).astype(np.float32)


def mean_log_odds(probabilities: Array) -> Array:
    """The log odds of each column's mean."""
    share = np.clip(probabilities.mean(axis=0, dtype=float), 1e-6, 1 - 1e-3)
    return np.asarray(np.log(share / (1 - share)))
