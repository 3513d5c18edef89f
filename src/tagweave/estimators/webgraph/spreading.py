"""Spreads verdicts along the links, with no features. This is how the default model uses the solver."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from tagweave.arrays import Array
from tagweave.estimators.threads import own_threads
from tagweave.estimators.webgraph.graph import WebGraph
from tagweave.estimators.webgraph.options import GraphOptions
from tagweave.estimators.webgraph.task import Task

ROUGH_TOLERANCE = 1e-3


def spread_verdicts(
    graph: WebGraph, y: Array, page_y: Array | None, intercept: Array, hidden: Iterable[Array]
) -> Iterator[Array]:
    """The objective with no features, at the default setting: (N, K) scores, with each set of images hidden in turn.

    The `intercept` (K,) is fixed, and the scores lack it. A label whose intercept is -1 has no yes, and scores 0.
    """
    task = Task(
        np.empty((graph.images, 0), np.float32), y, graph, page_y, None, None, GraphOptions(fit_intercept=False)
    )
    labels = np.flatnonzero((intercept > -1) & task.verdicts.counts.any(axis=1))
    problems = task.problems(labels, [task.default_setting] * len(labels))
    problems = replace(problems, offsets=problems.offsets + intercept[labels])
    for images in hidden:
        scores = np.zeros((graph.nodes, y.shape[1]), np.float32)
        if len(labels):
            shown = problems.hiding(np.isin(problems.rows, images)[:, None])
            with own_threads():
                scores[:, labels] = task.solver.solve(shown, ROUGH_TOLERANCE).scores
        yield scores
