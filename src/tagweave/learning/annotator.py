"""The default model, from arrays to probabilities: names, the web graph, the second stage, then calibration."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tagweave.learning.answers import Answers
from tagweave.learning.design import Design
from tagweave.learning.evidence import Evidence, NameEvidence
from tagweave.learning.naming import Naming, read_names, suggested_prevalence, weigh_names
from tagweave.learning.probabilities import Calibration
from tagweave.learning.relevance import choose_design, links_join_like_images
from tagweave.learning.scorer import Correction, Scorer, finish, linked_names
from tagweave.learning.twostage.stacking import SecondStage
from tagweave.learning.validation import fit_calibration, validate
from tagweave.learning.webgraph.arrays import Array
from tagweave.learning.webgraph.features import sample
from tagweave.learning.webgraph.fitting import fit_web_graph
from tagweave.learning.webgraph.model import GraphFit
from tagweave.learning.webgraph.verdicts import Verdicts

_MARGIN_PER_LOG_ODDS = 0.45  # The solver's scores are margins: -1 is no and 1 is yes.
_TRUST_IN_AN_OFFSET = 0.45
_EXAMPLES_TO_STAND_ALONE = 2
_NOES_TO_TEST_A_NAME = 20  # With fewer, where the yeses rank among all images says more.
_PAGES_A_HOST = 2
_MOST_CHANGE = 0.25  # In the number of examples, or in the trust in a name, that a warm start allows.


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
        groups = _fold_groups(evidence, page_y)
        page_examples = _few_of_each_host(page_y, groups)
        answers = Answers.at(rows, y, page_examples, queued)
        scorer, start = self._plan(names, answers, previous)
        log_odds, taught, solved = scorer.naming.log_odds(evidence.pixels, names), scorer.taught, None
        if len(taught):
            taught_pages = None if page_y is None else page_y[:, taught]
            solved = fit_web_graph(
                self._features(scorer, log_odds), y[:, taught], evidence.graph, taught_pages,
                scorer.offsets(log_odds), groups, previous=start,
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
            result.probabilities,
            result.page_probabilities,
            result.scores,
            chances,
            scorer,
            calibration,
            answers,
            solved,
        )

    def _plan(
        self, names: NameEvidence, answers: Answers, previous: Annotation | None
    ) -> tuple[Scorer, GraphFit | None]:
        """All that is settled before the solver runs, and the solver's warm start if `previous` can give one."""
        evidence, labels = self.evidence, answers.y.shape[1]
        naming = self._weighed_names(names, answers)
        taught = np.flatnonzero(answers.has_positives | (naming.usable & (answers.y == 0).any(axis=0)))
        # The graph smooths the correction and not the offset. So where links matter, a name's noise would stay in the
        # scores, and it is better added afterwards, at the weight that it earns.
        as_offset = naming.trust[taught] > _TRUST_IN_AN_OFFSET
        names_lead = as_offset.any() and not self._links_matter
        if not names_lead:
            as_offset &= (answers.y[:, taught] == 1).sum(axis=0) < _EXAMPLES_TO_STAND_ALONE
        offset_scale = (_MARGIN_PER_LOG_ODDS * as_offset).astype(np.float32)
        unlearnt = (
            None,
            np.ones(labels, np.float32),
            Correction(*np.ones((3, len(taught)))),
            SecondStage.identity(labels),
        )
        if previous is not None and _can_continue(previous.scorer, naming, taught, offset_scale, len(answers.rows)):
            return Scorer(
                previous.scorer.naming, taught, offset_scale, previous.scorer.design, *unlearnt
            ), previous.solved
        design = Design(0, 0, 0, None, 0)
        if len(taught):
            some = sample(evidence.images, 1000)
            log_odds = naming.log_odds(evidence.pixels[some], names.rows(some))[:, taught]
            design = choose_design(evidence, answers, log_odds if names_lead else None, self._links_matter)
        return Scorer(naming, taught, offset_scale, design, *unlearnt), None

    @cached_property
    def _links_matter(self) -> bool:
        return links_join_like_images(self.evidence)

    def _weighed_names(self, names: NameEvidence, answers: Answers) -> Naming:
        evidence = self.evidence
        naming = read_names(evidence.pixels, names)
        if not (naming.usable & answers.has_positives).any():
            return naming
        rows, y = answers.with_stand_ins(np.arange(answers.y.shape[1]), _NOES_TO_TEST_A_NAME)
        if (rows < evidence.images).all():
            return weigh_names(naming, *naming.parts(evidence.pixels[rows], names.rows(rows)), y)
        look, mention = (
            np.r_[part, evidence.web.page_means(part)][rows] for part in naming.parts(evidence.pixels, names)
        )
        return weigh_names(naming, look, mention, y)

    def _features(self, scorer: Scorer, log_odds: Array) -> Array:
        """Kept for the next fit, unless they hold more than the evidence at fixed scales."""
        design = scorer.design
        if design.name_scale or design.kernel is not None:
            return scorer.features(self.evidence, log_odds)
        if (scales := (design.pixel_scale, design.text_scale)) not in self._kept:
            self._kept.clear()
            self._kept[scales] = scorer.features(self.evidence, log_odds)
        return self._kept[scales]


def _can_continue(before: Scorer, naming: Naming, taught: Array, offset_scale: Array, examples: int) -> bool:
    """Held-out scores carry over to a warm refit, and they hold the prior and the features they were made with."""
    if not (np.array_equal(before.taught, taught) and np.array_equal(before.offset_scale, offset_scale)):
        return False
    pairs = (before.naming.trust, naming.trust), (before.naming.mention_slope, naming.mention_slope)
    return abs(examples - before.design.examples) <= _MOST_CHANGE * before.design.examples and all(
        old.shape == new.shape and np.abs(old - new).max() <= _MOST_CHANGE * max(old.max(), new.max())
        for old, new in pairs
    )


def _fold_groups(evidence: Evidence, page_y: Array | None) -> Array | None:
    """A host whose pages all have the same verdicts has one verdict, not many, and is held out whole."""
    if page_y is None or evidence.hosts is None:
        return evidence.groups
    hosts, verdicts = evidence.hosts, np.nan_to_num(page_y, nan=-1)
    _, first, host_of = np.unique(hosts, return_index=True, return_inverse=True)
    mixed = np.bincount(host_of, (verdicts != verdicts[first[host_of]]).any(axis=1)) > 0
    pages = np.where(mixed[host_of] | (hosts < 0), np.arange(len(hosts)), first[host_of])
    return np.r_[np.arange(evidence.images) if evidence.groups is None else evidence.groups, pages]


def _few_of_each_host(page_y: Array | None, groups: Array | None) -> Array | None:
    """A host's thousand pages must not count as a thousand examples when the model is judged."""
    if page_y is None or groups is None or len(groups) == 0:
        return page_y
    hosts = groups[len(groups) - len(page_y) :]
    order = np.lexsort((np.random.default_rng(0).random(len(hosts)), hosts))
    surplus = order[np.arange(len(hosts)) - np.searchsorted(hosts[order], hosts[order]) >= _PAGES_A_HOST]
    page_y = page_y.copy()
    page_y[surplus] = np.nan
    return page_y


def _held_out_probabilities(answers: Answers, held_out: Array, calibration: Calibration) -> Array:
    chances = np.full((answers.images, held_out.shape[1]), np.nan, np.float32)
    rows = answers.rows[answers.rows < answers.images]
    values = calibration.probabilities(held_out[: len(rows)])
    chances[rows] = np.where(np.isnan(answers.y[: len(rows)]), np.nan, values)
    return chances
