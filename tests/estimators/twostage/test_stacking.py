import subprocess
import sys

import numpy as np
from sklearn.metrics import roc_auc_score

from tagweave.estimators.twostage.stacking import fit_second_stage


def scored(rows, seed):
    """Label 1 follows label 0 and has a poor score of its own. Label 2 is independent."""
    random = np.random.default_rng(seed)
    first = random.random(rows) < 0.4
    y = np.column_stack([first, first ^ (random.random(rows) < 0.05), random.random(rows) < 0.4]).astype(float)
    return 7 + y + random.normal(size=y.shape) * [0.3, 1.5, 0.5], y


def test_a_weak_label_borrows_from_the_one_it_follows_and_an_independent_one_is_untouched():
    scores, y = scored(600, 0)
    y[np.random.default_rng(0).random(y.shape) < 0.3] = np.nan
    scores[::7] = np.nan
    stage, held_out = fit_second_stage(scores, y)
    fresh, truth = scored(2000, 1)
    corrected = stage.apply(fresh.astype(np.float32))
    assert roc_auc_score(truth[:, 1], fresh[:, 1]) < 0.7 < 0.9 < roc_auc_score(truth[:, 1], corrected[:, 1])
    assert corrected.dtype == np.float32
    assert abs(corrected[:, 1].mean() - fresh[:, 1].mean()) < 0.5
    np.testing.assert_array_equal(corrected[:, 2], fresh[:, 2].astype(np.float32))
    np.testing.assert_array_equal(np.isnan(held_out), np.isnan(scores))


def test_a_dependent_label_whose_score_is_noise_mostly_drops_out_and_never_weighs_much():
    weights = []
    for seed in range(20):
        scores, y = scored(300, seed)
        scores[:, 1] = np.random.default_rng(100 + seed).normal(size=300)
        weights.append(fit_second_stage(scores, y)[0].mixing[1, 0])
    assert np.count_nonzero(weights) < 10
    assert np.abs(weights).max() < 0.05


def test_held_out_scores_follow_a_fit_without_the_fold():
    (scores, y), folds = scored(1000, 0), np.arange(1000) % 4
    stage, held_out = fit_second_stage(scores, y, folds)
    without = fit_second_stage(scores[folds > 0], y[folds > 0])[0].apply(scores[folds == 0])[:, 1]
    with_fold = stage.apply(scores[folds == 0])[:, 1]
    assert np.std(held_out[folds == 0, 1] - without) < np.std(with_fold - without) / 3


def test_few_examples_one_label_or_one_fold_change_nothing():
    scores, y = scored(200, 0)
    for arguments in (scores[:12], y[:12]), (scores[:, :1], y[:, :1]), (scores, y, np.zeros(200)):
        stage, held_out = fit_second_stage(*arguments)
        assert not stage.helped.any()
        np.testing.assert_array_equal(held_out, arguments[0])


def test_it_loads_without_scikit_learn_or_scipy():
    check = "import sys, tagweave.estimators.twostage.stacking; assert not {'sklearn', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
