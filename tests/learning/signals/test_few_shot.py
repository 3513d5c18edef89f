import numpy as np
import pytest
from sklearn.linear_model import Ridge

from tagweave.learning.signals.few_shot import _ridge


@pytest.mark.parametrize("columns", [5, 80], ids=["primal", "dual"])
def test_ridge_and_its_held_out_scores_equal_scikit_learns_refits(columns):
    random = np.random.default_rng(0)
    population = random.normal(1, 2, (200, columns))
    rows, folds, targets = population[:40], np.arange(40) % 4, random.normal(size=(40, 3)).astype(np.float32)
    targets[random.random(40) < 0.3, 1] = np.nan
    weights, offsets, held_out = _ridge(rows, population, targets, folds)

    centred, ridge = rows - population.mean(axis=0), Ridge(population.var(axis=0).sum(), fit_intercept=False)
    for label, y in enumerate(targets.T):
        known = ~np.isnan(y)
        expected = ridge.fit(centred[known], y[known]).predict(centred)
        assert rows @ weights[:, label] + offsets[label] == pytest.approx(expected, abs=1e-4)
        for fold in range(4):
            shown, hidden = known & (folds != fold), known & (folds == fold)
            expected = ridge.fit(centred[shown], y[shown]).predict(centred[hidden])
            assert held_out[hidden, label] == pytest.approx(expected, abs=1e-4)
