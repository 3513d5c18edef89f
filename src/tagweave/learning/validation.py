"""What is learnt from held-out scores: how much the correction counts, and each label's calibration."""

from dataclasses import replace

import numpy as np

from tagweave.learning.answers import Answers
from tagweave.learning.calibration import Examples, calibrate
from tagweave.learning.cutoffs import MANY_POSITIVES, choose_threshold
from tagweave.learning.pooling import pooled_marginals, weight_likelihoods
from tagweave.learning.probabilities import Calibration
from tagweave.learning.scorer import Correction, Scorer
from tagweave.learning.stored import narrowed
from tagweave.learning.twostage.stacking import fit_second_stage
from tagweave.learning.webgraph.arrays import Array
from tagweave.learning.webgraph.features import sample
from tagweave.learning.webgraph.model import GraphFit, GraphModel

_POPULATION, _MOST_CELLS = 100_000, 1 << 23
_FEW_EXAMPLES, _LARGE_SAMPLE = 40, 200
_MOST_GROWTH = 1.25
_SAME_SHAPE = 0.15  # The largest gap between two distribution functions.
_RIVALS_OVERLAP = 0.5
_LEAST_OVERLAP = 0.2  # People pick clear examples, so mixed images are commoner than their examples suggest.

_MIXES = np.array([0, 0.04, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.97])  # The name's share of the two weights.
# A name that the solver corrected keeps its weight. Beside a model that learnt without it, much of it is said twice.
_MIX_BELIEFS = {
    "offset": np.array([1, 1, 1, 3, 15, 50, 20, 6, 3]),
    "offset, few examples": np.array([1, 1, 1, 2, 5, 15, 35, 35, 5]),
    "apart": np.array([5, 5, 10, 20, 25, 18, 10, 5, 2]),
    "links": np.array([25, 35, 25, 8, 3, 2, 1, 0.5, 0.5]),
}
_WIDTH, _NO_WIDTH = 0.4, 1e4  # In mean deviations of a label's correction, with the graph and without.
_STRENGTHS, _STRENGTH_BELIEF = np.array([0.5, 1, 2, 4, 8, 16]), np.array([5, 20, 40, 20, 10, 5])


def validate(scorer: Scorer, solved: GraphFit, answers: Answers, named: Array) -> tuple[Scorer, Array]:
    """The scorer with all that comes after the solver, and the final held-out scores of `answers.rows`."""
    solved = _levelled(solved, answers, scorer.taught, scorer.offset_scale)
    name_weight = scorer.name_weight.copy()
    name_weight[scorer.taught], correction = _weigh(scorer, solved, answers, named)
    learnt = narrowed(solved, GraphModel)
    scorer = replace(scorer, learnt=learnt, name_weight=name_weight, correction=correction)
    stage, held_out = fit_second_stage(
        scorer.first_stage(named[answers.rows], solved.row_scores), answers.y, solved.row_folds
    )
    return replace(scorer, stage=stage), held_out


def _levelled(solved: GraphFit, answers: Answers, taught: Array, offset: Array) -> GraphFit:
    """Lay held-out scores over the final ones, where a large sample has the same distribution but for that.

    A fold has fewer examples, so its scores are smaller. And a graph barely pins down their level.
    """
    held_out, population = solved.row_scores.copy(), solved.scores[sample(answers.images, 20_000)]
    fair = ~np.isnan(answers.y) & ~answers.queued & (answers.rows < answers.images)[:, None]
    for column, label in enumerate(taught):
        own = held_out[fair[:, label], column]
        if len(own) < _LARGE_SAMPLE or not np.isfinite(own).all():
            continue
        everyone, middle = np.sort(population[:, column]), np.median(own)
        level = np.median(everyone) if solved.gamma[column] else middle
        growth = np.abs(everyone - np.median(everyone)).mean() / (np.abs(own - middle).mean() + 1e-12)
        moved = level + (held_out[:, column] - middle) * (1 if offset[column] else np.clip(growth, 1, _MOST_GROWTH))
        ranks = np.searchsorted(everyone, np.sort(moved[fair[:, label]])) / len(everyone)
        if np.abs(ranks - np.linspace(0, 1, len(own))).max() < _SAME_SHAPE:
            held_out[:, column] = moved
    return replace(solved, row_scores=held_out)


def _weigh(scorer: Scorer, solved: GraphFit, answers: Answers, named: Array) -> tuple[Array, Correction]:
    """The weights (T,) of each name and of its correction. The one that does not help counts next to nothing."""
    taught, offset = scorer.taught, scorer.offset_scale
    some = sample(answers.images, 20_000)
    raw = solved.scores[some] - offset * named[some][:, taught]
    centre = np.median(raw, axis=0)
    deviation = np.abs(raw - centre).mean(axis=0) + np.float32(1e-9)
    width = deviation * np.where(solved.gamma, _WIDTH, _NO_WIDTH).astype(np.float32)
    unit = Correction(centre, width, 1 / np.where(offset > 0, offset, deviation))
    rows, y = answers.with_stand_ins(taught)
    names = named[rows][:, taught]
    corrections = unit.of(np.r_[solved.row_scores, solved.scores[rows[len(answers.rows) :]]] - offset * names)
    candidates = np.column_stack([_MIXES, 1 - _MIXES])[:, None] * _STRENGTHS[:, None]
    joint = weight_likelihoods(np.stack([names, corrections], axis=-1), y, candidates)
    kinds = np.where(offset > 0, "offset", np.where(solved.gamma, "links", "apart"))
    few = (~np.isnan(answers.y[:, taught])).sum(axis=0) < _FEW_EXAMPLES
    kinds = np.where((offset > 0) & few, "offset, few examples", kinds)
    mix, strength = np.empty((2, len(taught)), np.float32)
    for kind in np.unique(kinds):
        mixes, strengths = pooled_marginals(joint[kinds == kind], _MIX_BELIEFS[kind], _STRENGTH_BELIEF)
        mix[kinds == kind], strength[kinds == kind] = mixes @ _MIXES, np.exp(strengths @ np.log(_STRENGTHS))
    return strength * mix, replace(unit, weight=strength * (1 - mix) * unit.weight)


def fit_calibration(
    scorer: Scorer, answers: Answers, scores: Array, held_out: Array, prevalence: Array, precision: float | None
) -> Calibration:
    """From the final `scores` of all images, and `held_out` (L, K). `prevalence` is (K, 2), as in `Examples`."""
    usable, taught = scorer.naming.usable | answers.has_positives, scorer.taught
    some = sample(answers.images, min(_POPULATION, _MOST_CELLS // len(usable)))
    _, among, labelled = np.intersect1d(some, answers.rows, assume_unique=True, return_indices=True)
    population = scores[some]  # An example's own score flatters it, so the held-out one stands in.
    population[among] = np.where(np.isfinite(held_out[labelled]), held_out[labelled], population[among])

    def examples(label: int) -> Examples:
        known = ~np.isnan(answers.y[:, label]) & np.isfinite(held_out[:, label])
        return Examples(
            held_out[known, label].astype(float), answers.y[known, label] == 1, answers.queued[known, label],
            population[:, label].astype(float), *prevalence[label],
        )  # fmt: skip

    slope, offset = usable.astype(float), np.zeros(len(usable))
    if len(taught):
        slope[taught], offset[taught] = calibrate([examples(label) for label in taught])
    # Many examples calibrate a label by themselves, and a name that the solver corrected knows its own odds.
    positives = (answers.y == 1).sum(axis=0)
    scarce = positives[taught] < MANY_POSITIVES
    unsure = taught[scarce & (scorer.offset_scale == 0) & ~scorer.stage.helped[taught]]
    overlap = _overlap(answers.y[:, unsure])
    calibration = Calibration(slope, offset, unsure if overlap < _RIVALS_OVERLAP else unsure[:0], overlap, np.empty(0))
    chances = calibration.probabilities(population).T
    thresholds = [choose_threshold(*label, precision) for label in zip(chances, positives, strict=True)]
    return replace(calibration, thresholds=np.where(usable, thresholds, 1))


def _overlap(y: Array) -> float:
    """How often two labels are on one example, against how often they would be if they were independent."""
    yes, known = (y == 1).astype(float), (~np.isnan(y)).astype(float)
    yes_among_known = yes.T @ known
    together, by_chance = yes.T @ yes, yes_among_known * yes_among_known.T / np.maximum(known.T @ known, 1)
    return max(float((np.triu(together, 1).sum() + 1) / (np.triu(by_chance, 1).sum() + 1)), _LEAST_OVERLAP)
