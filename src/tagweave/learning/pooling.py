"""Choose each label's weights from a few examples, by borrowing evidence from the other labels."""

import numpy as np

from tagweave.learning.logistic import log_loss, sigmoid, softened
from tagweave.learning.webgraph.arrays import Array
from tagweave.learning.webgraph.features import sample

_MOST_OF_A_KIND = 600  # Dropping examples by their verdict moves only the intercept.
_BELIEF_IN_LABELS = 2.0  # The belief counts as much as this many labels.


def pooled_posterior(log_likelihoods: Array, belief: Array) -> Array:
    """(K, C): each label's posterior over C candidates. How common each candidate is, is learnt from all labels."""
    likelihoods = np.exp(log_likelihoods - log_likelihoods.max(axis=1, keepdims=True))
    common = belief = belief / belief.sum()
    for _ in range(30):
        posterior = likelihoods * common
        posterior /= posterior.sum(axis=1, keepdims=True)
        common = (posterior.sum(axis=0) + _BELIEF_IN_LABELS * belief) / (len(posterior) + _BELIEF_IN_LABELS)
    return np.asarray(posterior)


def pooled_marginals(joint: Array, first_belief: Array, second_belief: Array) -> tuple[Array, Array]:
    """The `pooled_posterior` of each of two choices, from their joint log likelihoods (K, A, B)."""
    first = pooled_posterior(np.logaddexp.reduce(joint + np.log(second_belief), axis=2), first_belief)
    return first, pooled_posterior(np.logaddexp.reduce(joint + np.log(first + 1e-30)[..., None], axis=1), second_belief)


def weight_likelihoods(scores: Array, y: Array, candidates: Array) -> Array:
    """(K, ...): how well `scores` (rows, K, F), weighted by each of `candidates` (..., F), explain `y` (rows, K).

    Each label's intercept is free, so it does not matter how many yeses and noes were picked. The targets are soft,
    or the largest weights would win whenever a few examples happen to be separable.
    """
    weights = candidates.reshape(-1, candidates.shape[-1]).T
    result = np.zeros((y.shape[1], weights.shape[1]))
    for label in range(y.shape[1]):
        scored = np.isfinite(scores[:, label]).all(axis=1)
        kinds = [np.flatnonzero(scored & (y[:, label] == kind)) for kind in (1, 0)]
        if all(map(len, kinds)):
            rows = np.concatenate([kind[sample(len(kind), _MOST_OF_A_KIND)] for kind in kinds])
            result[label] = _profile(scores[rows, label] @ weights, softened(y[rows, label])[:, None])
    return result.reshape(-1, *candidates.shape[:-1])


def _profile(logits: Array, truth: Array) -> Array:
    """Each column's log likelihood at its best intercept."""
    share = float(truth.mean())
    logits = logits - np.quantile(logits, 1 - share, axis=0)
    for _ in range(8):
        chance = sigmoid(logits)
        logits -= np.clip((chance - truth).sum(axis=0) / ((chance * (1 - chance)).sum(axis=0) + 1e-9), -2, 2)
    return np.asarray(-log_loss(logits, truth).sum(axis=0))
