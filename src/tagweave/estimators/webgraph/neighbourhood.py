"""What the graph says without any label: the mean of a value around each image, and whether it predicts the value."""

import numpy as np

from tagweave.arrays import Array, sample
from tagweave.estimators.webgraph.graph import WebGraph

_HOPS = 3  # From an image to its page, to a linked page, to that page's images.
_COLUMNS_AT_ONCE = 16
_STANDARD_ERRORS = 3
_MOST_TESTED = 20_000


def neighbour_means(graph: WebGraph, values: Array, counted: Array | None = None, hops: int = _HOPS) -> Array:
    """(N, K): each node's mean of the `counted` images' `values` around it, or the overall mean where there is none."""
    counted = np.ones((len(values), 1), bool) if counted is None else counted[:, None]
    result = np.empty((graph.nodes, values.shape[1]), np.float32)
    totals = np.maximum(_walked(graph, counted, hops), 1e-30)
    for start in range(0, values.shape[1], _COLUMNS_AT_ONCE):
        part = slice(start, start + _COLUMNS_AT_ONCE)
        overall = values[:, part].mean(axis=0, dtype=float).astype(np.float32)
        result[:, part] = overall + _walked(graph, (values[:, part] - overall) * counted, hops) / totals
    return result


def neighbour_correlation(graph: WebGraph, values: Array) -> tuple[Array, float]:
    """For each column, the correlation of an image's value with its neighbours'; and what chance could give."""
    counted = np.random.default_rng(0).random(len(values)) < 0.5
    tested = np.flatnonzero(~counted & (_walked(graph, counted[:, None], _HOPS)[: len(values), 0] > 0))
    if len(tested) <= _STANDARD_ERRORS**2:
        return np.zeros(values.shape[1]), 1.0
    chosen = tested[sample(len(tested), _MOST_TESTED)]
    own, around = values[chosen].astype(float), neighbour_means(graph, values, counted)[chosen].astype(float)
    rounding = 1e-4 * np.abs(own).max(axis=0) + 1e-30  # In one flat folder, this is all that `around` varies by.
    own, around = own - own.mean(axis=0), around - around.mean(axis=0)
    correlation = (own * around).mean(axis=0) / ((own.std(axis=0) + rounding) * (around.std(axis=0) + rounding))
    return correlation, _STANDARD_ERRORS / len(chosen) ** 0.5


def _walked(graph: WebGraph, values: Array, hops: int) -> Array:
    """For each node, the expected value where a walk from it ends. A page's value is 0."""
    sums = np.zeros((graph.nodes, values.shape[1]), np.float32)
    sums[: graph.images] = values
    for _ in range(hops):
        sums = graph.lazy_walk @ sums
    return sums
