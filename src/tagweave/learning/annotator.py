"""The default model, from arrays to probabilities: names, the web graph, the second stage, then calibration."""

from dataclasses import dataclass

import numpy as np

from tagweave.learning.answers import Answers, few_of_each, whole_hosts
from tagweave.learning.evidence import Evidence, NameEvidence
from tagweave.learning.naming import suggested_prevalence
from tagweave.learning.planning import plan
from tagweave.learning.probabilities import Calibration
from tagweave.learning.scorer import Scorer, finish, linked_names
from tagweave.learning.validation import fit_calibration, validate
from tagweave.learning.webgraph.arrays import Array
from tagweave.learning.webgraph.fitting import fit_web_graph
from tagweave.learning.webgraph.model import GraphFit
from tagweave.learning.webgraph.verdicts import Verdicts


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
    def reads_text(self) -> bool:
        """Whether the model needs the text vectors. Mentions of the names are apart from those."""
        return self.scorer.design.text_scale > 0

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
        self._kept: dict[tuple[float, float], Array] = {}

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
        groups, page_examples = evidence.groups, page_y
        if page_y is not None and evidence.hosts is not None:
            page_groups = whole_hosts(evidence.hosts, page_y)
            groups = np.r_[np.arange(evidence.images) if groups is None else groups, page_groups]
            page_examples = few_of_each(page_groups, page_y)
        answers = Answers.at(rows, y, page_examples, queued)
        scorer, warm = plan(evidence, names, answers, previous.scorer if previous else None)
        log_odds, taught, solved = scorer.naming.log_odds(evidence.pixels, names), scorer.taught, None
        if len(taught):
            taught_pages = None if page_y is None else page_y[:, taught]
            solved = fit_web_graph(
                self._features(scorer, log_odds), y[:, taught], evidence.graph, taught_pages,
                scorer.offsets(log_odds), groups, previous=previous.solved if previous and warm else None,
            )  # fmt: skip
            answers = Answers.at(solved.rows, y, page_examples, queued)
        scores = named = linked_names(evidence, log_odds, scorer, solved)
        held_out = named[answers.rows]
        if solved is not None:
            scorer, held_out = validate(scorer, solved, answers, named)
            scores = scorer.stage.apply(scorer.first_stage(named, solved.scores))
        del named
        calibration = fit_calibration(
            scorer, answers, scores, held_out, suggested_prevalence(scorer.naming, log_odds), self.precision
        )
        result = finish(scores, scorer, calibration, evidence, y, page_y)
        chances = _held_out_probabilities(answers, held_out, calibration)
        return Annotation(
            result.probabilities, result.page_probabilities, result.scores, chances,
            scorer, calibration, answers, solved,
        )  # fmt: skip

    def _features(self, scorer: Scorer, log_odds: Array) -> Array:
        """Kept for the next fit, unless they hold more than the evidence at fixed scales."""
        design = scorer.design
        if design.name_scale or design.kernel is not None:
            return scorer.features(self.evidence, log_odds)
        if (scales := (design.pixel_scale, design.text_scale)) not in self._kept:
            self._kept.clear()
            self._kept[scales] = scorer.features(self.evidence, log_odds)
        return self._kept[scales]


def _held_out_probabilities(answers: Answers, held_out: Array, calibration: Calibration) -> Array:
    chances = np.full((answers.images, held_out.shape[1]), np.nan, np.float32)
    rows = answers.rows[answers.rows < answers.images]
    values = calibration.probabilities(held_out[: len(rows)])
    chances[rows] = np.where(np.isnan(answers.y[: len(rows)]), np.nan, values)
    return chances
