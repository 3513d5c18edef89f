"""A fitted model as arrays, and the plain functions that apply it to images and a graph."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from tagweave.learning.design import Design
from tagweave.learning.evidence import Evidence, NameEvidence
from tagweave.learning.naming import Naming
from tagweave.learning.probabilities import Calibration, probability
from tagweave.learning.twostage.kernels import row_blocks
from tagweave.learning.twostage.stacking import SecondStage
from tagweave.learning.webgraph.arrays import Array
from tagweave.learning.webgraph.fitting import transfer
from tagweave.learning.webgraph.graph import Web
from tagweave.learning.webgraph.model import GraphModel
from tagweave.learning.webgraph.prior import Prior

_VERDICT_LOG_ODDS = 4.0
_PAGE_VERDICT_LOG_ODDS = 2.0


@dataclass(frozen=True)
class Correction:
    """What the solver's scores add to the names, with an entry for each taught label.

    In a graph, the images beside an example score many times higher than others that are just as surely positive.
    So beyond `width` of `centre`, a correction grows only as its logarithm.
    """

    centre: Array
    width: Array
    weight: Array

    def of(self, raw: Array) -> Array:
        return np.asarray(self.weight * self.width * np.arcsinh((raw - self.centre) / self.width), np.float32)

    def gain(self, raw: Array) -> Array:
        """What one unit of `raw` is worth, on average between the centre and `raw`."""
        distance = np.maximum(np.abs(raw - self.centre) / self.width, 1e-6)
        return np.asarray(self.weight * np.arcsinh(distance) / distance)


@dataclass(frozen=True)
class Scorer:
    """A label's score is `name_weight * name + correction`, mixed with others' by `stage`."""

    naming: Naming
    taught: Array  # (T,): the labels that `learnt` has a correction for.
    offset_scale: Array  # (T,): turns a name's log odds into the solver's offset; 0 if it learns without the name.
    design: Design
    learnt: GraphModel | None
    name_weight: Array  # (K,)
    correction: Correction
    stage: SecondStage

    def first_stage(self, named: Array, margins: Array) -> Array:
        """From the names' log odds (rows, K) and the solver's scores (rows, T)."""
        scores: Array = named * self.name_weight
        scores[:, self.taught] += self.correction.of(margins - self.offset_scale * named[:, self.taught])
        return scores

    def offsets(self, log_odds: Array) -> Array | None:
        """The solver's prior (n, T), from the names' log odds (n, K)."""
        return self.offset_scale * log_odds[:, self.taught] if self.offset_scale.any() else None

    def features(self, evidence: Evidence, log_odds: Array) -> Array:
        return self.design.matrix(evidence, log_odds[:, self.taught])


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
        features, offsets = scorer.features(evidence, log_odds), scorer.offsets(log_odds)
        margins = transfer(scorer.learnt, features, evidence.graph, offsets, *verdicts)
    named = linked_names(evidence, log_odds, scorer, scorer.learnt)
    return finish(scorer.stage.apply(scorer.first_stage(named, margins)), scorer, calibration, evidence, y, page_y)


def linked_names(evidence: Evidence, log_odds: Array, scorer: Scorer, learnt: GraphModel | None) -> Array:
    """(N, K): the names' log odds, blended with those around each node as far as links say anything about them."""
    prior = Prior(log_odds, evidence.neighbourhood, log_odds.shape[1])
    blend = prior.usual_blend.copy()
    if learnt is not None:
        blend[scorer.taught] = np.where(scorer.offset_scale, learnt.prior_blend, blend[scorer.taught])
    named = np.zeros((evidence.web.nodes, log_odds.shape[1]), np.float32)
    prior.add_to(named, blend)
    return named


def finish(
    scores: Array, scorer: Scorer, calibration: Calibration, evidence: Evidence, y: Array | None, page_y: Array | None
) -> Scores:
    """From the scores of all nodes, which this overwrites, to the probabilities of images and of pages."""
    images, web = evidence.images, evidence.web
    if page_y is not None:  # However little the label was found to follow links, a page's verdict is about its images.
        told = web.shown.T @ np.nan_to_num(2 * page_y - 1) / np.maximum(web.shown.sum(axis=0), 1e-9)[:, None]
        scores[:images] += told * (_PAGE_VERDICT_LOG_ODDS / np.where(calibration.slope, calibration.slope, np.inf))
    rows, verdicts = _share_among_copies(scores, evidence.groups, y)
    probabilities = np.empty(scores.shape, np.float32)
    for block in row_blocks(len(scores), 8 * scores.shape[1]):
        probabilities[block] = calibration.probabilities(scores[block])
    signs = np.nan_to_num(2 * verdicts - 1)
    log_odds = calibration.log_odds(scores[rows])
    sure = probability(signs * (np.logaddexp(0, signs * log_odds) + _VERDICT_LOG_ODDS))
    probabilities[rows] = np.where(signs * calibration.slope, sure, probabilities[rows])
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


def _share_among_copies(scores: Array, groups: Array | None, y: Array | None) -> tuple[Array, Array]:
    """Give near-duplicates their mean score, in place. Returns the images with a verdict, and those verdicts.

    A verdict counts for the image's copies too. A set with both a yes and a no is left alone: the user sees a
    difference that matters.
    """
    _, set_of, sizes = np.unique(np.arange(0) if groups is None else groups, return_inverse=True, return_counts=True)
    copies = np.flatnonzero(sizes[set_of] > 1)
    sets = np.unique(set_of[copies], return_inverse=True)[1]
    members = csr_array(
        (np.ones(len(copies), np.float32), (sets, np.arange(len(copies)))), (sets.max(initial=-1) + 1, len(copies))
    )
    given = np.full((len(copies), scores.shape[1]), np.nan, np.float32) if y is None else y[copies]
    yes, no = ((members @ (given == kind) > 0)[sets] for kind in (1, 0))
    means = members @ scores[copies] / members.sum(axis=1)[:, None]
    scores[copies] = np.where(yes & no, scores[copies], means[sets])
    if y is None:
        return copies[:0], given[:0]
    others = np.setdiff1d(np.flatnonzero(~np.isnan(y).all(axis=1)), copies, assume_unique=True)
    return np.r_[copies, others], np.r_[np.where(yes != no, yes, given), y[others]]
