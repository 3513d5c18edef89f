"""The default second stage: correct each label's score with the scores of the labels that it depends on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tagweave.arrays import Array, Floats
from tagweave.estimators.logistic import fit_logistic, log_loss, sigmoid, softened
from tagweave.estimators.twostage.dependence import mutual_information

_MOST_PARTNERS = 16
_LEAST_EXAMPLES = 8  # Of each kind. With fewer, validation cannot tell help from luck.
_MOST_ROWS = 20_000  # Of each kind: plenty for a few weights.
_OWN_PENALTY = 1e-2
_PARTNER_PENALTY = 32.0  # A prior of about 0.2 logits for each standard deviation of a partner's score.
_STANDARD_ERRORS_OF_GAIN = 0.5
_FOLDS = 5


@dataclass(frozen=True)
class SecondStage:
    """`scores @ mixing + shift`. The diagonal of `mixing` is 1, so a corrected score keeps its units and its mean.

    `mixing[j, k]` is the weight of label j in label k. A label that nothing helps passes through unchanged.
    """

    mixing: Floats
    shift: Floats

    def apply(self, scores: Floats) -> Floats:
        return np.asarray(scores @ self.mixing + self.shift)


def fit_second_stage(scores: Floats, y: Array, dependent: NDArray[np.bool_]) -> tuple[SecondStage, Floats]:
    """Learn from held-out first-stage `scores` (n, K), `y` (n, K) of 1, 0 or NaN, and the `dependent` labels (K, K).

    Also returns the corrected scores with each row's fold hidden from this stage too, ready for calibration.
    """
    y, labels = y.astype(np.float64), y.shape[1]
    stage, held_out = SecondStage(np.eye(labels), np.zeros(labels)), scores.copy()
    usable = np.minimum((y == 1).sum(axis=0), (y == 0).sum(axis=0)) >= _LEAST_EXAMPLES
    random = np.random.default_rng(0)
    folds = random.permutation(len(y)) % _FOLDS
    strength = np.where(dependent, mutual_information(y), 0)
    for label in np.flatnonzero(usable & strength.any(axis=1)):
        rows = np.flatnonzero(~np.isnan(y[:, label]))
        ranked = np.argsort(-strength[label], kind="stable")[:_MOST_PARTNERS]
        columns = np.r_[label, ranked[strength[label, ranked] > 0]]
        inputs = scores[np.ix_(rows, columns)]
        mean = inputs.mean(axis=0)
        if (found := _validated_mix(inputs - mean, y[rows, label], folds[rows], random)) is not None:
            weights, corrected = found
            stage.mixing[columns, label], stage.shift[label] = weights, -weights[1:] @ mean[1:]
            held_out[rows, label] = corrected + mean[0]
    return stage, held_out


def _validated_mix(
    inputs: Floats, truth: Floats, folds: Array, random: np.random.Generator
) -> tuple[Floats, Floats] | None:
    """Weights of the centred `inputs` (the first is 1) and held-out scores, or None if the first alone is as good."""
    spread = np.maximum(inputs.std(axis=0), 1e-12)
    design = np.column_stack([np.ones(len(inputs)), inputs / spread])
    sample = np.concatenate([random.permutation(np.flatnonzero(truth == kind))[:_MOST_ROWS] for kind in (0, 1)])
    target = softened(truth[sample])
    penalty = np.array([0, _OWN_PENALTY, *[_PARTNER_PENALTY] * (inputs.shape[1] - 1)])

    def cross_validate(width: int, start: Floats) -> tuple[Floats, Floats, Floats]:
        part = design[sample, :width]
        whole = fit_logistic(part, target, penalty[:width], start=start)
        by_fold = _without_each_fold(part, target, penalty[:width], whole, folds[sample])
        return whole, by_fold, log_loss(np.einsum("ij,ij->i", part, by_fold[folds[sample]]), target)

    alone, _, loss_alone = cross_validate(2, np.array([np.log(target.mean() / (1 - target.mean())), 1.0]))
    whole, by_fold, loss = cross_validate(len(penalty), np.pad(alone, (0, len(penalty) - 2)))
    gain = loss_alone - loss
    if gain.mean() <= _STANDARD_ERRORS_OF_GAIN * gain.std() / np.sqrt(len(gain)) or by_fold[:, 1].min() <= 0:
        return None
    weights = np.vstack([by_fold, whole])[:, 1:] / spread
    weights /= weights[:, :1]
    return weights[-1], np.einsum("ij,ij->i", inputs, weights[folds])


def _without_each_fold(design: Floats, target: Floats, penalty: Floats, whole: Floats, folds: Array) -> Floats:
    """(folds, p): the fit with each fold left out, by one Newton step from the fit to all rows."""
    chance = sigmoid(design @ whole)
    curved = design * (chance * (1 - chance))[:, None]
    hessian = curved.T @ design + np.diag(penalty + 1e-9)
    members = (folds == fold for fold in range(_FOLDS))
    steps = [np.linalg.solve(hessian - curved[m].T @ design[m], (chance - target)[m] @ design[m]) for m in members]
    return np.asarray(whole + np.array(steps))
