"""All that is settled before the solver runs: the trust in each name, its part in the solve, and the features."""

import numpy as np

from tagweave.learning.answers import Answers
from tagweave.learning.design import Design
from tagweave.learning.evidence import Evidence, NameEvidence
from tagweave.learning.naming import SLIGHT_TRUST, Naming, read_names, weigh_names
from tagweave.learning.relevance import choose_design, weigh_text
from tagweave.learning.scorer import Correction, Scorer
from tagweave.learning.twostage.stacking import SecondStage
from tagweave.learning.webgraph.arrays import Array
from tagweave.learning.webgraph.features import sample

_MARGIN_PER_LOG_ODDS = 0.45  # The solver's scores are margins: -1 is no and 1 is yes.
_EXAMPLES_TO_STAND_ALONE = 2
_NOES_TO_TEST_A_NAME = 20  # With fewer, where the yeses rank among all images says more.
_MOST_CHANGE = 0.25  # In the number of examples, or in the trust in a name, that a warm start allows.


def plan(evidence: Evidence, names: NameEvidence, answers: Answers, previous: Scorer | None) -> tuple[Scorer, bool]:
    """A scorer that has learnt nothing yet, and whether the fit that made `previous` may be its warm start."""
    naming = _weighed_names(evidence, names, answers)
    taught = np.flatnonzero(answers.has_positives | (naming.usable & (answers.y == 0).any(axis=0)))
    # The graph smooths the correction and not the offset. So where links matter, a name's noise would stay in the
    # scores, and it is better added afterwards, at the weight that it earns. The same goes where text beats pixels.
    as_offset = naming.trust[taught] > SLIGHT_TRUST
    text_weight = weigh_text(evidence, answers)
    names_lead = as_offset.any() and text_weight <= 1 and not evidence.links_matter
    if not names_lead:
        as_offset &= (answers.y[:, taught] == 1).sum(axis=0) < _EXAMPLES_TO_STAND_ALONE
    offset_scale = (_MARGIN_PER_LOG_ODDS * as_offset).astype(np.float32)

    design, warm = Design(0, 0, 0, None, 0), False
    if previous is not None and _can_continue(previous, naming, taught, offset_scale, len(answers.rows)):
        naming, design, warm = previous.naming, previous.design, True
    elif len(taught):
        some = sample(evidence.images, 1000)
        log_odds = naming.log_odds(evidence.pixels[some], names.rows(some))[:, taught]
        design = choose_design(evidence, answers, text_weight, log_odds if names_lead else None)
    labels, correction = answers.y.shape[1], Correction(*np.ones((3, len(taught))))
    weights, stage = np.ones(labels, np.float32), SecondStage.identity(labels)
    return Scorer(naming, taught, offset_scale, design, None, weights, correction, stage), warm


def _weighed_names(evidence: Evidence, names: NameEvidence, answers: Answers) -> Naming:
    naming = read_names(evidence.pixels, names)
    if not (naming.usable & answers.has_positives).any():
        return naming
    rows, y = answers.with_stand_ins(np.arange(answers.y.shape[1]), _NOES_TO_TEST_A_NAME)
    if (rows < evidence.images).all():
        return weigh_names(naming, *naming.parts(evidence.pixels[rows], names.rows(rows)), y)
    look, mention = (np.r_[part, evidence.web.page_means(part)][rows] for part in naming.parts(evidence.pixels, names))
    return weigh_names(naming, look, mention, y)


def _can_continue(before: Scorer, naming: Naming, taught: Array, offset_scale: Array, examples: int) -> bool:
    """Held-out scores carry over to a warm refit, and they hold the prior and the features they were made with."""
    if not (np.array_equal(before.taught, taught) and np.array_equal(before.offset_scale, offset_scale)):
        return False
    pairs = (before.naming.trust, naming.trust), (before.naming.mention_slope, naming.mention_slope)
    return abs(examples - before.design.examples) <= _MOST_CHANGE * before.design.examples and all(
        old.shape == new.shape and np.abs(old - new).max() <= _MOST_CHANGE * max(old.max(), new.max())
        for old, new in pairs
    )
