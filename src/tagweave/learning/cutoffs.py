"""Each label's threshold: for the best F1, or for a wanted precision."""

import numpy as np

from tagweave.learning.thresholds import expected_f1_threshold
from tagweave.learning.webgraph.arrays import Array

# The best F1 always tags something. A name alone must be able to find nothing, so its threshold is fixed.
NAME_ALONE_THRESHOLD = 0.4
_LOWEST_THRESHOLD = 0.1
MANY_POSITIVES = 30


def choose_threshold(probabilities: Array, positives: int, precision: float | None) -> float:
    """For one label, from the calibrated `probabilities` of a fair sample of the images. 1 tags nothing."""
    floor = _LOWEST_THRESHOLD if positives else NAME_ALONE_THRESHOLD
    if 0 < positives < MANY_POSITIVES:  # The best F1 of a model that has learnt nothing yet is to tag everything.
        floor = min(floor + 1.5 * float(probabilities.mean()), 0.5)
    if precision is None:
        return max(expected_f1_threshold(probabilities), floor) if positives else floor
    ranked = np.sort(probabilities)[::-1].astype(float)
    precise = np.cumsum(ranked) >= precision * np.arange(1, len(ranked) + 1)
    # A threshold cannot split a tie, and whatever reaches the precision by itself may be tagged.
    ends = precise & (np.diff(ranked, append=-1) < 0)
    return min(max(float(ranked[ends].min(initial=1)), floor), precision)
