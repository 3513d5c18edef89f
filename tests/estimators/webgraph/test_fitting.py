import numpy as np
import pytest
import scipy.sparse as sp
from safetensors.numpy import load, save

from benchmarks.synthetic_web import synthetic_web
from tagweave.errors import InputError
from tagweave.estimators.webgraph.fitting import GraphFit, fit_web_graph
from tagweave.estimators.webgraph.options import GraphOptions
from tagweave.estimators.webgraph.transfer import transfer
from tagweave.learning.metrics import auc

NAN = np.nan


def pages_of(homes, links=(), pages=None):
    """A graph in which image i is on page homes[i], or on none if that is -1."""
    homes, images = np.asarray(homes), len(homes)
    shown = np.flatnonzero(homes >= 0)
    source, target = np.array(links, int).reshape(-1, 2).T + images
    ends = np.r_[homes[shown] + images, source], np.r_[shown, target]
    weights = np.r_[np.full(len(shown), 2.0), np.ones(len(source))]
    return sp.csr_array((weights, ends), (images + (pages or homes.max() + 1),) * 2)


def topical(seed=0, signal=0.3, sections=4, pages=15, per_page=4):
    """Sections of linked pages, whose images look only faintly like their section."""
    random = np.random.default_rng(seed)
    homes = np.repeat(np.arange(sections * pages), per_page)
    links = [
        (page, page // pages * pages + other) for page in range(sections * pages) for other in random.choice(pages, 3)
    ]
    truth = np.eye(sections)[homes // pages]
    X = random.standard_normal((len(homes), 20))
    X[:, :sections] += signal * truth
    return X, truth, pages_of(homes, links)


def examples(truth, each=5, seed=0):
    random = np.random.default_rng(seed)
    rows = np.concatenate([random.choice(np.flatnonzero(column), each, replace=False) for column in truth.T])
    y = np.full(truth.shape, NAN)
    y[rows] = truth[rows]
    return y


def quality(fit, truth):
    scores = getattr(fit, "scores", fit)
    return auc(truth, scores[: len(truth)]).mean()


def test_links_carry_five_examples_through_a_section():
    X, truth, graph = topical()
    y = examples(truth)
    assert quality(fit_web_graph(X, y, graph), truth) > 0.99
    assert quality(fit_web_graph(X, y), truth) < 0.7


@pytest.mark.parametrize("seed", range(3))
def test_random_folders_cost_nothing(seed):
    X, truth, _ = topical(seed, signal=3)
    folders = pages_of(np.random.default_rng(seed).integers(20, size=len(X)), [(20, page) for page in range(20)], 21)
    y = examples(truth, seed=seed)
    assert quality(fit_web_graph(X, y, folders), truth) > quality(fit_web_graph(X, y), truth) - 0.005


def test_each_label_decides_on_the_graph_for_itself():
    X, truth, graph = topical()
    truth = np.c_[truth, X[:, -1] > 0]
    y = np.where(np.arange(len(X))[:, None] % 3, NAN, truth)
    fit = fit_web_graph(X, y, graph)
    assert (fit.gamma > 0).tolist() == [True] * 4 + [False]
    assert auc(truth, fit.scores[: len(X)]).min() > 0.9


def test_units_of_features_do_not_matter():
    X, truth, graph = topical(signal=1)
    y = examples(truth)
    expected = fit_web_graph(X, y, graph).scores
    assert fit_web_graph(1000 * X + 5000, y, graph).scores == pytest.approx(expected, abs=0.02)


def test_held_out_scores_do_not_see_the_page():
    """Labels follow pages and nothing else, so only a leak from a page-mate could predict them."""
    random = np.random.default_rng(0)
    homes = np.repeat(np.arange(100), 4)
    y = (random.random(100) < 0.5)[homes, None].astype(float)
    fit = fit_web_graph(random.standard_normal((400, 5)), y, pages_of(homes), options=GraphOptions(gamma=0.01))
    assert quality(fit, y) > 0.99
    assert quality(fit.row_scores, y) < 0.62
    assert (fit.row_folds.reshape(100, 4).std(axis=1) == 0).all()


def test_the_slack_has_no_level_of_its_own():
    """Held-out scores borrow the final intercept, which is right only if it is the whole of the level."""
    web = synthetic_web(0.02, labels=2, dimensions=5, known=30)
    fit = fit_web_graph(
        web.X, web.y, web.graph, options=GraphOptions(lambda1=1, lambda2=1e-6, gamma=1e-2, degree_power=0)
    )
    slack = fit.scores[: len(web.X)] - web.X @ fit.coef.T - fit.intercept
    assert slack.mean(axis=0) == pytest.approx(0, abs=1e-6)


def test_without_links_the_held_out_linear_scores_are_the_held_out_scores():
    X, truth, _ = topical(signal=2)
    fit = fit_web_graph(X, examples(truth))
    assert fit.row_linear_scores == pytest.approx(fit.row_scores, abs=1e-3)


@pytest.mark.parametrize("linked", [False, True])
def test_positives_alone_rank_their_kind_first(linked):
    X, truth, graph = topical(signal=0.3 if linked else 4)
    y = np.where(examples(truth) == 1, 1, NAN)
    assert quality(fit_web_graph(X, y, graph if linked else None), truth) > 0.95


def test_one_no_among_many_yeses_does_no_harm():
    X, truth, graph = topical()
    truth = truth[:, :1]
    y = np.where(examples(truth, 10) == 1, 1, NAN)
    y[-1] = 0
    assert quality(fit_web_graph(X, y, graph), truth) > 0.98


def test_page_verdicts_alone_reach_images_and_linked_pages():
    X, truth, graph = topical()
    page_y = np.full((60, 1), NAN)
    page_y[:3] = 1
    assert quality(fit_web_graph(X, np.full((len(X), 1), NAN), graph, page_y), truth[:, :1]) > 0.97


def test_an_image_outranks_its_page():
    y = np.array([0, NAN, NAN, 1, NAN, NAN])[:, None]
    scores = fit_web_graph(np.zeros((6, 0)), y, pages_of([0, 0, 0, 1, 1, 1]), np.array([[1], [0]])).scores
    assert (scores[:6, 0] > 0).tolist() == [False, True, True, True, False, False]


def test_odd_corners_of_a_graph_get_finite_scores():
    # Image 4 is on no page; page 2 is unlabelled; pages 3 and 4 link only each other; page 5 has no edge at all.
    graph = pages_of([0, 0, 1, 2, -1], [(3, 4), (4, 3), (0, 0)], pages=6)
    y = np.array([[1, 0, NAN, 1], [NAN] * 4, [0, 0, NAN, 1], [NAN] * 4, [NAN] * 4])
    X = np.array([[1.0], [1], [-1], [-1], [1]])
    fit = fit_web_graph(X, y, graph)
    assert np.isfinite(fit.scores).all()
    assert (fit.scores[-3:] == 0).all()
    assert fit.scores[4, 0] > fit.scores[3, 0]


@pytest.mark.parametrize("folders", [1, 40])
def test_a_prior_alone_is_kept_where_links_say_nothing(folders):
    random = np.random.default_rng(0)
    prior = np.c_[random.normal(-3, 1, 400), np.full(400, -0.7)]
    fit = fit_web_graph(
        np.zeros((400, 1)), np.full((400, 2), NAN), pages_of(random.integers(folders, size=400)), prior=prior
    )
    assert fit.scores[:400] == pytest.approx(prior, abs=1e-6)


def test_a_prior_alone_gains_from_links_that_agree_with_it():
    X, truth, graph = topical(pages=40)
    prior = truth + np.random.default_rng(0).normal(0, 0.6, truth.shape)
    assert quality(fit_web_graph(X, truth * NAN, graph, prior=prior), truth) > quality(prior, truth) + 0.02


def test_few_examples_do_not_spoil_a_good_prior():
    X, _, graph = topical()
    random = np.random.default_rng(1)
    truth = np.eye(4)[random.integers(4, size=len(X))]
    prior = 2 * truth - 1 + random.normal(0, 0.6, truth.shape)
    assert quality(fit_web_graph(X, examples(truth, 3), graph, prior=prior), truth) > quality(prior, truth) - 0.003


def test_a_stored_fit_starts_a_refit_that_ends_where_a_cold_one_does():
    web = synthetic_web(0.005, labels=3, dimensions=20)
    first = fit_web_graph(web.X, web.y, web.graph)
    new = np.flatnonzero(np.isnan(web.y[:, 0]))[:10]
    y = web.y.copy()
    y[new] = web.truth[new]
    warm = fit_web_graph(web.X, y, web.graph, previous=GraphFit(**load(save(first.to_arrays()))))

    assert np.array_equal(warm.settings, first.settings)
    assert np.array_equal(warm.row_scores[np.searchsorted(warm.rows, new)], first.scores[new])
    names = "lambda1", "lambda2", "gamma", "degree_power"
    cold = fit_web_graph(
        web.X, y[:, :1], web.graph, options=GraphOptions(**{name: getattr(warm, name)[0] for name in names})
    )
    assert warm.scores[:, :1] == pytest.approx(cold.scores, abs=0.02)


def test_many_new_examples_are_tuned_afresh():
    X, truth, graph = topical()
    y = examples(truth, 10)
    warm = fit_web_graph(X, y, graph, previous=fit_web_graph(X, examples(truth, 2), graph))
    assert warm.row_scores == pytest.approx(fit_web_graph(X, y, graph).row_scores, abs=0.01)


def test_transfer_with_the_same_verdicts_gives_the_fit_back():
    X, truth, graph = topical(signal=1)
    y, prior = examples(truth), 0.1 * X[:, :4]
    fit = fit_web_graph(X, y, graph, prior=prior, options=GraphOptions(tol=1e-7))
    assert transfer(fit, X, graph, prior, y) == pytest.approx(fit.scores, abs=0.02)


def test_transfer_uses_the_links_of_another_site():
    X, truth, graph = topical(signal=1)
    fit = fit_web_graph(X, examples(truth, 20), graph)
    X, truth, graph = topical(seed=1, signal=1, pages=40)
    alone = transfer(fit, X)
    assert alone == pytest.approx(X @ fit.coef.T + fit.intercept, abs=1e-5)
    assert quality(transfer(fit, X, graph), truth) > quality(alone, truth) + 0.15


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.array([1, -1, 0])}, "Labels must be 1, 0, or NaN"),
        ({"y": np.array([1, 0])}, "y must have 3 rows"),
        ({"X": np.array([[1], [2], [NAN]])}, "X contains NaN"),
        ({"graph": sp.eye_array(2)}, "a node for each of the 3 images"),
        ({"graph": -sp.eye_array(4, k=-1)}, "not negative"),
        ({"graph": sp.eye_array(4, k=-1) * NAN}, "must be finite"),
        ({"page_y": np.zeros(2)}, "page_y must have 1 rows"),
        ({"prior": np.array([0, np.inf, 0])}, "prior must be finite"),
        ({"groups": np.zeros(2)}, "groups must have one entry"),
    ],
)
def test_bad_input_is_named(change, message):
    good = {"X": np.eye(3), "y": np.array([1, 0, NAN]), "graph": sp.eye_array(4, k=-1)}
    with pytest.raises(InputError, match=message):
        fit_web_graph(**good | change)
