import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from tagweave.estimators.logistic import fit_logistic, fit_platt, sigmoid


def test_penalised_fit_equals_scikit_learns():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 3)) * [1, 10, 0.1]
    y = (random.random(200) < sigmoid(X @ [1, 0.5, 3] - 1)).astype(float)
    found = fit_logistic(np.column_stack([X, np.ones(200)]), y, [2, 2, 2, 0])
    expected = LogisticRegression(C=0.5, tol=1e-10, solver="newton-cholesky").fit(X, y)
    np.testing.assert_allclose(found, [*expected.coef_[0], *expected.intercept_], atol=1e-4)


def test_platt_recovers_slope_and_offset_from_the_known_cells():
    random = np.random.default_rng(0)
    scores = random.normal(50, 10, size=(20_000, 1))
    y = (random.random(scores.shape) < sigmoid(0.2 * scores - 12)).astype(float)
    y[::3] = np.nan
    assert np.ravel(fit_platt(scores, y)) == pytest.approx([0.2, -12], rel=0.05)


def test_platt_on_separable_reversed_and_constant_labels():
    scores = np.tile([[-1.0], [1.0]], (4, 3))
    y = np.column_stack([scores[:, 0] > 0, scores[:, 0] < 0, np.zeros(8)])
    slopes, offsets = fit_platt(scores, y)
    assert sigmoid(slopes + offsets) == pytest.approx([5 / 6, 1 / 2, 0.5 / 9], abs=0.01)
