"""Where "yes" begins.

Smoothing shrinks the unlabelled nodes' scores towards the intercept. That keeps their order, but leaves nearly all of
them on the side of the commoner answer. Held-out scores show where the boundary really is.
"""

import numpy as np

from tagweave.arrays import Array
from tagweave.estimators.logistic import fit_logistic, fit_platt, softened

_LEAST_SLOPE = 2.0  # Log odds for each unit of a margin that was not shrunk.


def boundary_shifts(held_out: Array, y: Array) -> Array:
    """What to add to each column of scores so that 0 is an even chance. Both arrays are (L, K), with NaN for unknown.

    The labels share one slope, so the highest shifted score is also the likeliest class.
    """
    y = np.where(np.isnan(held_out), np.nan, y)
    judged = np.flatnonzero((y == 1).any(axis=0) & (y == 0).any(axis=0))
    shifts = np.zeros(y.shape[1], np.float32)
    slope = np.median(fit_platt(held_out[:, judged], y[:, judged])[0]) if len(judged) else 0
    for label in judged if slope > _LEAST_SLOPE else ():
        known = ~np.isnan(y[:, label])
        scores = held_out[known, label].astype(float)
        design = np.column_stack([slope * (scores - scores.mean()), np.ones(len(scores))])
        offset = fit_logistic(design, softened(y[known, label]), [1e9, 0], centre=np.array([1.0, 0]))[1]
        shifts[label] = offset / slope - scores.mean()
    return shifts
