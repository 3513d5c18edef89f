"""An estimate of how the objective curves in `w` and the intercept once all scores have followed them."""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack

from tagweave.arrays import Array, dense, sample
from tagweave.estimators.webgraph.solver.design_matrix import WIDEST_DENSE, DesignMatrix, gram
from tagweave.estimators.webgraph.solver.laplacian import Laplacian
from tagweave.estimators.webgraph.solver.problems import Problems

_MOST_LABELLED_ROWS = 8192
EFFECTIVE_DEGREE = 0.6  # A node's neighbours follow when it moves, so only this share of its degree counts.
_LEVEL_RATIO = 4.0
_LEVELS = 5


def in_series(first: Array | float, second: Array | float) -> Array:
    """The curvature of two quadratic terms in a chain, once the variable between them is minimised out."""
    return np.asarray(first * second / (first + second + 1e-37))


class Curvature:
    """The Schur complement for problems with one setting, as if each node's neighbours were fixed.

    That holds well for features that vary from an image to its neighbours, and the outer steps mend the rest. The
    intercept is the last row. With many features, only the diagonal is kept.
    """

    def __init__(self, features: DesignMatrix, laplacian: Laplacian, problems: Problems) -> None:
        self.has_intercept = bool(problems.has_intercept[0])
        self.lambda1, lambda2 = float(problems.lambda1[0]), float(problems.lambda2[0])
        smoothing = float(in_series(lambda2, EFFECTIVE_DEGREE * laplacian.degrees[: laplacian.images]).sum())
        self.of_graph = smoothing * features.second_moment if smoothing else 0
        self.weight = problems.weights.sum() / len(problems)
        self._factors: dict[int, Array] = {}

        weighed = np.flatnonzero(problems.weights.any(axis=1))
        chosen = weighed[sample(len(weighed), _MOST_LABELLED_ROWS)]
        nodes = problems.rows[chosen]
        is_image = nodes < laplacian.images
        penalty = lambda2 * is_image + EFFECTIVE_DEGREE * laplacian.degrees[nodes]
        curvatures = in_series(problems.weights[chosen], penalty[:, None]).mean(axis=1)
        curvatures *= len(weighed) / max(len(chosen), 1)
        roots = np.sqrt(curvatures[is_image], dtype=np.float32)
        scales = roots * (lambda2 / penalty[is_image]).astype(np.float32)  # An image follows `w.x` only so far.
        labelled, size = features.rows(nodes[is_image]), features.dimensions
        if size > WIDEST_DENSE:
            squares = labelled.multiply(labelled) if sp.issparse(labelled) else (labelled - features.centre) ** 2
            self.of_verdicts = np.r_[scales**2 @ squares, curvatures.sum() or 1]
            return
        scaled = (dense(labelled) - features.centre) * scales[:, None]
        self.of_verdicts = np.pad(gram(scaled), (0, 1))
        self.of_verdicts[size, :size] = self.of_verdicts[:size, size] = roots @ scaled * self.has_intercept
        self.of_verdicts[size, size] = curvatures.sum() or 1

    def solve(self, rhs: Array, active_weights: Array) -> Array:
        """The Newton step for `rhs`, in problems whose verdicts inside the margin weigh `active_weights`."""
        shares = (active_weights + 1e-30) / (self.weight + 1e-30)
        levels = np.clip(np.round(-np.log(shares) / np.log(_LEVEL_RATIO)), 0, _LEVELS).astype(int)
        moves = np.empty_like(rhs)
        for level in set(levels.tolist()):
            if level not in self._factors:
                self._factors[level] = self._factor(_LEVEL_RATIO**-level)
            factor, some = self._factors[level], rhs[:, levels == level]
            moves[:, levels == level] = (
                some / factor[:, None] if factor.ndim == 1 else lapack.spotrs(factor, some, 1)[0]
            )
        moves[-1] *= self.has_intercept
        return moves

    def _factor(self, share: float) -> Array:
        """The Cholesky factor, or the diagonal itself, with only a share of the verdicts active."""
        matrix = share * self.of_verdicts
        matrix[(slice(-1),) * matrix.ndim] += self.of_graph
        ridge = np.r_[np.full(len(matrix) - 1, self.lambda1), 1e-30]
        if matrix.ndim == 1:
            return np.asarray(matrix + ridge)
        diagonal = matrix.diagonal() + ridge
        for margin in 1e-5, 1e-3, 1e-1:  # Enough, for these features, to outweigh the rounding of float32.
            np.fill_diagonal(matrix, diagonal * (1 + margin))
            factor, failed = lapack.spotrf(matrix.T, lower=True)
            if not failed:
                break
        return np.asarray(factor)
