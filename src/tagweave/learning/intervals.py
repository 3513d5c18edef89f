"""95% intervals for every figure in `metrics`, by a Bayesian bootstrap over groups of rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from tagweave.learning.logistic import Floats
from tagweave.learning.metrics import Figures, Tally, calibration_sums, measure

_DRAWS = 400
_MOST_GROUPS = 2000  # More are merged at random, which leaves the variance as it is.
_TAILS = (0.025, 0.975)
_JEFFREYS = 0.5


@dataclass(frozen=True)
class Estimates:
    value: Figures
    low: Figures
    high: Figures


class _Resampled(Tally):
    """Sums with a last axis of draws. In each, every group of rows has a random weight."""

    most_steps = 500

    def __init__(self, groups: ArrayLike, doubt: float) -> None:
        self.random, self.doubt_weight = np.random.default_rng(0), doubt
        names, index = np.unique(groups, return_inverse=True)
        self.groups = (self.random.permutation(len(names)) % _MOST_GROUPS)[index]
        self.weights = self.random.exponential(size=(min(len(names), _MOST_GROUPS), _DRAWS))

    def sum(self, rows: NDArray[np.intp], bins: NDArray[np.intp], values: Floats, size: int) -> Floats:
        by_group = sparse.csr_array((values, (bins, self.groups[rows])), shape=(size, len(self.weights)))
        return np.asarray(by_group @ self.weights)

    def doubt(self) -> Floats:
        return self.random.gamma(self.doubt_weight, size=(4, _DRAWS))


def estimate(y: ArrayLike, probabilities: ArrayLike, tagged: ArrayLike, groups: ArrayLike | None = None) -> Estimates:
    """`metrics.measure` with intervals. Rows that share one of `groups` (a page, say) rise and fall together.

    A plain bootstrap takes five hits out of five for certainty. So each label also gets half an imagined example of
    each outcome, which for a proportion gives Jeffreys's interval. Overall figures share that half among the labels.
    """
    value = measure(y, probabilities, tagged)
    groups = np.arange(np.shape(y)[0]) if groups is None else groups
    resampled = _Resampled(groups, _JEFFREYS)
    own = measure(y, probabilities, tagged, resampled).per_label
    shared = measure(y, probabilities, tagged, _Resampled(groups, _JEFFREYS / np.shape(y)[1])).overall
    # Resampling shifts AP a little. Over many labels that would outgrow its spread.
    shared = {name: draws - np.median(draws) + value.overall[name] for name, draws in shared.items()}

    def bound(draws: dict[str, Floats], values: dict[str, Floats], side: int) -> dict[str, Floats]:
        widen = np.maximum if side else np.minimum
        return {n: np.clip(widen(np.quantile(draws[n], _TAILS[side], axis=-1), values[n]), 0, 1) for n in values}

    low, high = (Figures(bound(shared, value.overall, side), bound(own, value.per_label, side)) for side in (0, 1))
    noise = _calibration_noise(np.asarray(y), np.asarray(probabilities), resampled)
    for figures, sign in (low, -1), (high, 1):
        for part, centre, reach in (
            (figures.per_label, value.per_label, noise[:-1]),
            (figures.overall, value.overall, noise[-1]),
        ):
            part["calibration_error"] = np.clip(centre["calibration_error"] + sign * reach, 0, 1)
    return Estimates(value, low, high)


def _calibration_noise(y: Floats, probabilities: Floats, resampled: Tally) -> Floats:
    """(K + 1,): how far chance alone may move each label's calibration error, and then the overall one.

    The error sums absolute gaps, so noise only ever adds to it and no resample comes near a true value of 0.
    """

    def gaps(tally: Tally) -> Floats:
        sums = [calibration_sums(*pair, tally) for pair in zip(y.T, probabilities.T, strict=True)]
        count, chance, positives = np.swapaxes([*sums, np.sum(sums, axis=0)], 0, 1)
        return np.asarray((chance - positives) / np.maximum(count.sum(axis=1, keepdims=True), 1e-300))

    return np.asarray(np.quantile(np.abs(gaps(resampled) - gaps(Tally())[..., None]).sum(axis=1), 0.95, axis=-1))
