"""The solver against the objective as `benchmarks.newton_cg` writes it out, which shares no code with it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime, minimize
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks.newton_cg import PublishedProblem
from benchmarks.synthetic_web import synthetic_web
from tagweave import WebGraphClassifier
from tagweave.estimators.webgraph.graph import WebGraph
from tagweave.estimators.webgraph.options import GraphOptions
from tagweave.estimators.webgraph.solver import blocks, design_matrix
from tagweave.estimators.webgraph.solver.blocks import WIDTH
from tagweave.estimators.webgraph.solver.descent import Descent
from tagweave.estimators.webgraph.solver.laplacian import Laplacian
from tagweave.estimators.webgraph.solver.problems import Problems

seeds = st.integers(0, 2**32 - 1)
quick = settings(derandomize=True, deadline=None, max_examples=25, database=None)


def small_problem(seed, **constants):
    """Edges of every kind, self-links too, page verdicts, and often isolated nodes."""
    random = np.random.default_rng(seed)
    images, pages, dimensions = random.integers([3, 0, 1], [10, 6, 5])
    nodes = images + pages
    chance = np.where(np.arange(nodes) < images, random.choice([0, 0.1]), 0.25)[:, None]
    weights = (random.random((nodes, nodes)) < chance) * random.integers(1, 4, (nodes, nodes))
    y = random.choice([0, 1, np.nan, np.nan], nodes)
    y[:2] = 0, 1
    X = random.standard_normal((images, dimensions))
    return PublishedProblem(X, y, sp.csr_array(weights), *10 ** random.uniform(-2.5, 0, 3), **constants)


def fit(problem, X=None, **options):
    names = "lambda1", "lambda2", "gamma", "alpha", "gamma2_ratio"
    parameters = {name: getattr(problem, name) for name in names} | {"degree_power": 0, "fit_intercept": False}
    y, page_y = np.split(problem.y, [problem.images])
    model = WebGraphClassifier(**parameters | options)
    return model.fit(problem.X if X is None else X, y, problem.graph, page_y if len(page_y) else None)


def value(problem, model):
    return problem.objective(problem.variables(model.coef_, model.scores_))


@quick
@given(seeds)
def test_value_and_gradient_match_finite_differences(seed):
    problem, random = small_problem(seed), np.random.default_rng(seed)
    coef, scores = random.standard_normal(problem.dimensions), random.standard_normal(problem.nodes)
    rows, ones = np.flatnonzero(problem.signs), np.ones(WIDTH)
    signs = problem.signs[rows, None] * ones
    penalties = (number * ones for number in (problem.lambda1, problem.lambda2, problem.gamma))
    problems = Problems(rows, signs, abs(signs) / len(rows), 0 * signs, *penalties, 0 * ones, ones < 0)
    laplacian = Laplacian(WebGraph(problem.graph, problem.images), 0, GraphOptions())
    descent = Descent(design_matrix.DesignMatrix(problem.X), laplacian, problems.divided_by(problems.gamma), [])
    descent.at.scores[:], descent.at.coef[:-1] = scores[:, None], coef[:, None]
    descent.at.linear[:] = (problem.X @ coef)[:, None]

    found, shortfall = descent.evaluate()
    slack = descent.at.scores[: problem.images] - descent.at.linear
    gradient = np.r_[descent.coef_gradient(slack)[:, 0], descent.new.linear[:, 0]] * 2 * problem.gamma

    def objective(point):
        return problem.objective(problem.variables(*np.split(point, [problem.dimensions])))

    assert found * problem.gamma == pytest.approx(objective(np.r_[coef, scores]), rel=1e-5)
    assert gradient == pytest.approx(approx_fprime(np.r_[coef, scores], objective, 1e-7), rel=1e-3, abs=1e-4)
    assert shortfall[:, 0] == pytest.approx(1 - signs[:, 0] * scores[rows], abs=1e-5)


@quick
@given(seeds, st.sampled_from([0.2, 0.55, 1]))
def test_convex_part_has_the_optimum_that_bfgs_finds(seed, alpha):
    problem = small_problem(seed, alpha=alpha, gamma2_ratio=0)
    best = minimize(problem.objective, np.zeros(len(problem.ridge)), method="BFGS", tol=1e-7)
    model = fit(problem, tol=1e-9)
    assert value(problem, model) == pytest.approx(best.fun, rel=1e-5)
    assert model.scores_[: problem.images] == pytest.approx(problem.scores(best.x)[: problem.images], abs=2e-3)


@quick
@given(seeds)
def test_whole_objective_is_as_low_as_bfgs_finds(seed):
    problem = small_problem(seed)
    best = minimize(problem.objective, np.zeros(len(problem.ridge)), method="BFGS")
    assert value(problem, fit(problem)) < best.fun * 1.001


@pytest.mark.parametrize("seed", range(4))
def test_intercept_is_a_feature_without_penalty(seed):
    problem = small_problem(seed, gamma2_ratio=0)
    model = fit(problem, fit_intercept=True, tol=1e-9)
    problem.X = np.c_[problem.X, np.ones(problem.images)]
    problem.__post_init__()
    problem.ridge[problem.dimensions - 1] = 0
    best = minimize(problem.objective, np.zeros(len(problem.ridge)), method="BFGS", tol=1e-7)
    assert np.r_[model.coef_, model.intercept_] == pytest.approx(best.x[: problem.dimensions], abs=2e-3)


@pytest.fixture(scope="module")
def web():
    return synthetic_web(0.005, labels=20, dimensions=30)


@pytest.mark.parametrize(
    "penalties",
    [(1e-3, 1e-5, 1e-4), (1e-2, 1e-6, 1e-4), (1e-3, 1e-1, 1e-6), (1e-5, 1e3, 1e-7), (1e-4, 1e3, 0), (1e-3, 1e-4, 0)],
)
def test_no_higher_than_the_published_solver(web, penalties):
    problem = PublishedProblem(web.X, web.y[:, 0], web.graph, *penalties)
    assert value(problem, fit(problem)) < problem.objective(problem.solve()) * 1.001


def test_one_label_on_a_large_graph_equals_that_label_among_many():
    web = synthetic_web(0.04, labels=5, dimensions=8)
    model = WebGraphClassifier(lambda1=1e-3, lambda2=1e-5, gamma=1e-5, degree_power=0.5, tol=1e-6)
    together = model.fit(web.X, web.y, web.graph).scores_[:, 1]
    assert model.fit(web.X, web.y[:, 1], web.graph).scores_ == pytest.approx(together, abs=0.01)


@pytest.mark.parametrize("gamma", [0, 1e-4])
@pytest.mark.parametrize("form", ["float16", "float64", "mapped", "fortran", "sparse", "wide"])
def test_every_form_of_x_gives_the_same_fit(web, form, gamma, tmp_path, monkeypatch):
    X = web.X.astype(np.float16).astype(np.float32)
    problem = PublishedProblem(X, web.y[:, 0], web.graph, 1e-3, 1e-4, gamma)
    expected = fit(problem, fit_intercept=True, tol=1e-7).scores_
    monkeypatch.setattr(design_matrix, "_COPY_BYTES", 0)
    monkeypatch.setattr(design_matrix, "_CONVERTED_CELLS", 1)
    np.save(tmp_path / "x.npy", X)
    forms = {
        "mapped": lambda: np.load(tmp_path / "x.npy", mmap_mode="r"),
        "fortran": lambda: np.asfortranarray(X),
        "sparse": lambda: sp.coo_matrix(X),
        "wide": lambda: sp.hstack([X, sp.csr_array((len(X), 3000))]),
    }
    other = forms[form]() if form in forms else X.astype(form)
    assert fit(problem, other, fit_intercept=True, tol=1e-7).scores_ == pytest.approx(expected, abs=0.01)


def test_blocks_narrowed_to_save_memory_give_the_same_fit(web, monkeypatch):
    model = WebGraphClassifier(lambda1=1e-3, lambda2=1e-5, gamma=1e-4, degree_power=0.5, tol=1e-7)
    expected = model.fit(web.X, web.y[:, :3], web.graph).scores_
    monkeypatch.setattr(blocks, "_WORKING_BYTES", 0)
    assert model.fit(web.X, web.y[:, :3], web.graph).scores_ == pytest.approx(expected, abs=0.01)


def test_results_depend_on_neither_cores_nor_other_fits(web):
    def scores(_=None):
        model = WebGraphClassifier(lambda1=1e-3, lambda2=1e-5, gamma=1e-4, degree_power=0.5)
        return model.fit(web.X, web.y, web.graph).scores_

    with threadpool_limits(1):
        alone = scores()
    with threadpool_limits(2), ThreadPoolExecutor(3) as pool:
        before = threadpool_info()
        assert all(np.array_equal(alone, result) for result in pool.map(scores, range(3)))
        assert threadpool_info() == before
