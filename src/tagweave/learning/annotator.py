"""The default model, from arrays to probabilities: names, the web graph, the second stage, then calibration."""

from dataclasses import dataclass

import numpy as np

from tagweave.learning.calibration import probability
from tagweave.learning.design import Design, choose_design
from tagweave.learning.evidence import Evidence, NameEvidence
from tagweave.learning.naming import Naming, read_names, suggested_prevalence, weigh_names
from tagweave.learning.scorer import Calibration, Scorer, finish, linked_names, solver_prior
from tagweave.learning.twostage.stacking import SecondStage
from tagweave.learning.validation import Answers, fit_calibration, validate
from tagweave.learning.webgraph.arrays import Array
from tagweave.learning.webgraph.fitting import fit_web_graph
from tagweave.learning.webgraph.model import GraphFit
from tagweave.learning.webgraph.verdicts import Verdicts

_SAME_SLOPE = 0.25  # A warm start keeps the names' weights until one of them has moved by this share of the largest.


@dataclass(frozen=True)
class Annotation:
    probabilities: Array  # (n, K). An image's own verdict, or its near-duplicate's, is part of the evidence.
    page_probabilities: Array | None  # (pages, K)
    scores: Array  # (N, K): the images', then the pages', before calibration.
    held_out: Array  # (n, K): a labelled image's probability with its fold hidden, and NaN elsewhere.
    scorer: Scorer
    calibration: Calibration
    answers: Answers
    solved: GraphFit | None  # For the labels `scorer.taught`.

    @property
    def thresholds(self) -> Array:
        return self.calibration.thresholds

    @property
    def unlearnt(self) -> Array:
        """The labels with no positive example and no usable name. Their probabilities are 0."""
        return np.flatnonzero(self.calibration.slope == 0)


class Annotator:
    """Fits labels to one set of images, any number of times.

    >>> annotation = Annotator(Evidence(vectors)).fit(y)
    >>> tags = annotation.probabilities >= annotation.thresholds
    """

    def __init__(self, evidence: Evidence, precision: float | None = None) -> None:
        self.evidence, self.precision = evidence, precision
        self._latest: tuple[Design, Array] | None = None

    def fit(
        self, y: Array, page_y: Array | None = None, previous: Annotation | None = None,
        queued: Array | None = None, names: NameEvidence | None = None,
    ) -> Annotation:  # fmt: skip
        """`y` (n, K) and `page_y` (pages, K) hold 1, 0 or NaN. `previous` must have the same labels and names.

        `queued` (n, K) marks the verdicts on images that were picked for their scores, not for their answers.
        """
        evidence, labels = self.evidence, y.shape[1]
        names = names or NameEvidence.none(evidence.images, labels)
        rows = Verdicts.read(y, page_y, evidence.web.nodes - evidence.images, weak_negatives=False).rows
        answers = Answers.at(rows, y, page_y, queued)
        naming = self._weighed_names(names, answers)
        taught = np.flatnonzero(answers.has_positives | (naming.usable & (answers.y == 0).any(axis=0)))
        design = choose_design(evidence)
        if previous is not None and _can_continue(previous.scorer, naming, taught, design):
            naming, start = previous.scorer.naming, previous.solved
        else:
            start = None

        log_odds = naming.log_odds(evidence.pixels, names)
        scorer = Scorer(
            naming, taught, design, None, np.ones(labels, np.float32), np.empty(0), SecondStage.identity(labels)
        )
        solved = None
        if len(taught):
            solved = fit_web_graph(
                self._matrix(design), y[:, taught], evidence.graph, None if page_y is None else page_y[:, taught],
                solver_prior(log_odds, taught), evidence.groups, previous=start,
            )  # fmt: skip
            answers = Answers.at(solved.rows, y, page_y, queued)
        scores = named = linked_names(evidence, log_odds, taught, solved)
        held_out = named[answers.rows]
        if solved is not None:
            scorer, held_out = validate(scorer, solved, answers, named)
            scores = scorer.stage.apply(scorer.first_stage(named, solved.scores))
        del named
        calibration = fit_calibration(
            scorer, answers, scores, held_out, suggested_prevalence(naming, log_odds), self.precision
        )
        result = finish(scores, scorer, calibration, evidence, y)
        chances = _held_out_probabilities(answers, held_out, calibration)
        return Annotation(
            result.probabilities,
            result.page_probabilities,
            result.scores,
            chances,
            scorer,
            calibration,
            answers,
            solved,
        )

    def _weighed_names(self, names: NameEvidence, answers: Answers) -> Naming:
        evidence = self.evidence
        naming = read_names(evidence.pixels, names)
        if not (naming.usable & answers.has_positives).any():
            return naming
        parts = []
        for part in naming.parts(evidence.pixels, names):
            if (answers.rows >= evidence.images).any():
                part = np.r_[part, evidence.web.page_means(part)]
            values, y = answers.with_stand_ins(part, part[answers.rows], np.arange(part.shape[1]))
            parts.append(values)
        return weigh_names(naming, parts[0], parts[1], y)

    def _matrix(self, design: Design) -> Array:
        if self._latest is None or self._latest[0] != design:
            self._latest = None
            self._latest = design, design.matrix(self.evidence)
        return self._latest[1]


def _can_continue(before: Scorer, naming: Naming, taught: Array, design: Design) -> bool:
    """Held-out scores carry over to a warm refit, and they hold the prior that they were made with."""
    if not np.array_equal(before.taught, taught) or before.design != design:
        return False
    pairs = (before.naming.look_slope, naming.look_slope), (before.naming.mention_slope, naming.mention_slope)
    return all(
        old.shape == new.shape and np.abs(old - new).max() <= _SAME_SLOPE * max(old.max(), new.max())
        for old, new in pairs
    )


def _held_out_probabilities(answers: Answers, held_out: Array, calibration: Calibration) -> Array:
    chances = np.full((answers.images, held_out.shape[1]), np.nan, np.float32)
    rows = answers.rows[answers.rows < answers.images]
    values = probability(held_out[: len(rows)] * calibration.slope + calibration.offset) * (calibration.slope > 0)
    chances[rows] = np.where(np.isnan(answers.y[: len(rows)]), np.nan, values)
    return chances
