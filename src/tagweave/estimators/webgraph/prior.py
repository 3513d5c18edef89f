"""The prior: a fixed offset of each score. The solver learns, and smooths, only the correction to it."""

from functools import cached_property

import numpy as np

from tagweave.arrays import Array
from tagweave.errors import InputError
from tagweave.estimators.webgraph.graph import WebGraph
from tagweave.estimators.webgraph.neighbourhood import neighbour_correlation, neighbour_means
from tagweave.estimators.webgraph.verdicts import checked_table

_BLEND_PER_AGREEMENT = 0.7


class Prior:
    """An image's own value, blended with the mean around it. A page has only that mean."""

    def __init__(self, values: Array | None, graph: WebGraph, labels: int) -> None:
        self.graph, self.labels = graph, labels
        self.values = None if values is None else checked_table(values, self.graph.images, labels, "prior")
        if self.values is not None and not np.isfinite(self.values).all():
            raise InputError("The prior must be finite; use 0 for a label without one.")

    @cached_property
    def present(self) -> Array:
        """For each label, whether its prior ranks the images."""
        return np.zeros(self.labels, bool) if self.values is None else np.asarray(np.ptp(self.values, axis=0) > 0)

    @cached_property
    def usual_blend(self) -> Array:
        """The blend without examples: as much as linked images agree, and none if they do not."""
        if self.values is None or not self.graph.matrix.nnz:
            return np.zeros(self.labels)
        correlation, chance = neighbour_correlation(self.graph, self.values)
        return np.asarray(_BLEND_PER_AGREEMENT * np.maximum(correlation - chance, 0))

    @cached_property
    def _around(self) -> Array:
        assert self.values is not None
        return neighbour_means(self.graph, self.values)

    def at(self, nodes: Array, labels: Array, blend: Array) -> Array:
        """(len(nodes), len(labels))"""
        if self.values is None:
            return np.zeros((len(nodes), len(labels)))
        is_image = nodes < self.graph.images
        result: Array = self._around[np.ix_(nodes, labels)].astype(float)
        result[is_image] += (1 - blend) * (self.values[np.ix_(nodes[is_image], labels)] - result[is_image])
        return result

    def add_to(self, scores: Array, blend: Array, sign: int = 1) -> None:
        """Add the prior to the (N, K) `scores`, or with `sign` -1 take it away."""
        if self.values is not None:
            images = self.graph.images
            scores[:images] += (sign * (1 - blend)).astype(np.float32) * self.values
            scores[:images] += (sign * blend).astype(np.float32) * self._around[:images]
            scores[images:] += sign * self._around[images:]
