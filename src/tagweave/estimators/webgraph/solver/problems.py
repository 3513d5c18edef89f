"""What the solver is given and what it returns. A problem is one label, in one fold, at one setting."""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import numpy as np

from tagweave.arrays import Array


@dataclass(frozen=True)
class Problems:
    """Problems that share `X`, the graph and the labelled nodes. Each is one column of the other arrays."""

    rows: Array  # (L,) the labelled nodes, sorted.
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
        names = (field.name for field in fields(self) if field.name != "rows")
        return replace(self, **{name: getattr(self, name)[..., which] for name in names})

    def hiding(self, hidden: Array) -> Self:
        """The same problems without the verdicts in `hidden`, which is (L, C) or (L, 1)."""
        return replace(self, signs=self.signs * ~hidden, weights=self.weights * ~hidden)

    def on_first_rows(self, count: int) -> Self:
        """The same problems on a graph that has only the first `count` of the labelled nodes."""
        tables = {name: getattr(self, name)[:count] for name in ("signs", "weights", "offsets")}
        return replace(self, rows=np.arange(count), **tables)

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
    def zeros(cls, dimensions: int, nodes: int, problems: int) -> Self:
        scores = np.zeros((nodes, problems), np.float32)
        return cls(np.zeros((dimensions, problems)), np.zeros(problems), scores, np.zeros(problems, int))

    def put(self, places: Array, other: "Solution") -> None:
        for ours, theirs in zip(self, other, strict=True):
            ours[..., places] = theirs
