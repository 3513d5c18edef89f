"""A label's name as a prior: log odds from the image's look and the text's mentions, as far as examples trust them."""

from dataclasses import dataclass, replace

import numpy as np

from tagweave.learning.calibration import PREVALENCE_DOUBT, USUAL_PREVALENCE, mean_log_odds
from tagweave.learning.evidence import NameEvidence
from tagweave.learning.logistic import sigmoid
from tagweave.learning.pooling import pooled_posterior, weight_likelihoods
from tagweave.learning.webgraph.arrays import Array
from tagweave.learning.webgraph.features import Features, sample

# Log odds of a name with no example. The look's two constants were fitted to SigLIP 2 on COCO photos.
_LOOK_SLOPE = 30.0
_LOOK_BIAS = -5.6
_MENTION_SLOPE = 3.5
_MENTION_ALONE_SLOPE = 7.0
_MENTION_ALONE_BIAS = -3.0

_FEEDBACK = 8.0
_FEEDBACK_DOUBT = 2.0  # In images: a few doubtful matches teach little.
_FEEDBACK_ROWS = 50_000

_NAMED_PREVALENCE_DOUBT = 0.9

_TRUST_LEVELS = np.array([0, 0.25, 0.5, 0.75, 1, 1.3])
_TRUST_BELIEF = np.array([0.3, 0.05, 0.1, 0.15, 0.25, 0.15])


@dataclass(frozen=True)
class Naming:
    """`looks * look_slope + pixels @ feedback.T + mentions * mention_slope + bias`, with an entry for each label."""

    look_slope: Array
    feedback: Array  # (K, d)
    mention_slope: Array
    bias: Array
    mean_look: Array  # The mean of the first two terms.
    mean_mention: Array

    @property
    def usable(self) -> Array:
        return np.asarray((self.look_slope > 0) | (self.mention_slope > 0))

    @property
    def trust(self) -> Array:
        """How much of its usual weight each look has: 1 without examples, and 0 if they contradict it."""
        return np.asarray(self.look_slope / _LOOK_SLOPE)

    def parts(self, pixels: Array, names: NameEvidence) -> tuple[Array, Array]:
        """(n, K) each: what the look and what the mentions add to a label's mean log odds."""
        look = np.zeros(names.looks.shape, np.float32)
        if self.feedback.any():
            Features(pixels).times(self.feedback.T, out=look)
        look += names.looks * self.look_slope - self.mean_look
        return look, names.mentions * self.mention_slope - self.mean_mention

    def log_odds(self, pixels: Array, names: NameEvidence) -> Array:
        look, mention = self.parts(pixels, names)
        look += mention
        look += self.bias
        return look


def read_names(pixels: Array, names: NameEvidence) -> Naming:
    """The prior before any example. No label's depends on another's."""
    seen, said = names.looks.any(axis=0), names.mentions.any(axis=0)
    rows = sample(len(pixels), _FEEDBACK_ROWS)
    vectors, looks = np.asarray(pixels[rows], np.float32), names.looks[rows]
    centre = vectors.mean(axis=0)
    centred = vectors - centre
    # Images like those that fit the name best probably show it too, even where it is small: they share its setting.
    votes = (sigmoid(_LOOK_SLOPE * looks + _LOOK_BIAS) ** 2 * seen).astype(np.float32)
    spread = max(float(np.einsum("ij,ij->", centred, centred)) / len(rows), 0.25)
    feedback = _FEEDBACK / spread * (votes.T @ centred) / (votes.sum(axis=0)[:, None] + _FEEDBACK_DOUBT)
    mean_look = _LOOK_SLOPE * looks.mean(axis=0, dtype=float)
    mention_slope = said * np.where(seen, _MENTION_SLOPE, _MENTION_ALONE_SLOPE)
    mean_mention = mention_slope * names.mentions.mean(axis=0, dtype=float)
    # Beside a look, a word counts by how much more than usual it is said: one on every page tells nothing.
    bias = np.where(seen, _LOOK_BIAS + mean_look, _MENTION_ALONE_BIAS + mean_mention)
    arrays = _LOOK_SLOPE * seen, feedback, mention_slope, bias, mean_look + feedback @ centre, mean_mention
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
        joint = weight_likelihoods(scores, y[:, tested], candidates.reshape(-1, 2)).reshape(-1, *candidates.shape[:2])
        for part, other_axis in enumerate((2, 1)):
            belief = np.expand_dims(np.log(_TRUST_BELIEF), part)
            posterior = pooled_posterior(np.logaddexp.reduce(joint + belief, axis=other_axis), _TRUST_BELIEF)
            trust[part, tested] = np.where(posterior[:, 0] > 0.5, 0, posterior @ _TRUST_LEVELS)
    return replace(
        naming,
        look_slope=naming.look_slope * trust[0],
        feedback=naming.feedback * trust[0, :, None],
        mean_look=naming.mean_look * trust[0],
        mention_slope=naming.mention_slope * trust[1],
        mean_mention=naming.mean_mention * trust[1],
    )


def suggested_prevalence(naming: Naming, log_odds: Array) -> Array:
    """(K, 2): how common each label is by its name, in log odds, and the standard deviation of that."""
    trust = np.minimum(naming.trust, 1)[:, None]
    named = mean_log_odds(sigmoid(log_odds[sample(len(log_odds), _FEEDBACK_ROWS)]))
    by_name = np.column_stack([named, np.full(len(named), _NAMED_PREVALENCE_DOUBT)])
    return np.asarray(trust * by_name + (1 - trust) * [USUAL_PREVALENCE, PREVALENCE_DOUBT])
