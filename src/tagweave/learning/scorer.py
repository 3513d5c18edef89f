"""A fitted model as arrays, and the plain functions that apply it to images and a graph."""

from dataclasses import dataclass

import numpy as np

from tagweave.learning.calibration import probability
from tagweave.learning.design import Design
from tagweave.learning.evidence import Evidence, NameEvidence
from tagweave.learning.naming import Naming
from tagweave.learning.twostage.stacking import SecondStage
from tagweave.learning.webgraph.arrays import Array
from tagweave.learning.webgraph.fitting import transfer
from tagweave.learning.webgraph.graph import Web
from tagweave.learning.webgraph.model import GraphModel
from tagweave.learning.webgraph.prior import Prior

MARGIN_PER_LOG_ODDS = np.float32(0.3)  # The solver's scores are margins: -1 is no and 1 is yes.
_VERDICT_LOG_ODDS = 4.0


@dataclass(frozen=True)
class Scorer:
    """A label's score is `name_weight * name + correction_weight * correction`, mixed with others' by `stage`."""

    naming: Naming
    taught: Array  # (T,): the labels that `learnt` has a correction for.
    design: Design
    learnt: GraphModel | None
    name_weight: Array  # (K,)
    correction_weight: Array  # (T,)
    stage: SecondStage

    def first_stage(self, named: Array, margins: Array) -> Array:
        """From the names' log odds (rows, K) and the solver's scores (rows, T), which include them."""
        scores: Array = named * self.name_weight
        scores[:, self.taught] += (margins - MARGIN_PER_LOG_ODDS * named[:, self.taught]) * self.correction_weight
        return scores


@dataclass(frozen=True)
class Calibration:
    """A label's log odds are `slope * score + offset`. One that could not be learnt has slope 0."""

    slope: Array
    offset: Array
    thresholds: Array


@dataclass(frozen=True)
class Scores:
    scores: Array  # (N, K): the images', then the pages', before calibration.
    probabilities: Array  # (n, K)
    page_probabilities: Array | None  # (pages, K)
    thresholds: Array  # (K,)


def apply_model(
    scorer: Scorer, calibration: Calibration, evidence: Evidence, names: NameEvidence,
    y: Array | None = None, page_y: Array | None = None,
) -> Scores:  # fmt: skip
    """Score other images on their own graph. `y` (n, K) and `page_y` are verdicts among them, if there are any."""
    log_odds = scorer.naming.log_odds(evidence.pixels, names)
    margins = np.empty((evidence.web.nodes, 0), np.float32)
    if scorer.learnt is not None:
        verdicts = (None if table is None else table[:, scorer.taught] for table in (y, page_y))
        prior = solver_prior(log_odds, scorer.taught)
        margins = transfer(scorer.learnt, scorer.design.matrix(evidence), evidence.graph, prior, *verdicts)
    named = linked_names(evidence, log_odds, scorer.taught, scorer.learnt)
    return finish(scorer.stage.apply(scorer.first_stage(named, margins)), scorer, calibration, evidence, y)


def solver_prior(log_odds: Array, taught: Array) -> Array:
    return np.asarray(MARGIN_PER_LOG_ODDS * log_odds[:, taught])


def linked_names(evidence: Evidence, log_odds: Array, taught: Array, learnt: GraphModel | None) -> Array:
    """(N, K): the names' log odds, blended with those around each node as far as links say anything about them."""
    prior = Prior(log_odds, evidence.neighbourhood, log_odds.shape[1])
    blend = np.zeros(log_odds.shape[1]) if len(taught) == log_odds.shape[1] else prior.usual_blend
    if learnt is not None:
        blend[taught] = learnt.prior_blend
    named = np.zeros((evidence.web.nodes, log_odds.shape[1]), np.float32)
    prior.add_to(named, blend)
    return named


def finish(scores: Array, scorer: Scorer, calibration: Calibration, evidence: Evidence, y: Array | None) -> Scores:
    """From the scores of all nodes, which this overwrites, to the probabilities of images and of pages."""
    images, web = evidence.images, evidence.web
    copies = _Copies(evidence.groups)
    probabilities = np.zeros(scores.shape, np.float32)
    for label in np.flatnonzero(calibration.slope):
        column = scores[:, label]
        verdicts = copies.share(column, None if y is None else y[:, label])
        log_odds = calibration.slope[label] * column.astype(float) + calibration.offset[label]
        if verdicts is not None:
            rows = np.flatnonzero(~np.isnan(verdicts))
            sign = 2 * verdicts[rows] - 1
            log_odds[rows] = sign * (np.logaddexp(0, sign * log_odds[rows]) + _VERDICT_LOG_ODDS)
        probabilities[:, label] = probability(log_odds)
    if web.nodes == images:
        return Scores(scores, probabilities, None, calibration.thresholds)
    through_links = np.zeros(scores.shape[1], bool)
    if scorer.learnt is not None:
        through_links[scorer.taught] = scorer.learnt.gamma > 0
    return Scores(scores, probabilities[:images], _of_pages(probabilities, web, through_links), calibration.thresholds)


def _of_pages(probabilities: Array, web: Web, through_links: Array) -> Array:
    """A page is as likely as its likeliest image. One without images has what links brought it, if anything."""
    pages: Array = probabilities[web.images :]
    pages[:, ~through_links] = 0
    pages[web.adrift(np.empty(0, int)) - web.images] = 0
    showing = np.flatnonzero(np.diff(web.shown.indptr))
    for label in range(pages.shape[1] if len(showing) else 0):
        shown = probabilities[web.shown.indices, label]
        pages[showing, label] = np.maximum.reduceat(shown, web.shown.indptr[showing])
    return pages


class _Copies:
    """The images that have near-duplicates."""

    def __init__(self, groups: Array | None) -> None:
        _, of_image, sizes = np.unique(np.arange(0) if groups is None else groups, False, True, True)
        self.rows = np.flatnonzero(sizes[of_image] > 1)
        self.sets = np.unique(of_image[self.rows], return_inverse=True)[1]

    def share(self, scores: Array, verdicts: Array | None) -> Array | None:
        """Give each set its mean score, in place, and return the verdicts with each set's one verdict spread over it.

        A set with both a yes and a no is left alone: the user sees a difference that matters.
        """
        if not len(self.rows):
            return verdicts
        given = np.full(len(self.rows), np.nan) if verdicts is None else verdicts[self.rows]
        yes, no = ((np.bincount(self.sets, given == kind) > 0)[self.sets] for kind in (1, 0))
        means = np.bincount(self.sets, scores[self.rows]) / np.bincount(self.sets)
        scores[self.rows] = np.where(yes & no, scores[self.rows], means[self.sets])
        if verdicts is not None:
            verdicts = verdicts.copy()
            verdicts[self.rows] = np.where(yes != no, yes, given)
        return verdicts
