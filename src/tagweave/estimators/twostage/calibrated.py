"""The default two-stage model: ridge, an out-of-fold second stage, calibration and thresholds."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tagweave.arrays import Array, Floats, Singles
from tagweave.estimators.logistic import fit_platt, sigmoid
from tagweave.estimators.twostage.ridge import Ridge
from tagweave.estimators.twostage.stacking import SecondStage, fit_second_stage
from tagweave.estimators.twostage.thresholds import expected_f1_threshold

_LINK_WIDTH = 2.0  # In standard deviations of the score.
_LOWEST_THRESHOLD = 0.05  # Where a score says little, F1 is best if nearly everything is tagged, which helps nobody.
_SLOPE_THAT_KEEPS_ORDER = 1e-3


@dataclass(frozen=True)
class CalibratedModel:
    first: Ridge
    link_centre: Floats
    link_width: Floats
    second: SecondStage
    slopes: Floats
    offsets: Floats
    thresholds: Floats

    @classmethod
    def fit(cls, first: Ridge, held_out: Singles, y: Singles, dependent: NDArray[np.bool_]) -> tuple[Self, Floats]:
        """Learn everything after the first stage from its `held_out` scores. Also returns held-out probabilities."""
        centre = np.median(held_out, axis=0).astype(np.float64)
        width = np.maximum(_LINK_WIDTH * held_out.std(axis=0, dtype=np.float64), 1e-6)
        second, scores = fit_second_stage(_link(held_out, centre, width), y, dependent)
        slopes, offsets = fit_platt(scores, y)
        probabilities = sigmoid(slopes * scores + offsets)
        best = np.maximum([expected_f1_threshold(column) for column in probabilities.T], _LOWEST_THRESHOLD)
        thresholds = np.where(slopes > 0, best, np.nextafter(0.5, 1))
        # Validation cannot vouch for a label with one example, but its score still gives the best order there is.
        slopes = np.where(slopes > 0, slopes, _SLOPE_THAT_KEEPS_ORDER)
        return cls(first, centre, width, second, slopes, offsets, thresholds), probabilities

    def logits(self, X: Array) -> Floats:
        scores = self.second.apply(_link(self.first.scores(X), self.link_centre, self.link_width))
        return np.asarray(self.slopes * scores + self.offsets)


def _link(scores: Singles, centre: Floats, width: Floats) -> Floats:
    """Least squares gives a rare label a long tail of scores. Pulled in, they are close to linear in the logit."""
    return np.asarray(np.arcsinh((scores - centre) / width))
