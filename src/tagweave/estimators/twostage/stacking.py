"""The second stage on its own: correct each label's score with the scores of the labels that it depends on."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tagweave.arrays import Floats
from tagweave.estimators.logistic import fit_logistic, log_loss, sigmoid, softened
from tagweave.estimators.twostage.dependence import dependent_labels, mutual_information

_MOST_PARTNERS = 16
_LEAST_EXAMPLES = 8  # Of each kind. With fewer, validation cannot tell help from luck.
_MOST_ROWS = 20_000  # Of each kind: plenty for a few weights.
_OWN_PENALTY = 1e-2
_PARTNER_PENALTY = 32.0  # A prior of about 0.2 logits for each standard deviation of a partner's score.
_STANDARD_ERRORS_OF_GAIN = 0.5
_DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class SecondStage:
    """`scores @ mixing + shift`. The diagonal of `mixing` is 1, so a corrected score keeps its units and its mean.

    `mixing[j, k]` is the weight of label j in label k. A label that nothing helps passes through unchanged.
    """

    mixing: Floats
    shift: Floats

    @classmethod
    def identity(cls, label_count: int) -> Self:
        return cls(np.eye(label_count), np.zeros(label_count))

    @property
    def helped(self) -> NDArray[np.bool_]:
        """(K,): the labels whose scores it changes."""
        result: NDArray[np.bool_] = np.count_nonzero(self.mixing, axis=0) > 1
        return result

    def apply(self, scores: NDArray[np.floating[Any]]) -> NDArray[np.floating[Any]]:
        """Corrected scores (n, K), as a new array of the same type."""
        helped, corrected = self.helped, scores.copy()
        corrected[:, helped] = scores @ self.mixing[:, helped].astype(scores.dtype) + self.shift[helped]
        return corrected


def fit_second_stage(
    scores: ArrayLike, y: ArrayLike, folds: ArrayLike | None = None, dependent: NDArray[np.bool_] | None = None
) -> tuple[SecondStage, Floats]:
    """Learn the second stage from out-of-fold first-stage `scores` (n, K) and `y` (n, K) of 1, 0 or NaN.

    `folds` (n,) names each row's fold; rows that belong together must share one. Scores may be NaN where there is
    none. `dependent` (K, K) replaces the significance test. Also returns the corrected scores with each row's fold
    hidden from this stage too, ready for calibration.
    """
    scores, y = np.asarray(scores, dtype=np.float64), np.asarray(y, dtype=np.float64)
    stage, held_out = SecondStage.identity(y.shape[1]), scores.copy()
    scored = np.isfinite(scores)
    usable = np.minimum(((y == 1) & scored).sum(axis=0), ((y == 0) & scored).sum(axis=0)) >= _LEAST_EXAMPLES
    if y.shape[1] < 2 or not usable.any():
        return stage, held_out
    random = np.random.default_rng(0)
    fold_of = random.permutation(len(y)) % _DEFAULT_FOLDS if folds is None else np.asarray(folds)
    labelled = y[~np.isnan(y).all(axis=1)]
    strength = np.where(dependent_labels(labelled) if dependent is None else dependent, mutual_information(labelled), 0)
    for label in np.flatnonzero(usable & strength.any(axis=1)):
        rows = np.flatnonzero(~np.isnan(y[:, label]) & scored[:, label])
        ranked = np.argsort(-strength[label], kind="stable")[:_MOST_PARTNERS]
        columns = np.array([label, *(j for j in ranked if strength[label, j] > 0 and scored[rows, j].any())])
        inputs = scores[np.ix_(rows, columns)]
        mean = np.mean(inputs, axis=0, where=np.isfinite(inputs))
        inputs = np.where(np.isfinite(inputs), inputs - mean, 0)
        if (found := _validated_mix(inputs, y[rows, label], fold_of[rows], random)) is not None:
            stage.mixing[columns, label], stage.shift[label] = found[0], -found[0][1:] @ mean[1:]
            held_out[rows, label] = found[1] + mean[0]
    return stage, held_out


def _validated_mix(
    inputs: Floats, truth: Floats, folds: NDArray[Any], random: np.random.Generator
) -> tuple[Floats, Floats] | None:
    """Weights of the centred `inputs` (the first is 1) and held-out scores, or None if the first alone is as good."""
    spread = np.maximum(inputs.std(axis=0), 1e-12)
    design = np.column_stack([np.ones(len(inputs)), inputs / spread])
    sample = np.concatenate([random.permutation(np.flatnonzero(truth == kind))[:_MOST_ROWS] for kind in (0, 1)])
    target = softened(truth[sample])
    penalty = np.array([0, _OWN_PENALTY, *[_PARTNER_PENALTY] * (inputs.shape[1] - 1)])
    fold_index = np.unique(folds, return_inverse=True)[1]
    if fold_index.max() == 0:
        return None

    def cross_validate(width: int, start: Floats) -> tuple[Floats, Floats, Floats]:
        part = design[sample, :width]
        whole = fit_logistic(part, target, penalty[:width], start=start)
        by_fold = _without_each_fold(part, target, penalty[:width], whole, fold_index[sample], fold_index.max() + 1)
        return whole, by_fold, log_loss(np.einsum("ij,ij->i", part, by_fold[fold_index[sample]]), target)

    alone, _, loss_alone = cross_validate(2, np.array([np.log(target.mean() / (1 - target.mean())), 1.0]))
    whole, by_fold, loss = cross_validate(len(penalty), np.pad(alone, (0, len(penalty) - 2)))
    gain = loss_alone - loss
    if gain.mean() <= _STANDARD_ERRORS_OF_GAIN * gain.std() / np.sqrt(len(gain)) or by_fold[:, 1].min() <= 0:
        return None
    weights = np.vstack([by_fold, whole])[:, 1:] / spread
    weights /= weights[:, :1]
    return weights[-1], np.einsum("ij,ij->i", inputs, weights[fold_index])


def _without_each_fold(
    design: Floats, target: Floats, penalty: Floats, whole: Floats, folds: NDArray[np.intp], count: int
) -> Floats:
    """(folds, p): the fit with each fold left out, by one Newton step from the fit to all rows."""
    chance = sigmoid(design @ whole)
    curved = design * (chance * (1 - chance))[:, None]
    hessian = curved.T @ design + np.diag(penalty + 1e-9)
    members = (folds == fold for fold in range(count))
    steps = [np.linalg.solve(hessian - curved[m].T @ design[m], (chance - target)[m] @ design[m]) for m in members]
    return np.asarray(whole + np.array(steps))
