"""The one rule that turns scores, thresholds and verdicts into tags."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def tags(probabilities: ArrayLike, thresholds: ArrayLike, verdicts: ArrayLike = np.nan) -> NDArray[np.bool_]:
    """A tag needs a probability of at least its threshold, unless a verdict decides."""
    return overruled(np.asarray(probabilities) >= np.asarray(thresholds, np.float64), verdicts)


def overruled(tagged: NDArray[np.bool_], verdicts: ArrayLike) -> NDArray[np.bool_]:
    """The user's own verdicts win. They are 1, 0, or NaN where there is none."""
    said: NDArray[Any] = np.asarray(verdicts)
    return np.where(np.isnan(said), tagged, said == 1)
