import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve

from tagweave.learning.metrics import auc, average_precision, measure

NAN = np.nan


def sample(seed, rows=60, labels=4, digits=1):
    """Rounded probabilities, so that many are tied. Each label and each row has a positive."""
    random = np.random.default_rng(seed)
    chance = random.random((rows, labels))
    y = (random.random(chance.shape) < chance).astype(float)
    y[np.arange(rows), np.arange(rows) % labels] = 1
    y[0, 1:], y[1, 0] = 0, 0
    return y, chance.round(digits), chance > 0.6


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.sampled_from([0, 1, 6]))
def test_overall_figures_equal_scikit_learns(seed, digits):
    y, chance, tagged = sample(seed, digits=digits)
    expected = {
        "auc": reference.roc_auc_score(y, chance),
        "map": reference.average_precision_score(y, chance),
        "accuracy": reference.jaccard_score(y, tagged, average="samples"),
        "hamming_loss": reference.hamming_loss(y, tagged),
        "brier": reference.brier_score_loss(y.ravel(), chance.ravel()),
    }
    for prefix, average in ("macro_", "macro"), ("micro_", "micro"), ("", "samples"):
        scores = reference.precision_recall_fscore_support(y, tagged, average=average, zero_division=0)
        expected |= dict(zip([f"{prefix}precision", f"{prefix}recall", f"{prefix}f1"], scores[:3], strict=True))
    overall = measure(y, chance, tagged).overall
    assert {name: float(overall[name]) for name in expected} == pytest.approx(expected)


def test_each_labels_figures_equal_scikit_learns_on_its_known_cells():
    y, chance, tagged = sample(1)
    y[np.random.default_rng(0).random(y.shape) < 0.3] = NAN
    chance[np.isnan(y)] = NAN
    figures = measure(y, chance, tagged).per_label
    for label in range(y.shape[1]):
        truth, scores, tags = (array[~np.isnan(y[:, label]), label] for array in (y, chance, tagged))
        expected = {
            "auc": reference.roc_auc_score(truth, scores),
            "ap": reference.average_precision_score(truth, scores),
            "precision": reference.precision_score(truth, tags),
            "recall": reference.recall_score(truth, tags),
            "f1": reference.f1_score(truth, tags),
            "accuracy": reference.jaccard_score(truth, tags),
            "hamming_loss": reference.hamming_loss(truth, tags),
            "brier": reference.brier_score_loss(truth, scores),
        }
        assert {name: figures[name][label] for name in expected} == pytest.approx(expected)


def overall(figure, y, scores):
    y, scores = np.reshape(y, (-1, 1)), np.reshape(scores, (-1, 1))
    return measure(y, scores, scores > 0.5).overall[figure]


def test_average_precision_worked_example():
    # Precision is 1, 2/3 and 3/6 at recall 1/3, 2/3 and 1. Recalls 0-0.3 see 1, 0.4-0.6 see 2/3, and 0.7-1 see 1/2.
    y, scores = [1, 0, 1, 0, 0, 1], [6, 5, 4, 3, 2, 1]
    assert average_precision(y, scores) == pytest.approx([(1 + 2 / 3 + 1 / 2) / 3])
    assert overall("map11", y, scores) == pytest.approx((4 + 3 * 2 / 3 + 4 / 2) / 11)


def test_eleven_point_form_interpolates_and_meets_a_recall_of_exactly_three_tenths():
    y = [1] * 3 + [0] * 10 + [1] * 7
    assert overall("map11", y, -np.arange(20)) == pytest.approx((4 + 7 / 2) / 11)


def test_calibration_error_worked_example():
    # Two cells near 0.15 with one positive, and two near 0.95 with two.
    assert overall("calibration_error", [1, 0, 1, 1, NAN], [0.12, 0.18, 0.9001, 1.0, 0.5]) == pytest.approx(
        (0.7 + 0.0999) / 4
    )


def test_calibration_error_equals_scikit_learns_curve():
    y, chance, _ = sample(2, rows=500, digits=8)
    outcome, predicted = calibration_curve(y.ravel(), chance.ravel(), n_bins=10)
    counts = np.histogram(chance, np.linspace(0, 1, 11))[0]
    assert overall("calibration_error", y, chance) == pytest.approx(
        np.average(np.abs(outcome - predicted), weights=counts)
    )


def test_per_image_figures_skip_unknown_cells_and_images_with_nothing():
    y = np.array([[1, 1, NAN], [0, 0, 0], [0, 1, 0]])
    tagged = np.array([[1, 0, 1], [0, 0, 0], [1, 1, 1]])
    overall = measure(y, tagged, tagged).overall
    assert overall["accuracy"] == pytest.approx((1 / 2 + 1 / 3) / 2)
    assert overall["precision"] == pytest.approx((1 + 1 / 3) / 2)
    assert overall["recall"] == pytest.approx((1 / 2 + 1) / 2)
    assert overall["hamming_loss"] == pytest.approx(3 / 8)


def test_undefined_figures_are_nan_and_stay_out_of_means():
    y = np.array([[1, 0, 1, NAN], [0, 0, 1, NAN]])
    chance = np.array([[0.9, 0.8, 0.1, 0.5], [0.2, 0.1, 0.3, 0.5]])
    figures = measure(y, chance, chance > 0.5)
    np.testing.assert_array_equal(auc(y, chance), [1, NAN, NAN, NAN])
    np.testing.assert_array_equal(figures.per_label["f1"], [1, NAN, NAN, NAN])
    np.testing.assert_array_equal(figures.per_label["recall"], [1, NAN, 0, NAN])
    assert [figures.overall[name] for name in ("auc", "macro_f1", "macro_recall", "hamming_loss")] == [1, 1, 0.5, 0.25]


def test_wrong_input_is_refused():
    with pytest.raises(ValueError, match="one shape"):
        auc(np.ones((3, 2)), np.ones((3, 1)))
    with pytest.raises(ValueError, match="no score"):
        auc([1, 0], [0.5, NAN])
