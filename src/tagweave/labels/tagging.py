"""The one rule that turns scores, thresholds and verdicts into tags."""

import numpy as np
from numpy.typing import ArrayLike

from tagweave.arrays import Array
from tagweave.labels.rules import Mask, Rules


def tags(
    probabilities: ArrayLike, thresholds: ArrayLike, verdicts: ArrayLike = np.nan, rules: Rules | None = None
) -> Mask:
    """A tag needs a probability of at least its threshold, unless a verdict decides.

    With `rules`, the arrays are (images, labels). A parent is tagged wherever a child is. A group's labels have no
    thresholds: the likeliest is tagged, on every image or on those of their common parent.
    """
    scores = np.asarray(probabilities)
    reached = scores >= np.asarray(thresholds, np.float64)
    if not rules:
        return overruled(reached, verdicts)
    said = rules.implied(np.broadcast_to(np.asarray(verdicts, np.float32), scores.shape))
    yes, no = said == 1, said == 0
    reached[:, [member for group in rules.groups for member in group.members]] = False
    for members, within in rules.groups:
        is_open = ~no[:, members]
        if within is not None:
            is_open &= rules.raised(yes | (reached & ~no))[:, [within]]
        likeliest = np.where(is_open, scores[:, members], -np.inf).argmax(axis=1)
        chosen = is_open & (likeliest[:, None] == np.arange(len(members)))
        yes[:, members], no[:, members] = chosen, ~chosen
        rules.spread(yes, no)
    return rules.raised(yes | (reached & ~no))


def overruled(tagged: Mask, verdicts: ArrayLike) -> Mask:
    """The user's own verdicts win. They are 1, 0, or NaN where there is none."""
    said: Array = np.asarray(verdicts)
    return np.where(np.isnan(said), tagged, said == 1)
