import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge

from tagweave.estimators.kernel_map import kernel_features
from tagweave.estimators.twostage.ridge import RidgeSetting, fit_ridge


def problem(rows=40, width=30):
    """One label complete, one with a few unknown cells, one mostly unknown, and one wholly so."""
    random = np.random.default_rng(0)
    X = random.normal(3, 2, size=(rows, width))
    y = (X[:, :4] > 3).astype(np.float32)
    y[random.random(y.shape) < [0, 0.2, 0.7, 1]] = np.nan
    return X, y


def reference_kernel(X, sharpness):
    points = (X - X.mean(axis=0)) / np.sqrt(2 * X.var(axis=0).sum())
    return 1 / (1 + sharpness * cdist(points, points, "sqeuclidean")) if sharpness else points @ points.T


def reference_scores(matrix, truth, visible):
    rows, mean = visible & ~np.isnan(truth), np.nanmean(truth)
    return (
        KernelRidge(alpha=0.3, kernel="precomputed")
        .fit(matrix[rows][:, rows], truth[rows] - mean)
        .predict(matrix[:, rows])
        + mean
    )


@pytest.mark.parametrize("sharpness", [0, 4])
def test_exact_scores_and_leave_one_out_scores_equal_real_refits(sharpness):
    X, y = problem()
    model, held_out = fit_ridge(X, y, RidgeSetting(sharpness, 0.3), 100, 0, np.random.RandomState(0))
    matrix, rows = reference_kernel(X, sharpness), np.arange(len(X))
    for label in range(3):
        np.testing.assert_allclose(
            model.scores(X)[:, label], reference_scores(matrix, y[:, label], rows >= 0), atol=1e-4
        )
        refits = [reference_scores(matrix, y[:, label], rows != row)[row] for row in rows]
        np.testing.assert_allclose(held_out[:, label], refits, atol=1e-4)
    assert not held_out[:, 3].any()


@pytest.mark.parametrize("sharpness", [0, 4])
def test_streaming_with_every_row_a_landmark_equals_the_exact_fit(sharpness):
    X, y = problem()
    model, _ = fit_ridge(X, y, RidgeSetting(sharpness, 0.3), 0, len(X), np.random.RandomState(0))
    exact, _ = fit_ridge(X, y, RidgeSetting(sharpness, 0.3), 100, 0, np.random.RandomState(0))
    np.testing.assert_allclose(model.scores(X), exact.scores(X), atol=2e-3)


def test_streaming_held_out_scores_do_not_see_their_own_labels():
    random = np.random.RandomState(0)
    X, y = random.normal(size=(400, 200)), (random.rand(400, 2) < 0.5).astype(np.float32)
    y[:50, 1] = np.nan
    model, held_out = fit_ridge(X, y, RidgeSetting(4, 0.1), 0, 300, random)
    for label in range(2):
        assert np.corrcoef(model.scores(X)[50:, label], y[50:, label])[0, 1] > 0.8
        assert abs(np.corrcoef(held_out[50:, label], y[50:, label])[0, 1]) < 0.2


def test_kernel_features_reproduce_the_kernel_even_with_duplicates():
    X, _ = problem()
    X[1] = X[0]
    features = kernel_features(X).transform(X)
    np.testing.assert_allclose(features @ features.T, reference_kernel(X, 4), atol=1e-3)
