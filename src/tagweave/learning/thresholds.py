"""Each label's threshold: for the best F1, or for a wanted precision."""

import numpy as np

from tagweave.arrays import Array
from tagweave.estimators.logistic import logit, sigmoid
from tagweave.learning.constants import PRIOR_YESES

_LOWEST_THRESHOLD = 0.2  # The best F1 always tags something, and a label must be able to find nothing.
# For a precision, log odds are taken this much lower with no yes. The caution falls with the root of their number.
_CAUTION = 0.7


def choose_thresholds(log_odds: Array, yeses: Array, precision: float | None) -> Array:
    """For each column of a fair sample's `log_odds`: the best F1, or else the wanted `precision`. 1 tags nothing."""
    ranked, counts = -np.sort(-log_odds, axis=0), np.arange(1, len(log_odds) + 1)[:, None]
    if precision is None:
        # The best threshold is half of the best F1 (Lipton et al., 2014), which holds for other images too.
        hits = np.cumsum(sigmoid(ranked), axis=0)
        return np.asarray((hits / (counts + hits[-1])).max(axis=0, initial=_LOWEST_THRESHOLD))
    caution = _CAUTION / np.sqrt(1 + yeses / PRIOR_YESES)
    doubted = sigmoid(ranked - caution)
    is_precise = np.cumsum(doubted, axis=0) >= precision * counts
    # A threshold cannot split a tie, and precise images must not carry ones that are probably wrong.
    is_end = is_precise & (np.diff(ranked, axis=0, append=-np.inf) < 0) & (doubted >= min(precision, 1 / 2))
    lowest = np.where(is_end, sigmoid(ranked), 1).min(axis=0, initial=1)
    sure_enough = sigmoid(logit(precision) + caution)
    return np.asarray(np.minimum(lowest * (1 - 1e-6), sure_enough))
