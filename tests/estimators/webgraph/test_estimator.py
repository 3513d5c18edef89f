import doctest

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.synthetic_web import synthetic_web
from tagweave import InputError, WebGraphClassifier
from tagweave.estimators.webgraph import estimator


@pytest.fixture(scope="module")
def web():
    return synthetic_web(0.003, labels=2, dimensions=10)


@pytest.mark.filterwarnings("ignore:No positive example")
@parametrize_with_checks(
    [WebGraphClassifier(), WebGraphClassifier.published(lambda2=1, gamma=0)],
    expected_failed_checks=lambda estimator: (
        {"check_supervised_y_no_nan": "NaN in y means unknown"}
        | ({} if hasattr(estimator, "fit_intercept") else {"check_classifiers_one_label": "it has no intercept"})
    ),
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_docstring_example():
    assert doctest.testmod(estimator) == (0, 4)


def test_shapes_follow_y(web):
    nodes, images = web.graph.shape[0], len(web.X)
    one, many = (WebGraphClassifier().fit(web.X, y, web.graph) for y in (web.y[:, 0], web.y))
    assert (one.scores_.shape, one.coef_.shape, np.shape(one.gamma_)) == ((nodes,), (10,), ())
    assert (many.scores_.shape, many.coef_.shape, many.gamma_.shape) == ((nodes, 2), (2, 10), (2,))
    assert np.array_equal(np.isnan(many.held_out_scores_), np.isnan(web.y))
    assert np.array_equal(one.folds_ < 0, np.isnan(web.y[:, 0]))
    assert many.decision_function(web.X, web.graph).shape == (nodes, 2)
    assert many.predict(web.X, web.graph).shape == many.predict(web.X).shape == (images, 2)


def test_a_pipeline_passes_the_graph(web):
    pipeline = make_pipeline(StandardScaler(), WebGraphClassifier())
    pipeline.fit(web.X, web.y[:, 0], webgraphclassifier__graph=web.graph)
    assert pipeline[-1].gamma_ > 0
    assert np.mean(pipeline.predict(web.X, graph=web.graph) == web.truth[:, 0]) > 0.8


def test_a_class_with_few_examples_is_still_predicted():
    """Smoothing shrinks all scores towards the intercept, which favours the class with most examples."""
    random = np.random.default_rng(0)
    classes = np.arange(900) % 3
    partners = random.integers(300, size=(900, 6)) * 3 + np.where(random.random((900, 6)) < 0.7, classes[:, None], 0)
    graph = sp.coo_array((np.ones(5400), (np.repeat(np.arange(900), 6), partners.ravel())))
    X = np.eye(3)[classes] + random.normal(0, 0.5, (900, 3))
    y = np.where(np.arange(900) < np.array([150, 30, 30])[classes], classes, np.nan)
    model = WebGraphClassifier().fit(X, y, graph)
    assert np.mean(model.scores_.argmax(axis=1) == classes) > 0.85
    assert np.mean(model.predict(X) == classes) > 0.7


def test_class_names_with_unknowns():
    X = np.repeat(np.eye(3), 2, axis=0)
    model = WebGraphClassifier().fit(X, np.array(["cat", None, "dog", np.nan, "eel", None], object))
    assert model.predict(X).tolist() == ["cat", "cat", "dog", "dog", "eel", "eel"]


def test_a_label_without_positives_is_named_and_stops_no_other(web):
    y = np.c_[web.y[:, 0], 0 * web.y[:, 0]]
    with pytest.warns(UserWarning, match="No positive example in column 1 "):
        model = WebGraphClassifier().fit(web.X, y, web.graph)
    assert model.scores_[:, 0] == pytest.approx(WebGraphClassifier().fit(web.X, y[:, 0], web.graph).scores_, abs=0.05)
    assert (model.scores_[: len(y), 1] < 0).all()


def test_given_parameters_are_kept_while_the_rest_are_tuned(web):
    model = WebGraphClassifier(gamma=1e-4, lambda2=1e-5).fit(web.X, web.y, web.graph)
    assert (model.gamma_.tolist(), model.lambda2_.tolist()) == ([1e-4] * 2, [1e-5] * 2)


def test_running_out_of_steps_is_reported(web):
    with pytest.warns(ConvergenceWarning):
        WebGraphClassifier(max_iter=1).fit(web.X, web.y, web.graph)


@pytest.mark.parametrize("parameter", [{"lambda1": 0}, {"gamma": -1}, {"alpha": 2}, {"cv": 1}, {"lambda2": np.nan}])
def test_bad_parameters_are_named(web, parameter):
    with pytest.raises(InputError, match=next(iter(parameter))):
        WebGraphClassifier(**parameter).fit(web.X, web.y)
