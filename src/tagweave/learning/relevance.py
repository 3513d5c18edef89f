"""Which signals are worth the solver's while, judged before it runs. One that says nothing must cost nothing."""

import numpy as np

from tagweave.learning.answers import Answers
from tagweave.learning.design import Design, name_features
from tagweave.learning.evidence import Evidence
from tagweave.learning.twostage.kernels import KernelMap, kernel_features
from tagweave.learning.webgraph.arrays import Array
from tagweave.learning.webgraph.features import sample

_ROWS = 1000
_LEAST_SPREAD = 0.05  # Rows have unit length. A block that hardly varies must not have its noise magnified.
_ALIGNMENTS = np.geomspace(0.01, 0.7, 200)  # Those of a signal that does say something, each as likely as another.
_TEXT_BELIEF = 1.0  # In log odds: that text is useful.
_MOST_FROM_PIXELS = 2.5  # What it adds to that, or takes away, that images with like text look alike.

_NAME_SHARE = 0.7  # The names' spread against the pixels', where there are many names.
_FEWEST_NAMES, _MANY_NAMES, _MOST_NAMES = 8, 40, 200

_FEWEST_FOR_KERNEL = 800
_LANDMARKS = 2048
_MOST_KERNEL_CELLS = 1 << 25
_LEAST_SHARPNESS = 1.0  # A blunter kernel is nearly linear, and not worth its cost.


def choose_design(evidence: Evidence, answers: Answers, text_weight: float, log_odds: Array | None) -> Design:
    """`log_odds` (rows, T) are the names' scores on a sample of the images, if they may be features."""
    some = sample(evidence.images, _ROWS)
    # Where links matter, validation would flatter a kernel for recognising pages, and the graph would make it slow.
    kernel = None if evidence.links_matter else _kernel(evidence, answers)
    pixels = _spread(evidence.pixels[some] if kernel is None else kernel.transform(evidence.pixels[some]))
    text = _spread(evidence.words[some])
    text_scale = 0.0 if not text else (pixels / text) ** 0.5 * text_weight if pixels else 1.0
    names = 0 if log_odds is None else int(np.count_nonzero(np.ptp(log_odds, axis=0)))
    name_scale = 0.0
    if log_odds is not None and pixels and names >= _FEWEST_NAMES and log_odds.shape[1] <= _MOST_NAMES:
        share = _NAME_SHARE * min(names / _MANY_NAMES, 1)
        name_scale = (share * pixels / _spread(name_features(log_odds))) ** 0.5
    return Design(float(pixels > 0), text_scale, name_scale, kernel, len(answers.rows))


def weigh_text(evidence: Evidence, answers: Answers) -> float:
    """0 if images with like text share their verdicts no more than others. Otherwise more if it beats the pixels."""
    if not evidence.words.size or (answers.rows >= evidence.images).any():  # Pages' verdicts cannot tell.
        return 1.0
    some = sample(evidence.images, _ROWS)
    related = _log_bayes_factor(*_alignment(evidence.words[some], evidence.pixels[some], evidence, some))
    rows, y = answers.with_stand_ins(np.flatnonzero(answers.has_positives))
    kept = np.flatnonzero(~np.isnan(y).all(axis=1))
    kept = kept[sample(len(kept), _ROWS)]
    rows, y = rows[kept], y[kept]
    known = ~np.isnan(y)
    targets = np.where(known, y - np.nansum(y, axis=0) / np.maximum(known.sum(axis=0), 1), 0)
    targets /= np.maximum(np.linalg.norm(targets, axis=0), 1e-9)
    (by_text, error), (by_pixels, _) = (
        _alignment(block[rows], targets, evidence, rows) for block in (evidence.words, evidence.pixels)
    )
    if _TEXT_BELIEF + np.clip(related, -_MOST_FROM_PIXELS, _MOST_FROM_PIXELS) + _log_bayes_factor(by_text, error) < 0:
        return 0.0
    return 0.5 if by_text + 2 * error < by_pixels / 3 else 2.0 if by_text - error > by_pixels else 1.0


def _alignment(left: Array, right: Array, evidence: Evidence, rows: Array) -> tuple[float, float]:
    """The correlation, over pairs of different images, of their likeness in `left` and in `right`; and its error."""
    groups = rows if evidence.groups is None else evidence.groups[rows]
    pairs = groups[:, None] < groups
    if pairs.sum() < 3:
        return 0.0, np.inf
    centred = (block - block.mean(axis=0) for block in (left.astype(np.float32), right.astype(np.float32)))
    first, second = (likeness - likeness.mean() for likeness in ((block @ block.T)[pairs] for block in centred))
    norms = float(np.linalg.norm(first) * np.linalg.norm(second))
    return (float(first @ second) / norms, len(first) ** -0.5) if norms > 1e-6 else (0.0, np.inf)


def _log_bayes_factor(alignment: float, error: float) -> float:
    """For a real alignment, against none."""
    gains = (alignment**2 - (alignment - _ALIGNMENTS) ** 2) / (2 * error**2)
    return float(np.logaddexp.reduce(gains) - np.log(len(gains)))


def _kernel(evidence: Evidence, answers: Answers) -> KernelMap | None:
    """Kernel features, if there are examples enough, room for them, and leave-one-out validation favours them."""
    rows = np.flatnonzero((answers.rows < evidence.images) & ~np.isnan(answers.y).all(axis=1))
    rows = rows[sample(len(rows), _LANDMARKS)]
    if len(rows) < _FEWEST_FOR_KERNEL or evidence.images * len(rows) > _MOST_KERNEL_CELLS or not evidence.pixels.size:
        return None
    from tagweave.learning.twostage.selection import choose_setting

    landmarks, y = np.asarray(evidence.pixels[answers.rows[rows]], np.float32), answers.y[rows]
    y = y[:, (y == 1).any(axis=0) & (y == 0).any(axis=0)]
    sharpness = y.size and choose_setting(landmarks, y, "auto", None, np.random.RandomState(0)).sharpness
    return kernel_features(landmarks, sharpness) if sharpness >= _LEAST_SHARPNESS else None


def _spread(rows: Array) -> float:
    """The mean squared distance from the mean row, or 0 if there is none to speak of."""
    spread = float(rows.var(axis=0, dtype=float).sum())
    return max(spread, _LEAST_SPREAD) if spread > 1e-9 else 0.0
