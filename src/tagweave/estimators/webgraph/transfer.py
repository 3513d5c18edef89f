"""Scores other images and their pages with a fitted model."""

import numpy as np

from tagweave.arrays import Array, Matrix
from tagweave.estimators.threads import own_threads
from tagweave.estimators.webgraph.fitting import GraphFit, finish_scores
from tagweave.estimators.webgraph.graph import WebGraph
from tagweave.estimators.webgraph.options import GraphOptions
from tagweave.estimators.webgraph.prior import Prior
from tagweave.estimators.webgraph.solver.design_matrix import DesignMatrix
from tagweave.estimators.webgraph.solver.problems import Problems
from tagweave.estimators.webgraph.solver.solver import Solver
from tagweave.estimators.webgraph.verdicts import VerdictTable, checked_table


@own_threads()
def transfer(
    fit: GraphFit, X: Matrix, edges: Matrix | None = None, prior_values: Array | None = None,
    y: Array | None = None, page_y: Array | None = None,
) -> Array:  # fmt: skip
    """(N, K) scores: `w` is kept, and the slack is solved on the images' own graph, with any verdicts given."""
    images, labels = X.shape[0], len(fit.coef)
    linear = np.empty((images, labels), np.float32)
    DesignMatrix(X).times(fit.coef.T, out=linear)
    linear += fit.intercept.astype(np.float32)
    graph = WebGraph(edges, images)
    prior = Prior(prior_values, graph, labels)
    y = np.broadcast_to(np.float32(np.nan), linear.shape) if y is None else checked_table(y, images, labels, "y")
    verdicts = VerdictTable.read(y, page_y, graph.nodes - images, weak_negatives=False)
    is_linear = not len(verdicts.rows) and not (graph.matrix.nnz and linear.any())
    mean = linear.mean(axis=0, dtype=float)
    linear -= mean.astype(np.float32)
    if is_linear:
        return finish_scores(np.r_[linear, graph.page_means(linear)], mean, prior, fit.prior_blend, verdicts.rows)

    gamma, every = fit.gamma, np.arange(labels)
    if (was_tuned := fit.gamma_unit > 0).any():
        gamma = gamma * np.divide(graph.gamma_units(fit.degree_power), fit.gamma_unit, np.ones(labels), where=was_tuned)
    problems = Problems(
        verdicts.rows, verdicts.signs.astype(float), verdicts.weights(every) * fit.verdict_weight,
        prior.at(verdicts.rows, every, fit.prior_blend) + mean,
        fit.lambda1, fit.lambda2, gamma, fit.degree_power, np.zeros(labels, bool),
    )  # fmt: skip
    options = GraphOptions(alpha=fit.alpha.item(), gamma2_ratio=fit.gamma2_ratio.item())
    scores = Solver(DesignMatrix(linear[:, :0]), graph, verdicts.rows, options).solve_slack(
        problems, linear, options.tol
    )
    return finish_scores(scores, mean, prior, fit.prior_blend, verdicts.rows)
