"""Step 3: what the link graph adds. The scores around an image, and the web-graph solver's spread of the verdicts."""

from typing import NamedTuple

import numpy as np

from tagweave.arrays import Array, sample
from tagweave.estimators.folds import least_crowded_pages
from tagweave.estimators.threads import in_parallel
from tagweave.estimators.webgraph.neighbourhood import neighbour_means
from tagweave.estimators.webgraph.spreading import ROUGH_TOLERANCE, spread_verdicts
from tagweave.learning.bags import Bags
from tagweave.learning.evidence import SAMPLE, Evidence
from tagweave.learning.examples import Examples, stand_ins
from tagweave.learning.signals.hosts import host_votes

INPUTS = "content", "neighbours", "hosts", "verdicts"

_COLOURS = 4
_HOPS = 16  # Of a walk that rests at every second step.


class Scale(NamedTuple):
    """What the spread of each label's verdicts is measured against. The parts of a graph must share one."""

    intercept: Array
    centre: Array
    width: Array

    @classmethod
    def of(cls, intercept: Array, usual: Array) -> "Scale":
        centre = np.median(usual, axis=0)
        return cls(intercept, centre, np.abs(usual - centre).mean(axis=0) / 2 + ROUGH_TOLERANCE)

    def standardised(self, scores: Array) -> Array:
        """In logarithms, as images beside an example score many times higher than others that are as surely right."""
        return np.asarray(np.arcsinh((scores - self.centre) / self.width))


def inputs(evidence: Evidence, log_odds: Array) -> Array:
    """(`INPUTS`, N, K), as yet without verdicts. A page starts from the average image."""
    result = np.zeros((len(INPUTS), evidence.web.nodes, log_odds.shape[1]), np.float32)
    result[0, : evidence.images], result[0, evidence.images :] = log_odds, log_odds.mean(axis=0)
    result[1] = neighbours(evidence, log_odds)
    return result


def neighbours(evidence: Evidence, log_odds: Array) -> Array:
    """(N, K): how far the log odds around each node exceed the mean, times how well they foretell an image's own.

    Each quarter of the images similarities at the other three, so that no image is its own neighbour.
    """
    leads = (log_odds - log_odds.mean(axis=0, dtype=float)).astype(np.float32)
    colours = np.random.default_rng(0).integers(_COLOURS, size=evidence.copies.max() + 1)[evidence.copies]
    around = np.zeros((evidence.web.nodes, leads.shape[1]), "f4")
    if not leads.any():
        return around

    def around_colour(colour: int) -> Array:
        means, rows = neighbour_means(evidence.web, leads, colours != colour, _HOPS), np.flatnonzero(colours == colour)
        around[rows] = means[rows]
        return means[evidence.images :].copy()

    around[evidence.images :] = np.mean(in_parallel(around_colour, range(_COLOURS)), axis=0)
    some = sample(evidence.images, SAMPLE)
    own, near = leads[some], around[some] - around[some].mean(axis=0)
    # The slope of an image's log odds on its neighbours'. Where they hardly vary, it is drawn towards 0.
    around *= ((own * near).sum(axis=0) / ((near**2).sum(axis=0) + own.var(axis=0) + 1e-12)).clip(0, 2)
    return around


def add_verdicts(
    inputs: Array, evidence: Evidence, examples: Examples, page_y: Array | None, bags: Bags,
    scale: Scale | None = None,
) -> tuple[Array, Scale | None]:  # fmt: skip
    """Fill in the last two inputs, held out for the examples. The `scale` is that of an earlier fit, if any.

    Returns (L,) whether the examples' inputs are free of their own pages, and the scale.
    """
    if not len(examples.rows) and not len(bags.y):
        inputs[-1] = 0 if scale is None else scale.standardised(inputs[-1])
        return np.empty(0, bool), scale
    inputs[2] = host_votes(evidence, examples)
    hidden, is_fair = _hidden(evidence, examples)
    y = np.full((evidence.images, examples.y.shape[1]), np.nan, np.float32)
    y[examples.rows] = examples.y
    intercept = _mean_verdict(examples.y, page_y) if scale is None else scale.intercept
    hidden_images = [examples.rows[:0], *(examples.rows[fold] for fold in hidden)]
    spreads = spread_verdicts(evidence.web, y, page_y, intercept, hidden_images)
    some, scores = sample(evidence.images, SAMPLE), next(spreads)
    used = scale or Scale.of(intercept, scores[some])
    inputs[-1] = used.standardised(scores)
    for fold, scores in enumerate(spreads):
        rows = examples.rows[examples.folds == fold]
        held_out = (scale or Scale.of(intercept, scores[some])).standardised(scores[rows])
        inputs[-1, rows] = np.where(np.isnan(y[rows]), inputs[-1, rows], held_out)
    inputs[2:, : evidence.images][:, bags.said(0) | bags.said(1)] = 0  # Their own pages' verdicts count apart.
    return is_fair, used


def _mean_verdict(y: Array, page_y: Array | None) -> Array:
    """From -1 to 1."""
    tables = [table for table in (y, page_y) if table is not None]
    yeses, noes = (sum((table == answer).sum(axis=0) for table in tables) for answer in (1, 0))
    return np.asarray(2 * yeses / np.maximum(yeses + noes + stand_ins(yeses, noes), 1) - 1)


def _hidden(evidence: Evidence, examples: Examples) -> tuple[Array, Array]:
    """(folds, L): a fold hides all that its pages show, such as the cover of a post that is at home elsewhere."""
    shown, folds = evidence.web.shown[:, examples.rows], examples.folds
    page, row = least_crowded_pages(evidence.web.shown, examples.rows)
    is_home = np.zeros((folds.max(initial=0) + 1, shown.shape[0]), bool)
    is_home[folds[row], page] = True
    is_home &= is_home.sum(axis=0) == 1  # A page that was too large for one fold is no one's.
    hidden = (is_home.astype(np.float32) @ shown > 0) | (np.arange(len(is_home))[:, None] == folds)
    return hidden, hidden.sum(axis=0) == 1
