import numpy as np
import pytest
from scipy import optimize

from tagweave.estimators.logistic import sigmoid
from tagweave.learning.mixing import _factors


def cells(factors, sizes):
    """For each label: inputs, answers drawn from their mix, and weights."""
    random, result = np.random.default_rng(0), []
    for size in sizes:
        values = random.normal(size=(size, len(factors)))
        result.append((values, random.random(size) < sigmoid(values @ factors - 1), random.uniform(0.5, 1, size)))
    return result


def test_the_gradient_equals_finite_differences(monkeypatch):
    problems = []

    def minimize(objective, start, **options):
        problems.append((objective, np.random.default_rng(1).normal(size=len(start))))
        return optimize.OptimizeResult(x=start)

    monkeypatch.setattr(optimize, "minimize", minimize)
    _factors(cells([2, 0.5, 1], [30, 4, 12]), 0.5)
    [(objective, point)] = problems
    assert objective(point)[1] == pytest.approx(optimize.approx_fprime(point, lambda at: objective(at)[0]), abs=1e-4)


def test_many_examples_recover_the_weights_and_lend_them_to_a_label_with_few():
    *many, few = _factors(cells([2, 0.5], [4000, 4000, 4000, 12]), 0.5)
    np.testing.assert_allclose(many, [[2, 0.5]] * 3, rtol=0.25)
    assert few[0] > 1.3 > 0.8 > few[1]


def test_a_signal_that_points_the_wrong_way_fades_and_is_not_turned_round():
    assert 0 < _factors(cells([1, -1], [2000]), 0.5)[0, 1] < 0.2
