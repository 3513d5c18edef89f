"""What the graph says without any label: the mean of a value around each image, and whether it predicts the value."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from tagweave.arrays import Array, Sparse
from tagweave.estimators.webgraph.features import sample
from tagweave.estimators.webgraph.graph import Web

_HOPS = 3  # From an image to its page, to a linked page, to that page's images.
_COLUMNS_AT_ONCE = 16
_STANDARD_ERRORS = 3
_MOST_TESTED = 20_000


class Neighbourhood:
    def __init__(self, web: Web, hops: int = _HOPS) -> None:
        self.web, self.hops = web, hops

    @cached_property
    def _step(self) -> Sparse:
        matrix = self.web.matrix
        # Discounted, so that menus and logos do not make everything a neighbour.
        edges = sp.csr_array((matrix.data * self.web.discounts(0.5), matrix.indices, matrix.indptr), matrix.shape)
        edges = edges + edges.T
        totals = edges.sum(axis=1)
        walk = sp.diags_array(1 / np.where(totals > 0, totals, 1)) @ edges
        return (walk + sp.eye_array(self.web.nodes, dtype=np.float32)) / 2

    def _sums(self, values: Array) -> Array:
        values = self._step[:, : self.web.images] @ values.astype(np.float32)
        for _ in range(self.hops - 1):
            values = self._step @ values
        return np.asarray(values)

    def means(self, values: Array, counted: Array | None = None) -> Array:
        """(N, K): each node's mean of the images' `values` around it, or the overall mean where there is none."""
        counted = np.ones((len(values), 1), bool) if counted is None else counted[:, None]
        result = np.empty((self.web.nodes, values.shape[1]), np.float32)
        totals = np.maximum(self._sums(counted), 1e-30)
        for start in range(0, values.shape[1], _COLUMNS_AT_ONCE):
            part = values[:, start : start + _COLUMNS_AT_ONCE]
            overall = part.mean(axis=0, dtype=float).astype(np.float32)
            result[:, start : start + _COLUMNS_AT_ONCE] = overall + self._sums((part - overall) * counted) / totals
        return result

    def agreement(self, values: Array) -> tuple[Array, float]:
        """For each column, the correlation of an image's value with its neighbours'; and what chance could give."""
        counted = np.random.default_rng(0).random(len(values)) < 0.5
        tested = np.flatnonzero(~counted & (self._sums(counted[:, None])[: len(values), 0] > 0))
        if len(tested) <= _STANDARD_ERRORS**2:
            return np.zeros(values.shape[1]), 1.0
        chosen = tested[sample(len(tested), _MOST_TESTED)]
        own, around = values[chosen].astype(float), self.means(values, counted)[chosen].astype(float)
        rounding = 1e-4 * np.abs(own).max(axis=0) + 1e-30  # In one flat folder, this is all that `around` varies by.
        own, around = own - own.mean(axis=0), around - around.mean(axis=0)
        correlation = (own * around).mean(axis=0) / ((own.std(axis=0) + rounding) * (around.std(axis=0) + rounding))
        return correlation, _STANDARD_ERRORS / len(chosen) ** 0.5
