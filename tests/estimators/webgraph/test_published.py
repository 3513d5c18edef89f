import numpy as np
import pytest
import scipy.sparse as sp

from benchmarks.synthetic_web import synthetic_web
from tagweave import WebGraphClassifier
from tagweave.estimators.webgraph import published
from tagweave.estimators.webgraph.rewiring import consolidate, nearest_neighbour_graph
from tagweave.learning.metrics import auc


def graph_of(edges, nodes):
    source, target, weight = np.array(edges).T
    return sp.csr_array((weight.astype(float), (source, target)), (nodes, nodes))


def edges_of(graph):
    return {pair: pytest.approx(weight) for pair, weight in graph.todok().items()}


SHOWS = [(2, 0, 2), (3, 1, 2)]  # Two images, on pages 2 and 3.


@pytest.mark.parametrize(
    ("links", "left"),
    [
        ([(2, 4, 1), (4, 5, 2), (5, 6, 2), (6, 3, 1)], {(2, 3): 1 / 3}),  # A chain.
        ([(4, 5, 1), (5, 6, 1), (6, 4, 1)], {}),  # A cycle on its own.
        ([(2, 4, 1), (4, 5, 1), (5, 2, 1)], {}),  # A loop back to its page.
        (
            [(2, 4, 1), (4, 5, 1), (4, 6, 1), (5, 3, 1), (6, 3, 1)],
            {(2, 3): 1 / 2},
        ),  # Two chains merge, and free page 4.
        ([(2, 4, 1), (3, 4, 1), (4, 5, 1)], {(2, 4): 1, (3, 4): 1, (4, 5): 1}),
    ],
)
def test_consolidation(links, left):
    assert edges_of(consolidate(graph_of(SHOWS + links, 7), 2)[0]) == {(2, 0): 2, (3, 1): 2} | left


def test_a_page_with_an_image_or_a_verdict_stays():
    graph = graph_of([(3, 2, 1), (2, 0, 2), (3, 1, 2), (3, 4, 1), (4, 5, 1)], 6)
    assert edges_of(consolidate(graph, 2, keep=np.array([4]))[0]) == edges_of(graph)


def test_consolidation_leaves_every_score_where_it_was():
    graph = graph_of([*SHOWS, (2, 4, 1), (4, 5, 3), (5, 3, 2), (3, 6, 1), (6, 2, 1)], 7)
    fits = [
        WebGraphClassifier.published(lambda1=1, lambda2=0.1, gamma=0.5, consolidate=on).fit(np.eye(2), [1, 0], graph)
        for on in (True, False)
    ]
    assert fits[0].scores_ == pytest.approx(fits[1].scores_, abs=2e-3)
    assert fits[0].scores_[2] > fits[0].scores_[4] > fits[0].scores_[5] > fits[0].scores_[3]


def test_nearest_neighbours():
    assert edges_of(nearest_neighbour_graph(np.array([[0.0], [1], [3]]), 1)) == {(0, 1): 1, (1, 0): 1, (2, 1): 1}


def test_nearest_neighbours_follow_a_shape_that_no_line_separates():
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    X = np.concatenate([radius * np.c_[np.cos(angles), np.sin(angles)] for radius in (1, 2)])
    truth = np.repeat([1.0, 0], 60)
    model = WebGraphClassifier.published(n_neighbors=4).fit(X, np.where(np.arange(120) % 6, np.nan, truth))
    assert np.array_equal(model.scores_ > 0, truth)


@pytest.fixture(scope="module")
def crawl():
    web = synthetic_web(0.003, labels=2, dimensions=12)
    random = np.random.default_rng(0)
    terms = random.random((len(web.X), 30)) < 0.05 + 0.3 * web.truth[:, :1] * (np.arange(30) < 5)
    return web, sp.hstack([web.X, sp.csr_array(terms.astype(float))], format="csr")


def test_lsi_sees_only_positives_and_no_validation_image(crawl, monkeypatch):
    web, X = crawl
    fitted_on, grids = [], []
    latent_semantics, best_on_grid = published._latent_semantics, published._best_on_grid
    monkeypatch.setattr(
        published, "_latent_semantics", lambda *a: fitted_on.append(a[1].ravel()) or latent_semantics(*a)
    )
    monkeypatch.setattr(published, "_best_on_grid", lambda *a: grids.append(a[1]) or best_on_grid(*a))
    model = WebGraphClassifier.published(text_columns=30, text_components=5).fit(X, web.y[:, 0], web.graph)

    (held,), (in_fold, finally_), positive = grids, fitted_on, web.y[:, 0] == 1
    assert len(held) == pytest.approx(200 / 5, abs=1)
    assert np.array_equal(finally_, positive)
    assert np.array_equal(np.flatnonzero(in_fold), np.setdiff1d(np.flatnonzero(positive), held))
    assert auc(web.truth[:, 0], model.scores_[: X.shape[0]]) > 0.88


def test_weights_map_back_through_pca_and_lsi(crawl):
    web, X = crawl
    model = WebGraphClassifier.published(lambda1=0.01, lambda2=1000, gamma=0, text_columns=30, pixel_components=4)
    model.fit(X, web.y)
    assert model.decision_function(X) == pytest.approx(model.scores_, abs=1e-3)
    components = np.linalg.svd(web.X - web.X.mean(axis=0), full_matrices=False)[2]
    assert model.coef_[:, :12] @ components[4:].T == pytest.approx(0, abs=1e-3)
