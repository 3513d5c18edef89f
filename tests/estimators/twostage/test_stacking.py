import numpy as np
from sklearn.metrics import roc_auc_score

from tagweave.estimators.twostage.dependence import dependent_labels
from tagweave.estimators.twostage.stacking import fit_second_stage


def scored(rows, seed):
    """Label 1 follows label 0 and has a poor score of its own. Label 2 is independent."""
    random = np.random.default_rng(seed)
    first = random.random(rows) < 0.4
    y = np.column_stack([first, first ^ (random.random(rows) < 0.05), random.random(rows) < 0.4]).astype(float)
    return 7 + y + random.normal(size=y.shape) * [0.3, 1.5, 0.5], y


def fitted(scores, y):
    return fit_second_stage(scores, y, dependent_labels(y))


def test_a_weak_label_borrows_from_the_one_it_follows_and_an_independent_one_is_untouched():
    scores, y = scored(600, 0)
    y[np.random.default_rng(0).random(y.shape) < 0.3] = np.nan
    stage, _ = fitted(scores, y)
    fresh, truth = scored(2000, 1)
    corrected = stage.apply(fresh)
    assert roc_auc_score(truth[:, 1], fresh[:, 1]) < 0.7 < 0.9 < roc_auc_score(truth[:, 1], corrected[:, 1])
    assert abs(corrected[:, 1].mean() - fresh[:, 1].mean()) < 0.5
    np.testing.assert_array_equal(corrected[:, 2], fresh[:, 2])


def test_a_dependent_label_whose_score_is_noise_mostly_drops_out_and_never_weighs_much():
    weights = []
    for seed in range(20):
        scores, y = scored(300, seed)
        scores[:, 1] = np.random.default_rng(100 + seed).normal(size=300)
        weights.append(fitted(scores, y)[0].mixing[1, 0])
    assert np.count_nonzero(weights) < 10
    assert np.abs(weights).max() < 0.05


def test_held_out_scores_follow_a_fit_without_the_fold():
    (scores, y), hidden = scored(1000, 0), np.random.default_rng(0).permutation(1000) % 5 == 0
    stage, held_out = fitted(scores, y)
    without = fitted(scores[~hidden], y[~hidden])[0].apply(scores[hidden])[:, 1]
    with_fold = stage.apply(scores[hidden])[:, 1]
    assert np.std(held_out[hidden, 1] - without) < np.std(with_fold - without) / 3


def test_few_examples_or_one_label_change_nothing():
    scores, y = scored(200, 0)
    for part in np.s_[:14], np.s_[:, :1]:
        stage, held_out = fitted(scores[part], y[part])
        np.testing.assert_array_equal(stage.apply(scores[part]), scores[part])
        np.testing.assert_array_equal(held_out, scores[part])
