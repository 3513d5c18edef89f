"""An estimate of how the objective curves in `w` and the intercept once all scores have followed them."""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack

from tagweave.learning.webgraph.arrays import Array
from tagweave.learning.webgraph.features import WIDEST_DENSE, Features, dense, gram, sample
from tagweave.learning.webgraph.graph import Springs
from tagweave.learning.webgraph.problem import Columns

_MOST_LABELLED_ROWS = 8192
_GIVE = 0.6  # A node's neighbours yield when it moves, so its edges resist with only a part of their weight.


def in_series(first: Array | float, second: Array | float) -> Array:
    """The stiffness of two springs end to end."""
    return np.asarray(first * second / (first + second + 1e-37))


class Curvature:
    """The Schur complement for columns with one setting, as if each node's edges tied it to fixed ground.

    That holds well for features that vary from an image to its neighbours, and the outer steps mend the rest.
    """

    def __init__(self, features: Features, springs: Springs, rows: Array, columns: Columns) -> None:
        lambda1, lambda2 = float(columns.lambda1[0]), float(columns.lambda2[0])
        self.has_intercept = bool(columns.has_intercept[0])
        smoothing = float(in_series(lambda2, _GIVE * springs.degrees[: springs.images]).sum())

        chosen = sample(len(rows), _MOST_LABELLED_ROWS)
        is_image = rows[chosen] < springs.images
        holding = lambda2 * is_image + _GIVE * springs.degrees[rows[chosen]]
        stiffness = in_series(columns.weights[chosen], holding[:, None]).mean(axis=1) * len(rows) / max(len(chosen), 1)
        following = (lambda2 / holding[is_image]).astype(np.float32)  # How far a labelled image follows `w.x`.
        labelled = features.rows(rows[chosen][is_image])
        on_images = stiffness[is_image].astype(np.float32)

        size = features.dimensions
        self.factor: Array | None = None
        if size > WIDEST_DENSE:
            squares = labelled.multiply(labelled) if sp.issparse(labelled) else (labelled - features.centre) ** 2
            diagonal = lambda1 + smoothing * features.second_moment + (on_images * following**2) @ squares
            self.diagonal = np.r_[diagonal, stiffness.sum() or 1][:, None]
            return
        scaled = (dense(labelled) - features.centre) * (following * np.sqrt(on_images))[:, None]
        matrix = np.zeros((size + 1, size + 1))
        matrix[:size, :size] = gram(scaled)
        if smoothing:
            matrix[:size, :size] += smoothing * features.second_moment
        if self.has_intercept:
            matrix[size, :size] = matrix[:size, size] = np.sqrt(on_images) @ scaled
        matrix[size, size] = stiffness.sum() or 1
        # The relative ridge outweighs the rounding of the float32 products.
        matrix[np.diag_indices(size + 1)] += np.r_[np.full(size, lambda1), 0] + 1e-4 * matrix.diagonal() + 1e-30
        self.factor = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)[0]

    def solve(self, forces: Array) -> Array:
        """The moves of `w` and, in the last row, of the intercept."""
        moves: Array = (
            forces / self.diagonal if self.factor is None else lapack.dpotrs(self.factor, forces, lower=True)[0]
        )
        moves[-1] *= self.has_intercept
        return moves
