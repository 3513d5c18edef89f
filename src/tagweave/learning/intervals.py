"""95% intervals for every figure in `metrics`, by a Bayesian bootstrap over groups of rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import betaincinv

from tagweave.arrays import Floats
from tagweave.learning.metrics import Figures, Tally, calibration_sums, measure

_DRAWS = 400
_MOST_GROUPS = 2000  # More are merged at random, which leaves the variance as it is.
_TAILS = (0.025, 0.975)
_JEFFREYS = 0.5
_COMPARED = ("map", "auc", "macro_f1")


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
        if len(names) == 1:  # Weighing the only group changes no ratio. Its rows are all that can vary.
            names = index = np.arange(len(index))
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
    No figure is surer than its rows allow: however alike they are, they may have missed a share of other images.
    """
    value = measure(y, probabilities, tagged)
    groups = np.arange(np.shape(y)[0]) if groups is None else groups
    resampled = _Resampled(groups, _JEFFREYS)
    own = measure(y, probabilities, tagged, resampled).per_label
    shared = measure(y, probabilities, tagged, _Resampled(groups, _JEFFREYS / np.shape(y)[1])).overall
    # Resampling shifts AP a little. Over many labels that would outgrow its spread.
    noise = {name: draws - np.median(draws) for name, draws in shared.items()}
    shared = {name: value.overall[name] + noise[name] * _widening(y, name) for name in noise}

    def bound(draws: dict[str, Floats], values: dict[str, Floats], side: int) -> dict[str, Floats]:
        widen = np.maximum if side else np.minimum
        return {n: np.clip(widen(np.quantile(draws[n], _TAILS[side], axis=-1), values[n]), 0, 1) for n in values}

    low, high = (Figures(bound(shared, value.overall, side), bound(own, value.per_label, side)) for side in (0, 1))
    reaches = _calibration_noise(np.asarray(y), np.asarray(probabilities), resampled)
    for figures, sign in (low, -1), (high, 1):
        for part, centre, reach in (
            (figures.per_label, value.per_label, reaches[:-1]),
            (figures.overall, value.overall, reaches[-1]),
        ):
            part["calibration_error"] = np.clip(centre["calibration_error"] + sign * reach, 0, 1)
    known = ~np.isnan(np.asarray(y, float))
    for centre, lows, highs, rows in (
        (value.per_label, low.per_label, high.per_label, known.sum(axis=0)),
        (value.overall, low.overall, high.overall, known.any(axis=1).sum()),
    ):
        missed = betaincinv(_JEFFREYS, rows + _JEFFREYS, _TAILS[1])
        for name, figure in centre.items():
            lows[name] = np.minimum(lows[name], figure - missed * figure)
            highs[name] = np.maximum(highs[name], figure + missed * (1 - figure))
    return Estimates(value, low, high)


def compare(
    y: ArrayLike, outcome: tuple[ArrayLike, ArrayLike], baseline: tuple[ArrayLike, ArrayLike], groups: ArrayLike
) -> dict[str, Any]:
    """The main figures of `outcome` (probabilities, tags), their change from `baseline`, and the change's interval.

    Both get the same draws, so what they have in common cancels. A figure that is undefined is None.
    """
    value, base = (measure(y, *pair).overall for pair in (outcome, baseline))
    draws, base_draws = (measure(y, *pair, _Resampled(groups, 0)).overall for pair in (outcome, baseline))
    defined = [name for name in _COMPARED if np.isfinite(value[name])]
    change = {name: float(value[name] - base[name]) for name in defined}
    noise = {name: draws[name] - base_draws[name] for name in defined}
    ends = {
        name: ((np.quantile(noise[name], _TAILS) - np.median(noise[name])) * _widening(y, name) + change[name]).tolist()
        for name in defined
    }
    return (
        dict.fromkeys(_COMPARED)
        | {name: float(value[name]) for name in defined}
        | {"change": change, "intervals": ends}
    )


def _widening(y: ArrayLike, name: str) -> float:
    """Resampling m examples shows only (m - 1) / (m + 1) of their variance, which matters in a mean of rare labels."""
    positives = (np.asarray(y) == 1).sum(axis=0)
    if not name.startswith(("map", "macro_")) or not positives.any():
        return 1.0
    return float(np.sqrt(np.mean((positives + 1) / np.maximum(positives - 1, 1), where=positives > 0)))


def _calibration_noise(y: Floats, probabilities: Floats, resampled: Tally) -> Floats:
    """(K + 1,): how far chance alone may move each label's calibration error, and then the overall one.

    The error sums absolute gaps, so noise only ever adds to it and no resample comes near a true value of 0.
    """

    def gaps(tally: Tally) -> Floats:
        sums = [calibration_sums(*pair, tally) for pair in zip(y.T, probabilities.T, strict=True)]
        count, chance, positives = np.swapaxes([*sums, np.sum(sums, axis=0)], 0, 1)
        return np.asarray((chance - positives) / np.maximum(count.sum(axis=1, keepdims=True), 1e-300))

    return np.asarray(np.quantile(np.abs(gaps(resampled) - gaps(Tally())[..., None]).sum(axis=1), 0.95, axis=-1))
