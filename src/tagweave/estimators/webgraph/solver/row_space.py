"""Without the graph, `w` lies in the span of the labelled rows, which is small when they are few."""

import numpy as np
from scipy.linalg import solve_triangular

from tagweave.arrays import Array, dense
from tagweave.estimators.webgraph.solver.design_matrix import WIDEST_DENSE, DesignMatrix


class RowSpace:
    """Some rows of `X` as `features` with the same inner products, in the fewer of `len(rows)` and `d` dimensions."""

    def __init__(self, whole: DesignMatrix, rows: Array) -> None:
        self.features = self._rows = DesignMatrix(whole.rows(rows))
        self._rows.centre = whole.centre
        self._factor: Array | None = None
        if 0 < len(rows) < min(whole.dimensions, WIDEST_DENSE):
            matrix, centre = self._rows.matrix.astype(float), whole.centre.astype(float)
            along = matrix @ centre
            products = dense(matrix @ matrix.T) - along - along[:, None] + centre @ centre
            ridge = 1e-7 * products.diagonal().mean() + 1e-11 * centre @ centre + 1e-30  # Rows may repeat.
            self._factor = np.linalg.cholesky(products + ridge * np.eye(len(rows)))
            self.features = DesignMatrix(self._factor.astype(np.float32))

    def coef(self, small: Array) -> Array:
        """`w` for `X`, from `w` for `features`."""
        if self._factor is None:
            return small
        duals = solve_triangular(self._factor, small, lower=True, trans="T")
        return np.asarray(self._rows.matrix.T @ duals - np.outer(self._rows.centre, duals.sum(axis=0)))
