import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

from tagweave.estimators.twostage.dependence import dependent_labels, mutual_information


def test_mutual_information_equals_scikit_learns_on_the_rows_known_for_both():
    random = np.random.default_rng(0)
    y = (random.normal(size=(100, 1)) + random.normal(size=(100, 4)) > [0, 1, 2, 99]).astype(float)
    y[random.random(y.shape) < 0.2] = np.nan
    for (i, j), found in np.ndenumerate(mutual_information(y)):
        both = ~np.isnan(y[:, [i, j]]).any(axis=1)
        assert found == pytest.approx(mutual_info_score(y[both, i].astype(int), y[both, j].astype(int)), abs=1e-12)


def test_chance_passes_the_papers_threshold_but_not_the_test():
    y = np.random.default_rng(0).random((100, 40)) < np.linspace(0.02, 0.5, 40)
    assert (mutual_information(y) > 0.002).mean() > 0.4
    assert dependent_labels(y).any(axis=1).mean() <= 0.05


def test_labels_that_go_together_or_exclude_each_other_are_found():
    random = np.random.default_rng(0)
    first = random.random(200) < 0.3
    y = np.column_stack([first, first ^ (random.random(200) < 0.2), ~first, random.random(200) < 0.5])
    assert dependent_labels(y)[0].tolist() == [False, True, True, False]
    assert dependent_labels(y[:, :1]).tolist() == [[False]]
