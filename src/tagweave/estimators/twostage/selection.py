"""Choose the first stage's kernel, penalty and scaling by leave-one-out validation on a sample of the rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from tagweave.arrays import Array, Singles
from tagweave.estimators.kernel_map import DEFAULT_SHARPNESS, scaled, unit_scale
from tagweave.estimators.twostage.ridge import RidgeSetting, centred, inner_products, kernel_triangle, solve_exact

SHARPNESSES = (0.25, 1.0, DEFAULT_SHARPNESS, 16.0, 64.0)
ALPHAS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
_SAMPLE_ROWS = 1000
_UNEVEN_SPREADS = 1.5
_SMALLEST_GAIN = 1e-3  # As a share of the loss: less than this is noise, and not worth another step.


def choose_setting(
    X: Array, y: Singles, kernel: str, alpha: float | None, random: np.random.RandomState
) -> RidgeSetting:
    """`kernel` is "auto", "linear" or "nonlinear". An `alpha` that is given is kept."""
    # Rows with many known labels first: they tell the settings apart best.
    rows = np.sort(np.lexsort([random.rand(len(X)), np.isnan(y).sum(axis=1)])[:_SAMPLE_ROWS])
    sample, targets = X[rows], centred(y[rows])[1]
    known = ~np.isnan(targets)
    variation = np.nansum(targets**2, axis=0)
    label_weights = np.divide(1, variation, out=np.zeros_like(variation), where=variation > 0)

    @cache
    def products(standardise: bool) -> Singles:
        return inner_products(scaled(sample, *unit_scale(sample, standardise)))

    @cache
    def loss(setting: RidgeSetting) -> float:
        """The labels' unexplained share of variance, summed, so that a rare label counts as much as any."""
        matrix = kernel_triangle(products(setting.standardise).copy("F"), setting.sharpness)
        _, scores = solve_exact(matrix, targets, setting.alpha)
        residuals = np.where(known, targets - scores, 0)
        return float(np.sum(residuals**2, axis=0) @ label_weights)

    def walk(best: RidgeSetting, field: str, values: Sequence[Any]) -> RidgeSetting:
        """Step along `values` in each direction for as long as that helps."""
        place = values.index(getattr(best, field))
        for direction in values[:place][::-1], values[place + 1 :]:
            start = best
            for value in direction:
                if not loss(trial := replace(best, **{field: value})) < loss(best) * (1 - _SMALLEST_GAIN):
                    break
                best = trial
            if best != start:
                break
        return best

    spreads = sample.std(axis=0, dtype=np.float64)
    uneven = spreads.max() > _UNEVEN_SPREADS * np.median(spreads)
    scalings, alphas = (False, True) if uneven else (False,), ALPHAS if alpha is None else (alpha,)
    found = []
    if kernel != "nonlinear":
        found.append(walk(walk(RidgeSetting(0.0, alpha or 1.0), "standardise", scalings), "alpha", alphas))
    if kernel != "linear":
        best = walk(walk(RidgeSetting(DEFAULT_SHARPNESS, alpha or 0.3), "standardise", scalings), "alpha", alphas)
        found.append(walk(walk(best, "sharpness", SHARPNESSES), "alpha", alphas))
    return min(found, key=loss)
