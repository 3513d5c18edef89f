"""The solver's feature matrix: pixels, text and the names' scores side by side, each at its own weight."""

from dataclasses import dataclass

import numpy as np

from tagweave.learning.evidence import Evidence
from tagweave.learning.logistic import sigmoid
from tagweave.learning.twostage.kernels import KernelMap
from tagweave.learning.webgraph.arrays import Array

_MOST_SINGLE_CELLS = 1 << 28  # A larger matrix is held in half precision.
_CHANCE_IN_LOG_ODDS = 12.0  # A name's probability then varies about as much as its log odds.


@dataclass(frozen=True)
class Design:
    """A block with a scale of 0 is left out."""

    pixel_scale: float
    text_scale: float
    name_scale: float  # Of the scores of the names of all the labels with examples: each may correct another.
    kernel: KernelMap | None  # Replaces the pixels with features that make a linear model of them non-linear.
    examples: int  # The number of nodes with a verdict when this was chosen.

    def blocks(self, evidence: Evidence, log_odds: Array) -> dict[str, tuple[Array, float]]:
        """The values and the scale of each signal, in the order of the columns. `log_odds` (n, T) are the names'."""
        blocks = {}
        if self.pixel_scale:
            pixels = evidence.pixels if self.kernel is None else self.kernel.transform(evidence.pixels)
            blocks["pixels"] = pixels, self.pixel_scale
        if self.text_scale:
            blocks["text"] = evidence.words, self.text_scale
        if self.name_scale:
            blocks["name"] = name_features(log_odds), self.name_scale
        return blocks

    def matrix(self, evidence: Evidence, log_odds: Array) -> Array:
        blocks = list(self.blocks(evidence, log_odds).values())
        if len(blocks) == 1 and blocks[0][1] == 1:
            return blocks[0][0]
        width = sum(values.shape[1] for values, _ in blocks)
        matrix = np.empty((evidence.images, width), "f4" if evidence.images * width <= _MOST_SINGLE_CELLS else "f2")
        start = 0
        for values, scale in blocks:
            np.multiply(values, np.float32(scale), out=matrix[:, start : start + values.shape[1]], casting="same_kind")
            start += values.shape[1]
        return matrix


def name_features(log_odds: Array) -> Array:
    return np.concatenate([log_odds, _CHANCE_IN_LOG_ODDS * sigmoid(log_odds)], axis=1, dtype=np.float32)
