"""The threshold with the best F1."""

import numpy as np
from numpy.typing import ArrayLike


def expected_f1_threshold(probabilities: ArrayLike, truth: ArrayLike | None = None) -> float:
    """The `t` for which tagging `probabilities >= t` has the best F1, for one label. Both arguments are (n,).

    With no `truth`, calibrated probabilities stand in for it. That needs no labels, and is much steadier for a rare
    label than counting its few positives. `truth` may be soft. `t` lies halfway between two probabilities.
    """
    chance = np.asarray(probabilities, dtype=np.float64)
    order = np.argsort(-chance, kind="stable")
    hits = np.cumsum((chance if truth is None else np.asarray(truth, dtype=np.float64))[order])
    if not len(chance) or hits[-1] == 0:
        return 1.0
    ranked = np.append(chance[order], 0.0)
    f1 = 2 * hits / (np.arange(1, len(chance) + 1) + hits[-1])
    best = int(np.argmax(np.where(ranked[:-1] > ranked[1:], f1, -1)))  # No threshold can split a tie.
    return float(max((ranked[best] + ranked[best + 1]) / 2, np.nextafter(ranked[best + 1], 1)))
