"""A label's name as a prior: log odds from the image's look and the text's mentions, as far as examples trust them."""

from dataclasses import dataclass, replace

import numpy as np

from tagweave.learning.calibration import PREVALENCE_DOUBT, USUAL_PREVALENCE
from tagweave.learning.evidence import NameEvidence
from tagweave.learning.logistic import sigmoid
from tagweave.learning.pooling import pooled_marginals, weight_likelihoods
from tagweave.learning.probabilities import mean_log_odds
from tagweave.learning.webgraph.arrays import Array
from tagweave.learning.webgraph.features import Features, sample

# Log odds of a name with no example. The look's constants were fitted to SigLIP 2 on COCO photos.
_LOOK_SLOPE = 30.0
_LOOK_BIAS = -6.6
_MENTION_SLOPE = 3.5
_MENTION_ALONE_SLOPE = 7.0
_MENTION_ALONE_BIAS = -3.0

_FEEDBACK = 9.0
_MOST_FEEDBACK = 2.5  # In log odds. A crowd of like images must not talk itself into a label.
_VOTE_BIAS, _LEAST_VOTE = -5.6, 0.25
_FEEDBACK_ROWS = 50_000

_NAMED_PREVALENCE_DOUBT = 0.9

_RECOGNISED, _UNRECOGNISED = -2.5, -3.5  # The mean log odds of a label's yeses, by its name's look.
_MOST_RECOGNITION = 5.0
SLIGHT_TRUST = 0.25
_TRUST_LEVELS = np.array([0, 0.25, 0.5, 0.75, 1, 1.3])
_TRUST_BELIEF = np.array([0.3, 0.05, 0.1, 0.15, 0.25, 0.15])


@dataclass(frozen=True)
class Naming:
    """Each array has an entry, or a row, for each label."""

    trust: Array  # In the look: 1 without examples, and 0 if they contradict it or there is none.
    mention_slope: Array
    feedback: Array  # (K, d): towards the images that fit the name best.
    centre: Array  # (d,): the mean image.
    mean_look: Array
    mean_mention: Array
    bias: Array

    @property
    def usable(self) -> Array:
        return np.asarray((self.trust > 0) | (self.mention_slope > 0))

    def parts(self, pixels: Array, names: NameEvidence) -> tuple[Array, Array]:
        """(n, K) each: what the look and what the mentions add to a label's `bias`."""
        look = np.zeros(names.looks.shape, np.float32)
        if self.feedback.any() and self.trust.any():
            Features(pixels).times(self.feedback.T, out=look)
            look -= self.feedback @ self.centre
            np.tanh(look, out=look)
            look *= _MOST_FEEDBACK
        look += (names.looks - self.mean_look) * np.float32(_LOOK_SLOPE)
        look *= self.trust
        return look, (names.mentions - self.mean_mention) * self.mention_slope

    def log_odds(self, pixels: Array, names: NameEvidence) -> Array:
        look, mention = self.parts(pixels, names)
        look += mention
        look += self.bias
        return look


def read_names(pixels: Array, names: NameEvidence) -> Naming:
    """The prior before any example. No label's depends on another's."""
    seen, said = names.looks.any(axis=0), names.mentions.any(axis=0)
    rows = sample(len(pixels), _FEEDBACK_ROWS if seen.any() else 1)
    vectors, looks = np.asarray(pixels[rows], np.float32), names.looks[rows]
    centre = vectors.mean(axis=0)
    centred = vectors - centre
    # Images like those that fit the name best probably show it too, even where it is small: they share its setting.
    fit = np.maximum(sigmoid(_LOOK_SLOPE * looks + _VOTE_BIAS) - _LEAST_VOTE, 0) / (1 - _LEAST_VOTE)
    votes = (fit**2).astype(np.float32)
    spread = max(float(np.einsum("ij,ij->", centred, centred)) / len(rows), 0.25)
    feedback = _FEEDBACK / _MOST_FEEDBACK / spread * (votes.T @ centred) / (votes.sum(axis=0)[:, None] + 1)
    mean_look, mean_mention = looks.mean(axis=0, dtype=float), names.mentions.mean(axis=0, dtype=float)
    mention_slope = said * np.where(seen, _MENTION_SLOPE, _MENTION_ALONE_SLOPE)
    # Beside a look, a word counts by how much more than usual it is said: one on every page tells nothing.
    bias = np.where(seen, _LOOK_BIAS + _LOOK_SLOPE * mean_look, _MENTION_ALONE_BIAS + mention_slope * mean_mention)
    arrays = seen, mention_slope, feedback, centre, mean_look, mean_mention, bias
    return Naming(*(np.asarray(array, np.float32) for array in arrays))


def weigh_names(naming: Naming, look: Array, mention: Array, y: Array) -> Naming:
    """Scale each name's look and mentions by how well they rank the examples, and drop those that do not.

    `look` and `mention` are the `parts` of the rows of `y`.
    """
    candidates = np.stack(np.meshgrid(_TRUST_LEVELS, _TRUST_LEVELS, indexing="ij"), axis=-1)
    tested = np.flatnonzero(naming.usable & (y == 1).any(axis=0))
    trust = np.ones((2, y.shape[1]), np.float32)
    if len(tested):
        scores = np.stack([look[:, tested], mention[:, tested]], axis=-1)
        joint = weight_likelihoods(scores, y[:, tested], candidates)
        # The examples of a name that means something to the encoder fit it well, not just a little better than others.
        fit = np.mean(look[:, tested] + naming.bias[tested], axis=0, where=y[:, tested] == 1)
        joint[:, 1:] += np.clip(1.5 * (fit - _RECOGNISED), -_MOST_RECOGNITION, _MOST_RECOGNITION)[:, None, None]
        for part, posterior in enumerate(pooled_marginals(joint, _TRUST_BELIEF, _TRUST_BELIEF)):
            trust[part, tested] = np.where(posterior[:, 0] > 0.5, 0, posterior @ _TRUST_LEVELS)
        trust[0, tested] = np.where(fit < _UNRECOGNISED, np.minimum(trust[0, tested], SLIGHT_TRUST), trust[0, tested])
    return replace(naming, trust=naming.trust * trust[0], mention_slope=naming.mention_slope * trust[1])


def suggested_prevalence(naming: Naming, log_odds: Array) -> Array:
    """(K, 2): how common each label is by its name, in log odds, and the standard deviation of that."""
    trust = np.minimum(naming.trust, 1)[:, None]
    named = mean_log_odds(sigmoid(log_odds[sample(len(log_odds), _FEEDBACK_ROWS)]))
    by_name = np.column_stack([named, np.full(len(named), _NAMED_PREVALENCE_DOUBT)])
    return np.asarray(trust * by_name + (1 - trust) * [USUAL_PREVALENCE, PREVALENCE_DOUBT])
