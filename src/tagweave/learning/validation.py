"""What is learnt from held-out scores: how much the correction counts, and each label's calibration."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tagweave.learning.calibration import Examples, calibrate, probability
from tagweave.learning.cutoffs import choose_threshold
from tagweave.learning.pooling import pooled_posterior, weight_likelihoods
from tagweave.learning.scorer import MARGIN_PER_LOG_ODDS, Calibration, Scorer
from tagweave.learning.stored import narrowed
from tagweave.learning.twostage.stacking import fit_second_stage
from tagweave.learning.webgraph.arrays import Array
from tagweave.learning.webgraph.features import sample
from tagweave.learning.webgraph.model import GraphFit, GraphModel

_POPULATION = 200_000
_STAND_INS = 500
_ENOUGH_IMAGES = 5  # Of one verdict. Then pages, whose scores are on a scale of their own, are not needed.

_NAME_WEIGHTS, _NAME_BELIEF = np.array([0, 0.5, 0.75, 1, 1.4]), np.array([0.05, 0.15, 0.25, 0.4, 0.15])
_CORRECTION_WEIGHTS = np.array([0.05, 0.3, 0.55, 1, 1.7, 3, 5])
_CORRECTION_BELIEF = np.array([0.04, 0.1, 0.22, 0.34, 0.2, 0.07, 0.03])
_LOG_ODDS_PER_DEVIATION = 1.5  # What a correction is expected to be worth where there is no name.


@dataclass(frozen=True)
class Answers:
    """The verdicts on some nodes."""

    rows: Array  # (L,) sorted nodes.
    y: Array  # (L, K)
    queued: Array  # (L, K) bool
    images: int

    @classmethod
    def at(cls, rows: Array, y: Array, page_y: Array | None, queued: Array | None) -> "Answers":
        images = rows[rows < len(y)]
        pages = y[:0] if page_y is None else page_y[rows[len(images) :] - len(y)]
        own, from_queue = y[images], np.zeros((len(rows), y.shape[1]), bool)
        for kind in 0, 1:
            pages = np.where((pages == kind) & ((own == kind).sum(axis=0) >= _ENOUGH_IMAGES), np.nan, pages)
        if queued is not None:
            from_queue[: len(images)] = queued[images]
        return cls(rows, np.r_[own, pages].astype(np.float32), from_queue, len(y))

    @cached_property
    def has_positives(self) -> Array:
        return np.asarray((self.y == 1).any(axis=0))

    def with_stand_ins(self, values: Array, held_out: Array, labels: Array) -> tuple[Array, Array]:
        """`held_out` and the verdicts on `labels`, with random images as the noes of a label that has none.

        `values` has a row for each node and `held_out` for each of `rows`; both have a column for each of `labels`.
        """
        y = self.y[:, labels]
        lacking = ~(y == 0).any(axis=0)
        extra = np.setdiff1d(sample(self.images, _STAND_INS * lacking.any()), self.rows[(y == 1).any(axis=1)])
        noes = np.broadcast_to(np.where(lacking, 0, np.nan), (len(extra), len(labels)))
        return np.r_[held_out, values[extra]], np.r_[y, noes]


def validate(scorer: Scorer, solved: GraphFit, answers: Answers, named: Array) -> tuple[Scorer, Array]:
    """The scorer with all that comes after the solver, and the final held-out scores of `answers.rows`."""
    taught, name_weight = scorer.taught, scorer.name_weight.copy()
    name_weight[taught], correction_weight = _weigh_correction(
        answers, taught, scorer.naming.trust[taught], solved.gamma > 0, named[:, taught], solved.scores,
        solved.row_scores,
    )  # fmt: skip
    learnt = narrowed(solved, GraphModel)
    scorer = replace(scorer, learnt=learnt, name_weight=name_weight, correction_weight=correction_weight)
    stage, held_out = fit_second_stage(
        scorer.first_stage(named[answers.rows], solved.row_scores), answers.y, solved.row_folds
    )
    return replace(scorer, stage=stage), held_out


def _weigh_correction(
    answers: Answers, taught: Array, trust: Array, linked: Array, named: Array, margins: Array, held_out: Array
) -> tuple[Array, Array]:
    """The weights (T,) of each name and of its correction. A correction that does not help counts next to nothing.

    `named` and `margins` are (N, T), `held_out` is (L, T), and `linked` says which labels use the graph.
    """
    some = sample(answers.images, 20_000)
    deviation = (margins[some] - MARGIN_PER_LOG_ODDS * named[some]).std(axis=0) + 1e-9
    unit = np.maximum(1 / MARGIN_PER_LOG_ODDS * (trust > 0), _LOG_ODDS_PER_DEVIATION * (1 - trust) / deviation)
    names, y = answers.with_stand_ins(named, named[answers.rows], taught)
    corrections = (answers.with_stand_ins(margins, held_out, taught)[0] - MARGIN_PER_LOG_ODDS * names) * unit
    candidates = np.stack(np.meshgrid(_NAME_WEIGHTS, _CORRECTION_WEIGHTS, indexing="ij"), axis=-1).reshape(-1, 2)
    likelihoods = weight_likelihoods(np.stack([names, corrections], axis=-1), y, candidates)
    weights, kinds = np.empty((len(taught), 2)), 2 * linked + (trust > 0.5)
    for kind in np.unique(kinds):
        belief = np.outer(_NAME_BELIEF, _CORRECTION_BELIEF).ravel()
        weights[kinds == kind] = pooled_posterior(likelihoods[kinds == kind], belief) @ candidates
    return weights[:, 0].astype(np.float32), (weights[:, 1] * unit).astype(np.float32)


def fit_calibration(
    scorer: Scorer, answers: Answers, scores: Array, held_out: Array, prevalence: Array, precision: float | None
) -> Calibration:
    """From the final `scores` of all images, and `held_out` (L, K). `prevalence` is (K, 2), as in `Examples`."""
    usable = scorer.naming.usable | answers.has_positives
    slope, offset, thresholds = usable.astype(float), np.zeros(len(usable)), np.ones(len(usable))
    some = sample(answers.images, _POPULATION)
    _, among, labelled = np.intersect1d(some, answers.rows, assume_unique=True, return_indices=True)

    def population(label: int) -> Array:
        """An example's own score flatters it, so the held-out one stands in."""
        values: Array = scores[some, label].astype(float)
        values[among] = np.where(np.isfinite(held_out[labelled, label]), held_out[labelled, label], values[among])
        return values

    def examples(label: int) -> Examples:
        known = ~np.isnan(answers.y[:, label]) & np.isfinite(held_out[:, label])
        return Examples(
            held_out[known, label].astype(float), answers.y[known, label] == 1, answers.queued[known, label],
            population(label), *prevalence[label],
        )  # fmt: skip

    if len(scorer.taught):
        slope[scorer.taught], offset[scorer.taught], _ = calibrate([examples(label) for label in scorer.taught])
    for label in np.flatnonzero(usable).tolist():
        chances = probability(slope[label] * population(label) + offset[label])
        thresholds[label] = choose_threshold(chances, answers.has_positives[label], precision)
    return Calibration(slope, offset, thresholds)
