"""An estimate of how the objective curves in `w` and the intercept once all scores have followed them."""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack

from tagweave.arrays import Array, dense, sample
from tagweave.estimators.webgraph.features import WIDEST_DENSE, Features, gram
from tagweave.estimators.webgraph.problem import Columns
from tagweave.estimators.webgraph.springs import Springs

_MOST_LABELLED_ROWS = 8192
GIVE = 0.6  # A node's neighbours yield when it moves, so its edges resist with only a part of their weight.
_LEVEL_RATIO = 4.0
_LEVELS = 5


def in_series(first: Array | float, second: Array | float) -> Array:
    """The stiffness of two springs end to end."""
    return np.asarray(first * second / (first + second + 1e-37))


class Curvature:
    """The Schur complement for columns with one setting, as if each node's edges tied it to fixed ground.

    That holds well for features that vary from an image to its neighbours, and the outer steps mend the rest. The
    intercept is the last row. With many features, only the diagonal is kept.
    """

    def __init__(self, features: Features, springs: Springs, rows: Array, columns: Columns) -> None:
        self.has_intercept = bool(columns.has_intercept[0])
        self.lambda1, lambda2 = float(columns.lambda1[0]), float(columns.lambda2[0])
        smoothing = float(in_series(lambda2, GIVE * springs.degrees[: springs.images]).sum())
        self.of_graph = smoothing * features.second_moment if smoothing else 0
        self.weight = columns.weights.sum() / len(columns)
        self._factors: dict[int, Array] = {}

        weighed = np.flatnonzero(columns.weights.any(axis=1))
        chosen = weighed[sample(len(weighed), _MOST_LABELLED_ROWS)]
        is_image = rows[chosen] < springs.images
        holding = lambda2 * is_image + GIVE * springs.degrees[rows[chosen]]
        stiffness = in_series(columns.weights[chosen], holding[:, None]).mean(axis=1)
        stiffness *= len(weighed) / max(len(chosen), 1)
        roots = np.sqrt(stiffness[is_image], dtype=np.float32)
        scales = roots * (lambda2 / holding[is_image]).astype(np.float32)  # An image follows `w.x` only so far.
        labelled, size = features.rows(rows[chosen][is_image]), features.dimensions
        if size > WIDEST_DENSE:
            squares = labelled.multiply(labelled) if sp.issparse(labelled) else (labelled - features.centre) ** 2
            self.of_verdicts = np.r_[scales**2 @ squares, stiffness.sum() or 1]
            return
        scaled = (dense(labelled) - features.centre) * scales[:, None]
        self.of_verdicts = np.pad(gram(scaled), (0, 1))
        self.of_verdicts[size, :size] = self.of_verdicts[:size, size] = roots @ scaled * self.has_intercept
        self.of_verdicts[size, size] = stiffness.sum() or 1

    def solve(self, forces: Array, active_weights: Array) -> Array:
        """The moves that `forces` call for, in columns whose verdicts inside the margin weigh `active_weights`."""
        shares = (active_weights + 1e-30) / (self.weight + 1e-30)
        levels = np.clip(np.round(-np.log(shares) / np.log(_LEVEL_RATIO)), 0, _LEVELS).astype(int)
        moves = np.empty_like(forces)
        for level in set(levels.tolist()):
            if level not in self._factors:
                self._factors[level] = self._factor(_LEVEL_RATIO**-level)
            factor, some = self._factors[level], forces[:, levels == level]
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
