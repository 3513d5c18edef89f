"""Spreads verdicts along the links, with no features. This is how the default model uses the solver."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from tagweave.arrays import Array
from tagweave.estimators.threads import own_threads
from tagweave.estimators.webgraph.graph import WebGraph
from tagweave.estimators.webgraph.model import Options
from tagweave.estimators.webgraph.task import Task
from tagweave.estimators.webgraph.tuning import default_setting

ROUGH_TOLERANCE = 1e-3


def spread_verdicts(
    web: WebGraph, y: Array, page_y: Array | None, intercept: Array, hidden: Iterable[Array]
) -> Iterator[Array]:
    """The objective with no features, at the default setting: (N, K) scores, with each set of images hidden in turn.

    The `intercept` (K,) is fixed, and the scores lack it. A label whose intercept is -1 has no yes, and scores 0.
    """
    task = Task(np.empty((web.images, 0), np.float32), y, web, page_y, None, None, Options(fit_intercept=False))
    taught = np.flatnonzero((intercept > -1) & task.verdicts.counts.any(axis=1))
    every = task.columns(taught, [default_setting(task)] * len(taught)) if len(taught) else None
    for images in hidden:
        scores = np.zeros((web.nodes, y.shape[1]), np.float32)
        if every is not None:
            shown = ~np.isin(task.verdicts.rows, images)[:, None]
            columns = replace(
                every,
                signs=every.signs * shown,
                weights=every.weights * shown,
                offsets=every.offsets + intercept[taught],
            )
            with own_threads():
                scores[:, taught] = task.solver.solve(columns, ROUGH_TOLERANCE).scores
        yield scores
