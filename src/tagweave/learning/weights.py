"""A model's weights, and what they say of a set of images."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tagweave.arrays import Array
from tagweave.learning.bags import SURE, Bags
from tagweave.learning.effects import CAUSES, Effects
from tagweave.learning.evidence import Evidence, NameEvidence
from tagweave.learning.examples import Examples
from tagweave.learning.signals import links
from tagweave.learning.signals.few_shot import FewShot
from tagweave.learning.signals.links import Scale
from tagweave.learning.signals.zero_shot import ZeroShot

_FAR = 10  # Beyond these log odds they grow as a logarithm, or single precision would round probabilities to ties.


class Mix(NamedTuple):
    """A mix of inputs, with the thresholds for when no other step follows."""

    weights: Array  # (inputs, K)
    offset: Array  # (K,)
    thresholds: Array

    def log_odds(self, inputs: Array) -> Array:
        return np.asarray(np.einsum("fnk,fk->nk", inputs, self.weights) + self.offset)


@dataclass(frozen=True)
class Weights:
    """All that it takes to score other images."""

    zero_shot: ZeroShot
    few_shot: FewShot
    content: Mix
    links: Mix | None  # None if the model has not seen links.
    is_learnt: Array  # (K,): the label has a yes, or a name that says something. The others' probabilities are 0.
    verdict_scale: Scale | None = None  # For other parts of the same graph, so a portable model has none.
    usual: Array | None = None  # Likewise, (4, K): the mean log odds, and the mean terms of name, pixels and text.


@dataclass(frozen=True)
class Annotation:
    probabilities: Array  # (n, K). An image's own verdict, or its near-duplicate's, is part of the evidence.
    page_probabilities: Array | None  # (pages, K)
    thresholds: Array  # (K,)
    held_out: Array  # (n, K): a judged image's probability without its verdict, and NaN elsewhere.
    effects: Effects
    weights: Weights


def apply_weights(
    weights: Weights, evidence: Evidence, names: NameEvidence, y: Array | None = None, page_y: Array | None = None
) -> Annotation:
    """Score other images, on their own graph if they have one. `y` and `page_y` are verdicts among them."""
    name_odds = weights.zero_shot.log_odds(evidence.pixels, names)
    bags = Bags.of(evidence, page_y, name_odds.shape[1])
    inputs = weights.few_shot.inputs(evidence, name_odds, weights.zero_shot.said(names.mentions))
    link_inputs = None
    if weights.links is not None and evidence.graph is not None:
        link_inputs = links.inputs(evidence, weights.content.log_odds(inputs))
        if y is not None:
            examples = Examples.of(evidence, y, bags, name_odds)
            links.add_verdicts(link_inputs, evidence, examples, page_y, bags, weights.verdict_scale)
    y = np.broadcast_to(np.float32(np.nan), name_odds.shape) if y is None else y
    return annotate(weights, inputs, link_inputs, evidence, y, bags)


def annotate(
    weights: Weights, inputs: Array, link_inputs: Array | None, evidence: Evidence, y: Array, bags: Bags
) -> Annotation:
    """Mix the steps' inputs, and let the verdicts have the last word."""
    last, log_odds, of_pages, gain = weights.content, weights.content.log_odds(inputs), None, np.float32(1)
    effects = np.zeros((len(CAUSES), *y.shape), np.float16)
    by_name, by_pixels, by_text, by_links, by_verdict = effects
    if weights.links is not None and link_inputs is not None:
        last, gain = weights.links, weights.links.weights[0]
        log_odds, of_pages = np.split(last.log_odds(link_inputs), [evidence.images])
    overall = gain * weights.content.weights
    name, mentions, pixels, text, labels, classes = range(len(inputs))
    pairs = (name, labels), (pixels, classes), (mentions, text)
    if (usual := weights.usual) is None:
        means = overall * inputs.mean(axis=1, dtype=float)
        usual = np.array([log_odds.mean(axis=0, dtype=float), *(means[one] + means[other] for one, other in pairs)])
    start, *centres = usual.astype(np.float32)
    rest = log_odds - start
    for effect, (one, other), centre in zip((by_name, by_pixels, by_text), pairs, centres, strict=True):
        effect[:] = lead = overall[one] * inputs[one] + overall[other] * inputs[other] - centre
        rest -= lead
    by_links[:] = 0 if weights.links is None else rest
    del rest, lead

    rows, said, shared = _share_among_copies(log_odds, evidence.copies, y)
    by_pixels[rows] += shared - log_odds[rows]
    log_odds[rows] = shared
    held_out = np.full(y.shape, np.nan, np.float32)
    held_out[rows] = np.where(np.isnan(y[rows]), np.nan, _probability(shared) * weights.is_learnt)
    shifts, signs = bags.shifts(log_odds), 2 * said - 1
    pinned = signs * (np.logaddexp(0, np.nan_to_num(signs) * shared) + SURE)
    shifts[rows] = np.where(np.isnan(said), shifts[rows], pinned - shared)
    by_verdict[:] = shifts
    probabilities = _probability(log_odds + shifts) * weights.is_learnt
    if of_pages is not None:
        of_pages = _of_pages(_probability(of_pages) * weights.is_learnt, probabilities, evidence)
    mention, topics = (overall[mentions] * inputs[mentions]).astype(np.float16), overall[text] * weights.few_shot.text
    found = Effects(start, effects, mention, topics)
    return Annotation(probabilities, of_pages, last.thresholds, held_out, found, replace(weights, usual=usual))


def _probability(log_odds: Array) -> Array:
    near = np.clip(log_odds, -2 * _FAR, _FAR)
    odds = np.exp(near + np.arcsinh(log_odds - near), dtype=np.float32)
    return np.asarray(odds / (1 + odds))


def _of_pages(own: Array, probabilities: Array, evidence: Evidence) -> Array:
    """A page is as likely as its likeliest image. One without images has what links brought it, if anything."""
    shown = evidence.web.shown
    own[evidence.web.isolated_pages(np.empty(0, int)) - evidence.images] = 0
    showing = np.flatnonzero(np.diff(shown.indptr))
    for label in range(own.shape[1] if len(showing) else 0):
        own[showing, label] = np.maximum.reduceat(probabilities[shown.indices, label], shown.indptr[showing])
    return own


def _share_among_copies(log_odds: Array, groups: Array, y: Array) -> tuple[Array, Array, Array]:
    """The images with a near-duplicate or a verdict, their verdicts, and their log odds: the mean of their copies'.

    A verdict counts for the image's copies too. A set with both a yes and a no is left alone: the user sees a
    difference that matters.
    """
    _, set_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    rows = np.flatnonzero((sizes[set_of] > 1) | ~np.isnan(y).all(axis=1))
    sets, places = np.unique(set_of[rows], return_inverse=True)[1], np.arange(len(rows))
    members = csr_array((np.ones(len(rows), np.float32), (sets, places)), (sets.max(initial=-1) + 1, len(rows)))
    yes, no = ((members @ (y[rows] == kind) > 0)[sets] for kind in (1, 0))
    means = members @ log_odds[rows] / members.sum(axis=1)[:, None]
    return rows, np.where(yes != no, yes, y[rows]), np.where(yes & no, log_odds[rows], means[sets])
