"""The published objective in plain NumPy, and the published solver: Newton's method with conjugate gradients."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, cg


@dataclass
class PublishedProblem:
    """One label. `y` holds 1, 0 or NaN for the images, and may go on with the pages. Variables are `w`, then `z`."""

    X: np.ndarray
    y: np.ndarray
    graph: sp.csr_array
    lambda1: float
    lambda2: float
    gamma: float
    alpha: float = 0.55
    gamma2_ratio: float = 0.25

    def __post_init__(self) -> None:
        (self.images, self.dimensions), self.nodes = self.X.shape, self.graph.shape[0]
        self.edges = sp.coo_array(self.graph)
        shows = (self.edges.row >= self.images) & (self.edges.col < self.images)
        self.showing, self.shown = self.edges.row[shows], self.edges.col[shows]
        self.signs = np.pad(np.nan_to_num(2 * self.y - 1), (0, self.nodes - len(self.y)))
        sizes = self.dimensions, self.images, self.nodes - self.images
        self.ridge = np.repeat([self.lambda1, self.lambda2, 0], sizes)

    def variables(self, coef: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return np.r_[coef, scores - self.scores(np.pad(coef, (0, self.nodes)))]

    def scores(self, variables: np.ndarray) -> np.ndarray:
        scores = variables[self.dimensions :].astype(float)
        scores[: self.images] += self.X @ variables[: self.dimensions].astype(self.X.dtype)
        return scores

    def objective(self, variables: np.ndarray) -> float:
        scores = self.scores(variables)
        rise = scores[self.edges.col] - scores[self.edges.row]
        pages, best = self._best_images(scores)
        loss = np.mean(np.maximum(1 - self.signs * scores, 0)[self.signs != 0] ** 2)
        smoothness = self.edges.data @ (self.alpha * rise**2 + (1 - self.alpha) * np.maximum(rise, 0) ** 2)
        gaps = self.gamma2_ratio * np.sum((scores[pages] - scores[best]) ** 2)
        return float(loss + self.ridge @ variables**2 + self.gamma * (smoothness + gaps))

    def solve(self) -> np.ndarray:
        variables = np.zeros(len(self.ridge))
        value = self.objective(variables)
        for _ in range(50):
            step = self._newton_step(variables)
            for _ in range(15):
                if (lower := self.objective(variables + step)) <= value:
                    break
                step /= 2
            variables, gain, value = variables + step, value - lower, lower
            if gain < 1e-5 * value:
                break
        return variables

    def _best_images(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        best, chosen = np.full(self.nodes, -np.inf), np.full(self.nodes, -1)
        np.maximum.at(best, self.showing, scores[self.shown])
        is_best = scores[self.shown] == best[self.showing]
        chosen[self.showing[is_best]] = self.shown[is_best]
        return np.flatnonzero(chosen >= 0), chosen[chosen >= 0]

    def _newton_step(self, variables: np.ndarray) -> np.ndarray:
        scores, edges = self.scores(variables), self.edges
        pages, best = self._best_images(scores)
        active = (self.signs != 0) * (self.signs * scores < 1) / np.count_nonzero(self.signs)
        weights = edges.data * np.where(scores[edges.col] > scores[edges.row], 1, self.alpha)
        weights = self.gamma * np.r_[weights, np.full(len(pages), self.gamma2_ratio)]
        adjacency = sp.csr_array((weights, (np.r_[edges.row, pages], np.r_[edges.col, best])), self.graph.shape)
        adjacency = adjacency + adjacency.T
        in_scores = sp.csr_array(sp.diags_array(adjacency.sum(axis=1) + active) - adjacency)

        def in_variables(values: np.ndarray) -> np.ndarray:
            return np.r_[values[: self.images].astype(self.X.dtype) @ self.X, values]

        def hessian(direction: np.ndarray) -> np.ndarray:
            return in_variables(in_scores @ self.scores(direction)) + self.ridge * direction

        gradient = in_variables(in_scores @ scores - active * self.signs) + self.ridge * variables
        return cg(LinearOperator((len(variables),) * 2, hessian, dtype=float), -gradient, rtol=0.05, maxiter=250)[0]
