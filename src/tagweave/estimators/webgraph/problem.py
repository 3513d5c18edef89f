"""What the solver is given and what it returns. Each column is one problem: a label, in a fold, at a setting."""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import numpy as np

from tagweave.arrays import Array


@dataclass(frozen=True)
class Columns:
    """Problems that share `X`, the graph and the list of labelled nodes. The last axis runs over the problems."""

    signs: Array  # (L, C): +1 or -1, and 0 where the node has no verdict in this problem.
    weights: Array  # (L, C): the weight of each squared hinge.
    offsets: Array  # (L, C): what the hinge adds to the solver's score: the prior, or an intercept that is fixed.
    lambda1: Array
    lambda2: Array
    gamma: Array
    degree_power: Array
    has_intercept: Array

    def __len__(self) -> int:
        return len(self.gamma)

    def take(self, which: Array) -> Self:
        return replace(self, **{field.name: getattr(self, field.name)[..., which] for field in fields(self)})

    def on_rows(self, which: slice) -> Self:
        return replace(self, signs=self.signs[which], weights=self.weights[which], offsets=self.offsets[which])

    def divided_by(self, unit: Array) -> Self:
        """The same problems, with each objective divided by a number."""
        names = "weights", "lambda1", "lambda2", "gamma"
        return replace(self, **{name: getattr(self, name) / unit for name in names})


class Solution(NamedTuple):
    """A node's final score is `scores + intercept`, plus its prior."""

    coef: Array  # (d, C)
    intercept: Array  # (C,)
    scores: Array  # (N, C), or (L, C) if only the labelled nodes were asked for.
    steps: Array  # (C,)

    @classmethod
    def zeros(cls, dimensions: int, nodes: int, columns: int) -> Self:
        scores = np.zeros((nodes, columns), np.float32)
        return cls(np.zeros((dimensions, columns)), np.zeros(columns), scores, np.zeros(columns, int))

    def put(self, places: Array, other: "Solution") -> None:
        for ours, theirs in zip(self, other, strict=True):
            ours[..., places] = theirs
