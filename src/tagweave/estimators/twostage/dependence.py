"""Which labels depend on which: mutual information, and a test that it is more than chance."""

from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tagweave.arrays import Floats

_FALSE_DISCOVERY_RATE = 0.05


def mutual_information(y: ArrayLike) -> Floats:
    """(K, K), in nats, each pair over the rows where both labels are known. The diagonal holds the entropies."""
    observed, expected = _contingency(y)
    result: Floats = _divergence(observed, expected) / np.maximum(observed.sum(axis=0), 1)
    return result


def dependent_labels(y: ArrayLike) -> NDArray[np.bool_]:
    """(K, K): row k marks the other labels that depend on label k by more than chance would explain.

    Mutual information is biased upwards by about 1 / (2n), so no fixed threshold suits every n. This is the G-test,
    with Yates's correction for rare labels, and Benjamini and Hochberg's control of false discoveries in each row.
    """
    observed, expected = _contingency(y)
    excess = observed - expected
    statistic = 2 * _divergence(observed - np.clip(excess, -0.5, 0.5), expected)
    np.fill_diagonal(statistic, 0)
    tests = len(statistic) - 1
    critical = np.array([NormalDist().inv_cdf(_FALSE_DISCOVERY_RATE * (i + 1) / tests / 2) ** 2 for i in range(tests)])
    passes = -np.sort(-statistic, axis=1)[:, :tests] >= critical
    lowest = np.where(passes, critical, np.inf).min(axis=1, initial=np.inf)
    result: NDArray[np.bool_] = statistic >= lowest[:, None]
    return result


def _contingency(y: ArrayLike) -> tuple[Floats, Floats]:
    """Each pair's 2 x 2 table as (4, K, K): as counted, and as independence would have it."""
    yes, no = ((np.asarray(y) == value).astype(np.float64) for value in (1, 0))
    mixed = yes.T @ no
    table = np.array([[yes.T @ yes, mixed], [mixed.T, no.T @ no]])
    expected = table.sum(axis=1, keepdims=True) * table.sum(axis=0) / np.maximum(table.sum(axis=(0, 1)), 1)
    return table.reshape(4, *mixed.shape), expected.reshape(4, *mixed.shape)


def _divergence(observed: Floats, expected: Floats) -> Floats:
    ratio = np.divide(observed, expected, out=np.ones_like(observed), where=(observed > 0) & (expected > 0))
    result: Floats = np.maximum((observed * np.log(ratio)).sum(axis=0), 0)
    return result
