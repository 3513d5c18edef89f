import numpy as np
import pytest
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.metrics import average_precision_score, f1_score, get_scorer, mutual_info_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from tagweave import TwoStageClassifier
from tagweave.learning.metrics import measure


def noisy(rows, seed=0):
    """Four labels from common to rare; the first two go together."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 8))
    shared = random.logistic(size=rows)
    noise = np.column_stack([shared, shared, random.logistic(size=(rows, 2))])
    return X, (2 * X[:, [0, 0, 1, 2]] + X[:, [3, 4, 5, 6]] + noise > [0, 1, 2, 5]).astype(int)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [TwoStageClassifier(), TwoStageClassifier.published()], ids=["default", "paper"])
def test_scikit_learns_estimator_checks(estimator):
    check_estimator(estimator)


def test_probabilities_are_calibrated_and_thresholds_beat_one_half():
    (X, Y), (fresh, truth) = noisy(800), noisy(5000, 1)
    model = TwoStageClassifier().fit(X, Y)
    chance = model.predict_proba(fresh)
    assert measure(truth, chance, truth == 1).overall["calibration_error"] < 0.02
    assert f1_score(truth, model.predict(fresh), average="macro") > f1_score(truth, chance > 0.5, average="macro")
    assert average_precision_score(Y, model.held_out_proba_) == pytest.approx(
        average_precision_score(truth, chance), abs=0.06
    )
    np.testing.assert_array_equal(model.predict(fresh), model.decision_function(fresh) > 0)
    assert np.argwhere(model.dependencies_).tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("options", [{}, {"max_exact_rows": 100, "n_landmarks": 150}], ids=["exact", "landmarks"])
def test_validation_finds_the_kernel_and_the_scaling_that_a_ring_needs(options):
    X = np.random.default_rng(0).normal(size=(900, 3))
    Y = np.column_stack([np.hypot(X[:, 0], X[:, 1]) < 1, X[:, 0] * X[:, 1] > 0])
    X = X * [1, 1, 1000] + 1e9
    model = TwoStageClassifier(**options).fit(X[:600], Y[:600])
    assert model.first_stage_.sharpness > 0
    assert model.first_stage_.standardise
    assert average_precision_score(Y[600:], model.predict_proba(X[600:])) > 0.97
    linear = TwoStageClassifier(kernel="linear").fit(X[:600], Y[:600])
    assert average_precision_score(Y[600:], linear.predict_proba(X[600:])) < 0.6


@pytest.mark.parametrize("estimator", [TwoStageClassifier(), TwoStageClassifier.published()], ids=["default", "paper"])
def test_unknown_rare_and_constant_labels(estimator):
    X, Y = noisy(300)
    odd = np.column_stack([Y, np.zeros(300), np.ones(300), np.full(300, np.nan), np.arange(300) == 7])
    odd[:, :4][np.random.default_rng(0).random(Y.shape) < 0.4] = np.nan
    odd[:5] = np.nan
    fresh, truth = noisy(1000, 1)
    tags, chance = estimator.fit(X, odd).predict(fresh), estimator.predict_proba(fresh)
    assert np.isfinite(estimator.decision_function(fresh)).all()
    assert tags[:, 4:7].mean(axis=0).tolist() == [0, 1, 0]
    assert tags[:, 7].mean() < 0.05
    assert average_precision_score(truth[:, :3], chance[:, :3]) > 0.8
    assert tags[:, 0].mean() == pytest.approx(truth[:, 0].mean(), abs=0.1)  # Unknown is not "no".


def test_a_label_with_one_example_still_ranks_its_neighbours_first():
    X = np.random.default_rng(0).normal(size=(100, 30))
    model = TwoStageClassifier().fit(X, np.column_stack([X[:, 0] > 0, np.arange(100) == 7]))
    assert model.predict_proba(X + 0.1)[:, 1].argmax() == 7


@pytest.mark.parametrize(("append", "output"), [("scores", np.positive), ("decisions", np.sign)])
def test_published_method_equals_the_recipe_on_libsvm(append, output):
    (X, Y), (fresh, _) = noisy(300), noisy(200, 1)
    X, fresh = X * np.arange(8, 0, -1) / 8, fresh * np.arange(8, 0, -1) / 8
    reduction = PCA(6).fit(X)
    train, test = reduction.transform(X), reduction.transform(fresh)
    first = [SVC(kernel="linear").fit(train, column) for column in Y.T]
    expected = []
    for k in range(4):
        partners = [j for j in range(4) if j != k and mutual_info_score(Y[:, j], Y[:, k]) > 0.01]
        wide = [
            np.column_stack([part, *(output(first[j].decision_function(part)) for j in partners)])
            for part in (train, test)
        ]
        expected.append(SVC(kernel="linear").fit(wide[0], Y[:, k]).decision_function(wide[1]))
    model = TwoStageClassifier.published(t=0.01, n_components=6, append=append).fit(X, Y)
    assert model.dependencies_.sum() == 2
    assert np.abs(model.decision_function(fresh) - np.transpose(expected)).mean(axis=0).max() < 0.1


def test_sparse_input_pipelines_and_grid_search():
    X, Y = noisy(150)
    dense = TwoStageClassifier().fit(X, Y).predict_proba(X)
    model = TwoStageClassifier().fit(sparse.csr_array(X), sparse.csr_array(Y))
    np.testing.assert_allclose(model.predict_proba(sparse.coo_array(X)), dense, atol=1e-4)
    grid = {"twostageclassifier__threshold": ["f1", 0.99]}
    for scoring, best in ("f1_macro", "f1"), ("roc_auc", "f1"):
        search = GridSearchCV(make_pipeline(StandardScaler(), TwoStageClassifier()), grid, scoring=scoring, cv=2)
        assert search.fit(X, Y[:, :3]).best_params_ == {"twostageclassifier__threshold": best}
        assert search.best_score_ > 0.6


def test_two_labels_work_with_scikit_learns_scorers():
    X, Y = noisy(200)
    model = TwoStageClassifier().fit(X, Y[:, :2])
    assert get_scorer("average_precision")(model, X, Y[:, :2]) > 0.8


def test_other_codings_are_refused_by_cell():
    X, Y = noisy(20)
    Y[3, 1] = -1
    with pytest.raises(ValueError, match=r"y\[3, 1\] is -1"):
        TwoStageClassifier().fit(X, Y)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("method", ["paper", None]),
        ("t", [-1, np.nan, "0.1"]),
        ("threshold", [0, 1, "f2"]),
        ("kernel", ["rbf"]),
        ("alpha", [0, np.inf]),
        ("max_exact_rows", [-1, 1.5]),
        ("n_landmarks", [0, None]),
        ("n_components", [0, 0.9]),
        ("C", [0, None]),
        ("append", ["labels"]),
    ],
)
def test_bad_parameters_are_named(name, values):
    for value in values:
        with pytest.raises(ValueError, match=f"^{name} must be .*, not {value!r}"):
            TwoStageClassifier(**{name: value}).fit(*noisy(20))
