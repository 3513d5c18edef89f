"""Each label's threshold: for the best F1, or for a wanted precision."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tagweave.estimators.logistic import logit, sigmoid
from tagweave.learning.constants import HALF_TAUGHT

_LOWEST_THRESHOLD = 0.2  # The best F1 always tags something, and a label must be able to find nothing.
# For a precision, log odds are taken this much lower with no yes. The caution falls with the root of their number.
_CAUTION = 0.7


def expected_f1_threshold(
    probabilities: ArrayLike, truth: ArrayLike | None = None, weight: ArrayLike | None = None
) -> float:
    """The `t` for which tagging `probabilities >= t` has the best F1, for one label. All arguments are (n,).

    With no `truth`, calibrated probabilities stand in for it. That needs no labels, and is much steadier for a rare
    label than counting its few positives. `truth` may be soft. `t` lies halfway between two probabilities.
    """
    chance = np.asarray(probabilities, dtype=np.float64)
    order = np.argsort(-chance, kind="stable")
    weights = np.ones(len(chance)) if weight is None else np.asarray(weight, dtype=np.float64)[order]
    hits = np.cumsum(weights * (chance if truth is None else np.asarray(truth, dtype=np.float64))[order])
    if not len(chance) or hits[-1] == 0:
        return 1.0
    ranked = np.append(chance[order], 0.0)
    f1 = 2 * hits / np.maximum(np.cumsum(weights) + hits[-1], 1e-300)
    best = int(np.argmax(np.where(ranked[:-1] > ranked[1:], f1, -1)))  # No threshold can split a tie.
    return float(max((ranked[best] + ranked[best + 1]) / 2, np.nextafter(ranked[best + 1], 1)))


def choose_thresholds(log_odds: NDArray[Any], yeses: NDArray[Any], precision: float | None) -> NDArray[Any]:
    """For each column of a fair sample's `log_odds`: the best F1, or else the wanted `precision`. 1 tags nothing."""
    ranked, counts = -np.sort(-log_odds, axis=0), np.arange(1, len(log_odds) + 1)[:, None]
    if precision is None:
        # The best threshold is half of the best F1 (Lipton et al., 2014), which holds for other images too.
        hits = np.cumsum(sigmoid(ranked), axis=0)
        return np.asarray((hits / (counts + hits[-1])).max(axis=0, initial=_LOWEST_THRESHOLD))
    caution = _CAUTION / np.sqrt(1 + yeses / HALF_TAUGHT)
    doubted = sigmoid(ranked - caution)
    is_precise = np.cumsum(doubted, axis=0) >= precision * counts
    # A threshold cannot split a tie, and precise images must not carry ones that are probably wrong.
    is_end = is_precise & (np.diff(ranked, axis=0, append=-np.inf) < 0) & (doubted >= min(precision, 1 / 2))
    lowest = np.where(is_end, sigmoid(ranked), 1).min(axis=0, initial=1)
    sure_enough = sigmoid(logit(precision) + caution)
    return np.asarray(np.minimum(lowest * (1 - 1e-6), sure_enough))
