"""Step 1: log odds from the labels' names alone, which compete, and which the collection sharpens."""

from dataclasses import dataclass, replace

import numpy as np

from tagweave.arrays import Array, row_blocks, sample
from tagweave.estimators.logistic import sigmoid
from tagweave.learning.constants import Constants, by_label
from tagweave.learning.evidence import SAMPLE, NameEvidence
from tagweave.learning.signals.classes import Classes, shrunk_factor, softmax

INPUTS = "similarity", "competition", "sharpening", "feedback", "mentions"

_CLASS_WEIGHT = 0.2  # Beside the names, since these classes have only the names to learn from.
_ROUNDS = 3
_FAINT_MENTION = 0.1
_LEAST_VARIETY = 0.25  # The variance of unit vectors in a collection of very alike pictures.


@dataclass(frozen=True)
class ZeroShot:
    """The last axis runs over the labels. Each offset is added after its weights."""

    classes: Classes
    feedback: Array  # (d, K): towards the images that fit the name best.
    feedback_offset: Array
    faint_mention: Array  # (K,): above this, a mention counts by its logarithm.
    weights: Array  # (`INPUTS`, K)
    offset: Array

    def inputs(self, pixels: Array, names: NameEvidence) -> Array:
        """(`INPUTS`, n, K). Most level off, so that a small object is not argued away by the rest of its picture."""
        vectors, prior = np.asarray(pixels, np.float32), _class_prior(names)
        sharpening = _soft_share(prior + self.classes.logits(vectors)) - _soft_share(prior)
        feedback = np.tanh(vectors @ self.feedback + self.feedback_offset)
        mentions = np.log1p(names.mentions / self.faint_mention)
        return np.array(
            [names.similarity, sigmoid(names.competition / 2), sharpening[:, :-1], feedback, mentions], "f4"
        )

    def log_odds(self, pixels: Array, names: NameEvidence) -> Array:
        result = np.empty_like(names.mentions, np.float32, order="C")
        for rows in row_blocks(len(result), pixels.shape[1] + len(INPUTS) * result.shape[1]):
            result[rows] = np.einsum("fnk,fk->nk", self.inputs(pixels[rows], names.rows(rows)), self.weights)
        result += self.offset
        return result

    def said(self, mentions: Array) -> Array:
        """The part of the log odds that comes from mentions."""
        return np.asarray(self.weights[INPUTS.index("mentions")] * np.log1p(mentions / self.faint_mention))


def fit_zero_shot(pixels: Array, names: NameEvidence, constants: Constants) -> ZeroShot:
    """First without the feedback, which needs to know the images that fit best."""
    some = sample(len(pixels), SAMPLE)
    vectors, few = np.asarray(pixels[some], np.float32), names.rows(some)
    first = weighed(unweighed(vectors, few), vectors, few, "first name", constants)
    return weighed(with_feedback(first, vectors, few), vectors, few, "name", constants)


def unweighed(vectors: Array, names: NameEvidence) -> ZeroShot:
    """The classes: a few rounds of EM, with the names as each image's prior."""
    (count, dimensions), labels = vectors.shape, len(names.competes)
    classes, centred = Classes.none(dimensions, labels), vectors - (centre := vectors.mean(axis=0))
    if names.competes.any() and centred.any():
        prior, total = _class_prior(names), centred.T @ centred
        for _ in range(_ROUNDS):
            shares = softmax(prior + classes.logits(vectors))
            means = centred.T @ shares / (shares.sum(axis=0) + 1)
            within = (total - (means * shares.sum(axis=0)) @ means.T) / count
            classes = Classes.around(centre, means, shrunk_factor(within), _CLASS_WEIGHT)
    feedback, weights = np.zeros((dimensions, labels), np.float32), np.zeros((len(INPUTS), labels), np.float32)
    return ZeroShot(classes, feedback, weights[0], weights[0] + _FAINT_MENTION, weights, weights[0])


def with_feedback(zero_shot: ZeroShot, vectors: Array, names: NameEvidence) -> ZeroShot:
    """Images like those that fit a name best probably show it too, even where it is small."""
    centre = vectors.mean(axis=0)
    typical = typical_images(vectors - centre, zero_shot.log_odds(vectors, names)) * names.is_visual
    feedback = typical / np.float32(_LEAST_VARIETY * _variety(vectors))
    return replace(zero_shot, feedback=feedback, feedback_offset=-centre @ feedback)


def typical_images(centred: Array, log_odds: Array) -> Array:
    """(d, K): the mean of the images that probably have each label."""
    votes = (sigmoid(log_odds) ** 2).astype(np.float32)
    return np.asarray(centred.T @ votes / (votes.sum(axis=0) + 1))


def label_inputs(vectors: Array, names: NameEvidence) -> dict[str, Array]:
    """What is the same for all images of a label. Among very alike pictures, near misses fit a name as well."""
    one, shares = np.ones(len(names.breadth)), softmax(_class_prior(names)).mean(axis=0)[:-1]
    # How much more of the collection a name wins than the others do, as "photograph" among kinds of picture.
    majority = (shares - shares.sum() / max(names.competes.sum(), 1)) * names.competes
    return {"one": one, "breadth": names.breadth, "variety": one * _variety(vectors), "majority": majority}


def separability(vectors: Array, names: NameEvidence) -> float:
    """Classes suit names that exclude each other, in pictures that differ in little else."""
    wins = sigmoid(names.competition) * names.competes
    names_an_image = (wins.sum() + 1) / (wins.max(axis=1).sum() + 1)
    return float(1 / names_an_image / _variety(vectors))


def weighed(zero_shot: ZeroShot, vectors: Array, names: NameEvidence, step: str, constants: Constants) -> ZeroShot:
    weights, shared = by_label(constants, step, INPUTS, names.is_visual), label_inputs(vectors, names)
    weights[INPUTS.index("sharpening")] *= separability(vectors, names)
    offset = (by_label(constants, step, list(shared), names.is_visual) * list(shared.values())).sum(axis=0)
    # A mention counts by how many times plainer than usual it is: a word on every page tells nothing.
    weighted = replace(zero_shot, weights=weights)
    return replace(weighted, offset=(offset - weighted.said(names.mentions.mean(axis=0))).astype(np.float32))


def _variety(vectors: Array) -> float:
    return max(float(vectors.var(axis=0).sum()), _LEAST_VARIETY)


def _class_prior(names: NameEvidence) -> Array:
    return np.where(np.r_[names.competes, True], names.logits, -np.inf)


def _soft_share(logits: Array) -> Array:
    """Each class's share of the softmax, at half its log odds."""
    shares = softmax(logits)
    return np.asarray(np.sqrt(shares) / (np.sqrt(shares) + np.sqrt(1 - shares)))
