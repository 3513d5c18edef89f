"""The descent for one block of problems, one in each column.

Each step is an approximate Newton step by block elimination: relax the scores with `w` held, move `w` by the
estimated Schur complement, and let the scores follow. That takes two passes over `X`; the many cheap iterations run on
the graph's core alone. The step is then combined with the previous one, as in conjugate gradients, by minimising the
true objective over the plane of the two.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tagweave.arrays import Array
from tagweave.estimators.webgraph.solver import kernels
from tagweave.estimators.webgraph.solver.curvature import EFFECTIVE_DEGREE, Curvature, in_series
from tagweave.estimators.webgraph.solver.design_matrix import WIDEST_DENSE, DesignMatrix
from tagweave.estimators.webgraph.solver.laplacian import Laplacian
from tagweave.estimators.webgraph.solver.problems import Problems

_CORE_REDUCTION = 0.02
_MOST_CORE_STEPS = 100
_MOST_HINGE_ROUNDS = 8
_PATIENCE = 3
_STEP_OVERHEAD = 2e8  # Python's share of a step, in floating-point operations.
_FASTEST_RATE = 0.05
_KINK_ALLOWANCE = 8  # At a kink, steps keep promising a gain that they do not bring.


def _aligned_zeros(rows: int, width: int) -> Array:
    """Rows that start on cache lines, so that reading one touches one line."""
    buffer = np.zeros(rows * width + 16, np.float32)
    start = -buffer.ctypes.data % 64 // 4
    return buffer[start : start + rows * width].reshape(rows, width)


class Point:
    """A position or a direction: the scores, their linear part `X w`, and `w` with the intercept as its last row."""

    def __init__(self, nodes: int, linear_rows: int, dimensions: int, width: int) -> None:
        self.scores, self.linear = _aligned_zeros(nodes, width), _aligned_zeros(linear_rows, width)
        self.coef = np.zeros((dimensions + 1, width))


class Descent:
    """The problems are in units of gamma. Without `features`, the linear part stays as the caller sets it in `at`."""

    def __init__(
        self, features: DesignMatrix | None, laplacian: Laplacian, problems: Problems, curvatures: Sequence[Curvature]
    ) -> None:
        self.features, self.laplacian, self.problems = features, laplacian, problems
        self.rows = rows = problems.rows
        self.curvatures = list(curvatures)
        self._work_saved_up = 0.0
        width, dimensions = len(problems), features.dimensions if features else 0
        self.lambda2 = tuple(problems.lambda2.tolist())
        self.at, self.last = (Point(laplacian.nodes, laplacian.images, dimensions, width) for _ in range(2))
        self.new = Point(laplacian.nodes, laplacian.nodes, dimensions, width)  # `linear` doubles as scratch space.
        self.core = [_aligned_zeros(laplacian.core_size, width) for _ in range(5)]
        self.slots = np.full(laplacian.nodes, len(rows), np.uint32)  # Unlabelled nodes share a last row of zeros.
        self.slots[rows] = np.arange(len(rows))
        # The hinge's part of the linear system: its diagonal, and its right-hand side.
        self.loss_diagonal, self.loss_rhs = (_aligned_zeros(len(rows) + 1, width) for _ in range(2))
        self.penalty_diagonal = (rows < laplacian.images)[:, None] * problems.lambda2 + laplacian.degrees[rows, None]

    @staticmethod
    def bytes_per_column(laplacian: Laplacian) -> int:
        return 4 * (4 * laplacian.nodes + 2 * laplacian.images + 5 * laplacian.core_size)

    def run(self, used: int, tolerance: float, most_steps: int) -> int:
        """Step until none of the first `used` problems has over `tolerance` of its objective left to gain.

        Returns the number of steps.
        """
        width = len(self.problems)
        before, promised, damping = np.full(width, np.inf), np.zeros(width), np.ones(width)
        done, was_active = np.arange(width) >= used, self.problems.weights > 0
        for step in range(most_steps):
            value, shortfall = self.evaluate()
            # The page maximum has kinks, across which full steps would swing for ever.
            damping[value > before] /= 2
            active = (shortfall > 0) & (self.problems.weights > 0)
            slow = np.flatnonzero(~done & (active != was_active).any(axis=0))
            if step >= _PATIENCE and self._fit_curvatures(slow, active):
                was_active[:, slow] = active[:, slow]
            self._find_direction(shortfall)
            lengths, gain, forgone = self._search_plane(shortfall, damping)
            freed = self._move(lengths, shortfall)
            small = tolerance * np.maximum(value - gain, 0) + 1e-12 * self.problems.weights.sum(axis=0)
            left = gain * np.clip(2 * gain / (promised + 1e-100), _FASTEST_RATE, 1)  # If gains go on shrinking so.
            at_kink = (gain <= _KINK_ALLOWANCE * small) & (before - value <= small)
            done |= ((left <= small) | at_kink) & (forgone + freed <= small)
            if done.all():
                return step + 1
            before, promised = value, gain
        return most_steps

    def start_intercept(self) -> None:
        """Start the intercept at the mean of what the verdicts ask for."""
        problems = self.problems
        wanted = (problems.weights * problems.signs * np.maximum(self._shortfall(), 0)).sum(axis=0)
        self.at.coef[-1] += problems.has_intercept * wanted / (problems.weights.sum(axis=0) + 1e-300)

    def centre_slack(self) -> None:
        """Move the images' mean slack, which is 0 at the minimum, into the intercept. No final score changes.

        On a large graph it costs too little for the steps to notice, and yet it can exceed the scores' whole spread.
        """
        at, images = self.at, self.laplacian.images
        mean = (at.scores[:images].sum(axis=0, dtype=float) - at.linear.sum(axis=0, dtype=float)) / images
        at.scores -= (mean * self.problems.has_intercept).astype(np.float32)
        at.coef[-1] += mean * self.problems.has_intercept

    def evaluate(self) -> tuple[Array, Array]:
        """The objective, and how far each verdict falls short of its margin. Leaves the gradient in `new.linear`."""
        problems, at, gradient = self.problems, self.at, self.new.linear
        value = np.zeros((1, len(problems)))
        kernels.penalty_gradient(
            *self.laplacian.edges, self.laplacian.images, self.lambda2, at.scores, at.linear, gradient, value
        )
        shortfall = self._shortfall()
        loss = problems.weights * np.maximum(shortfall, 0)
        gradient[self.rows] -= loss * problems.signs
        return value[0] + (loss * shortfall).sum(axis=0) + problems.lambda1 * (at.coef[:-1] ** 2).sum(axis=0), shortfall

    def coef_gradient(self, slack: Array) -> Array:
        """The gradient in `w`, with the scores held where they give the images this slack."""
        assert self.features is not None
        products = self.features.transposed_times(slack)
        return np.asarray(self.problems.lambda1 * self.at.coef[:-1] - self.problems.lambda2 * products)

    def _fit_curvatures(self, slow: Array, active: Array) -> bool:
        """Give the `slow` problems curvatures for their own active verdicts, once the steps have cost as much.

        With `lambda1` near 0 the objective is flat but for those verdicts, and a shared estimate is far out.
        """
        if self.features is None or not len(slow):
            return False
        size = self.features.dimensions
        self._work_saved_up += 4 * len(self.problems) * self.features.count * size + _STEP_OVERHEAD
        if self._work_saved_up < min(size, WIDEST_DENSE) ** 2 * (active[:, slow].sum() + len(slow) * size):
            return False
        self._work_saved_up = 0
        problems = replace(self.problems, weights=self.problems.weights * active)
        for column in slow:
            self.curvatures[column] = Curvature(self.features, self.laplacian, problems.take(column[None]))
        return True

    def _margins(self, point: Point) -> Array:
        return np.asarray(self.problems.signs * (point.scores[self.rows] + point.coef[-1]))

    def _shortfall(self) -> Array:
        return np.asarray(1 - self._margins(self.at) - self.problems.signs * self.problems.offsets)

    def _find_direction(self, shortfall: Array) -> None:
        problems, at, new, images = self.problems, self.at, self.new, self.laplacian.images
        loss_diagonal = self.loss_diagonal[:-1]
        loss_diagonal[:] = problems.weights * (shortfall > 0)
        self.loss_rhs[:] = new.scores[:] = 0
        self._relax((-1.0,) * len(problems))
        if self.features is None:
            new.linear[:] = 0
            return
        slack = np.subtract(at.scores[:images], at.linear, out=new.linear[:images])
        slack += new.scores[:images]
        on_intercept = (loss_diagonal * (problems.signs * shortfall - new.scores[self.rows])).sum(axis=0)
        rhs = np.vstack([-self.coef_gradient(slack), on_intercept])
        for curvature in dict.fromkeys(self.curvatures):
            sharing = [other is curvature for other in self.curvatures]
            new.coef[:, sharing] = curvature.solve(rhs[:, sharing], loss_diagonal.sum(axis=0)[sharing])
        self.features.times(new.coef[:-1], out=new.linear)
        new.linear[images:] = 0
        self.loss_rhs[:-1] = -loss_diagonal * new.coef[-1]
        self._relax(self.lambda2)

    def _relax(self, scale: kernels.PerColumn) -> None:
        """Add to the new direction how the scores follow the right-hand side `scale * new.linear + loss_rhs`."""
        laplacian, width = self.laplacian, len(self.problems)
        diagonal, core_rhs, moves, direction, product = self.core
        matrix = (*laplacian.leaves, self.slots, laplacian.images, self.lambda2, self.loss_diagonal)
        rhs = self.new.linear, scale, self.loss_rhs
        diagonal[:] = core_rhs[:] = 0
        kernels.condense(*matrix, *rhs, diagonal, core_rhs)
        reduction = (_CORE_REDUCTION,) * width
        kernels.solve_core(*laplacian.core, reduction, _MOST_CORE_STEPS, diagonal, core_rhs, moves, direction, product)
        kernels.expand(*matrix, *rhs, moves, self.new.scores)

    def _search_plane(self, shortfall: Array, damping: Array) -> tuple[Array, Array, Array]:
        """How far to go along the new direction and the last move, (2, C).

        Also the gain that this promises, and the part of it forgone because verdicts came inside their margin.
        """
        problems, at, new, last = self.problems, self.at, self.new, self.last
        sums = np.zeros((5, len(problems)))
        arrays = at.scores, at.linear, new.scores, new.linear, last.scores, last.linear
        kernels.penalty_in_plane(*self.laplacian.edges, self.laplacian.images, self.lambda2, *arrays, sums)
        sums += _plane_sums(problems.lambda1, at.coef[:-1], new.coef[:-1], last.coef[:-1])

        # A verdict that the step pushes inside its margin need not block it: `_move` lets that one node give way.
        weights = np.where(shortfall > 0, problems.weights, in_series(problems.weights, self.penalty_diagonal))
        first, second = self._margins(new), self._margins(last)
        model = sums + _plane_sums(weights * (shortfall > 0), -shortfall, first, second)
        active, lengths = shortfall > 0, _plane_minimum(model)
        gain, uncut = -(lengths * model[:2]).sum(axis=0) * damping, lengths[0]
        for _ in range(_MOST_HINGE_ROUNDS):
            active, previous = shortfall > lengths[0] * first + lengths[1] * second, active
            if np.array_equal(active, previous):
                break
            lengths = _plane_minimum(sums + _plane_sums(weights * active, -shortfall, first, second))
        return lengths * damping, gain, gain * (1 - np.clip(lengths[0] / (uncut + 1e-100), 0, 1)) ** 2

    def _move(self, lengths: Array, shortfall: Array) -> Array:
        """Take the step. Returns what is yet to be gained from the verdicts that it carried past their margin."""
        problems, at, new, last = self.problems, self.at, self.new, self.last
        one, two = (tuple(length.tolist()) for length in lengths)
        kernels.advance(at.scores, new.scores, one, last.scores, two)
        kernels.advance(at.linear, new.linear, one, last.linear, two)
        last.coef = lengths[0] * new.coef + lengths[1] * last.coef
        at.coef += last.coef
        now = self._shortfall()
        crossed = np.maximum(now, 0) * (shortfall <= 0)
        at.scores[self.rows] += (
            problems.signs * crossed * problems.weights / (problems.weights + self.penalty_diagonal + 1e-37)
        )
        held_back = problems.weights * np.minimum(now, 0) * (shortfall > 0)
        return np.asarray((held_back**2 / (EFFECTIVE_DEGREE * self.penalty_diagonal + 1e-37)).sum(axis=0))


def _plane_sums(weights: Array, start: Array, first: Array, second: Array) -> Array:
    """Slopes and curvatures of `sum(weights * (start + a first + b second)^2) / 2`, in the kernels' order."""
    one, two = weights * first, weights * second
    pairs = (one, start), (two, start), (one, first), (one, second), (two, second)
    return np.array([np.einsum("ij,ij->j", left, right) for left, right in pairs])


def _plane_minimum(sums: Array) -> Array:
    slope1, slope2, curve11, curve12, curve22 = sums
    curve11, curve22 = curve11 * (1 + 1e-5) + 1e-100, curve22 * (1 + 1e-5) + 1e-100  # The two may be parallel, or zero.
    determinant = curve11 * curve22 - curve12**2
    return np.array([curve12 * slope2 - curve22 * slope1, curve12 * slope1 - curve11 * slope2] / determinant)
