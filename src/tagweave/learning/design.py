"""The solver's feature matrix: pixels and text side by side, each at its own weight."""

from dataclasses import dataclass

import numpy as np

from tagweave.learning.evidence import Evidence
from tagweave.learning.webgraph.arrays import Array
from tagweave.learning.webgraph.features import Features

_MOST_SINGLE_CELLS = 1 << 28  # A larger matrix is held in half precision.
_LEAST_SPREAD = 0.05  # Rows have unit length. A block that hardly varies must not have its noise magnified.


@dataclass(frozen=True)
class Design:
    pixel_scale: float
    text_scale: float

    def blocks(self, evidence: Evidence) -> dict[str, tuple[Array, float]]:
        """Each signal in use, with its scale, in the order of the columns."""
        every = {"pixels": (evidence.pixels, self.pixel_scale), "text": (evidence.words, self.text_scale)}
        return {signal: block for signal, block in every.items() if block[1]}

    def matrix(self, evidence: Evidence) -> Array:
        blocks = self.blocks(evidence).values()
        if len(blocks) == 1 and (only := next(iter(blocks)))[1] == 1:
            return only[0]
        width = sum(values.shape[1] for values, _ in blocks)
        matrix = np.empty((evidence.images, width), "f4" if evidence.images * width <= _MOST_SINGLE_CELLS else "f2")
        start = 0
        for values, scale in blocks:
            np.multiply(values, np.float32(scale), out=matrix[:, start : start + values.shape[1]], casting="same_kind")
            start += values.shape[1]
        return matrix

    def weights(self, evidence: Evidence, coef: Array) -> dict[str, Array]:
        """The solver's `coef` (K, columns) as weights on each signal's own, unscaled, columns."""
        weights, start = {}, 0
        for signal, (values, scale) in self.blocks(evidence).items():
            weights[signal] = scale * coef[:, start : start + values.shape[1]]
            start += values.shape[1]
        return weights


def choose_design(evidence: Evidence) -> Design:
    """Pixels and text vary as much as each other."""
    pixels, text = (_spread(block) for block in (evidence.pixels, evidence.words))
    return Design(float(pixels > 0), ((pixels or text) / text) ** 0.5 if text else 0.0)


def _spread(block: Array) -> float:
    return max(Features(block[:: len(block) // 2048 + 1]).spread, _LEAST_SPREAD) if block.shape[1] else 0.0
