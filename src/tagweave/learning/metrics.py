"""How good scores and tags are. `y` is (n, K) of 1, 0, or NaN for unknown; unknown cells count nowhere.

A figure that the data does not define, such as the AUC of a label with no positive, is NaN and is left out of means.
Each figure is a formula on sums over the rows, so a resample (see `intervals`) only has to weigh those sums anew.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tagweave.arrays import Array, Floats

CALIBRATION_BINS = 10
_Index = NDArray[np.intp]


class Tally:
    """Sums in which every row counts once."""

    most_steps: int | None = None  # A longer ranking is cut into about this many parts.

    def sum(self, rows: _Index, bins: _Index, values: Floats, size: int) -> Floats:
        """(size, ...): the `values` of `rows`, added up by `bins`."""
        return np.asarray(np.bincount(bins, values, size), dtype=np.float64)

    def doubt(self) -> Floats:
        """(4, ...): the weights of an imagined true positive, false positive, false negative and true negative."""
        return np.zeros(4)


@dataclass(frozen=True)
class Figures:
    overall: dict[str, Floats]
    per_label: dict[str, Floats]  # Each (K, ...).


def auc(y: ArrayLike, scores: ArrayLike) -> Floats:
    """(K,): the area under each label's ROC curve. Ties count half."""
    return np.array([_auc(*ranked_counts(truth, score)) for truth, score in _columns(y, scores)])


def average_precision(y: ArrayLike, scores: ArrayLike) -> Floats:
    """(K,): each label's AP."""
    return np.array([_average_precision(*ranked_counts(truth, score)) for truth, score in _columns(y, scores)])


def mean_of_defined(values: Floats) -> Floats:
    """The mean over the first axis, without the NaNs."""
    return _ratio(np.nansum(values, axis=0), (~np.isnan(values)).sum(axis=0))


def measure(y: ArrayLike, probabilities: ArrayLike, tagged: ArrayLike, tally: Tally | None = None) -> Figures:
    """Every figure, overall and for each label. All three arrays are (n, K)."""
    tally = tally or Tally()
    rows, confusion, calibration = [], [], []
    # With no "no" to get wrong, tagging everything would look perfect. Such a label has a recall and nothing else.
    testable = (np.asarray(y) == 0).any(axis=0)
    for truth, chance, tags in _columns(y, probabilities, tagged):
        known = np.flatnonzero(~np.isnan(truth))
        ranking = ranked_counts(truth, chance, tally)
        outcome = (2 * (tags[known] == 0) + (truth[known] == 0)).astype(np.intp)
        counts = tally.sum(known, outcome, np.ones(len(known)), 4)
        confusion.append(counts + tally.doubt() * bool((truth == 1).any()))
        calibration.append(calibration_sums(truth, chance, tally))
        squares = tally.sum(known, np.zeros_like(known), (chance - truth)[known] ** 2, 1)[0]
        ranks = {"auc": _auc(*ranking), "ap": _average_precision(*ranking), "ap11": _eleven_point_precision(*ranking)}
        quality = {"calibration_error": _calibration_error(calibration[-1]), "brier": _ratio(squares, counts.sum(0))}
        rows.append(ranks | _of_confusion(confusion[-1]) | quality)
    per_label = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    for name in per_label.keys() - {"recall"}:
        per_label[name][~testable] = np.nan
    pooled = _of_confusion(np.array(confusion)[testable].sum(axis=0))
    cells = np.array([sums[0].sum(axis=0) for sums in calibration]) * ~np.isnan(per_label["brier"])
    overall = {
        "auc": mean_of_defined(per_label["auc"]),
        "map": mean_of_defined(per_label["ap"]),
        "map11": mean_of_defined(per_label["ap11"]),
        **{f"macro_{name}": mean_of_defined(per_label[name]) for name in ("precision", "recall", "f1")},
        **{f"micro_{name}": pooled[name] for name in ("precision", "recall", "f1")},
        **_per_image(np.asarray(y)[:, testable], np.asarray(tagged, dtype=bool)[:, testable], tally),
        "hamming_loss": pooled["hamming_loss"],
        "calibration_error": _calibration_error(np.array(calibration)[testable].sum(axis=0)),
        "brier": _ratio(np.nansum(per_label["brier"] * cells, axis=0), cells.sum(axis=0)),
    }
    return Figures(overall, per_label)


def ranked_counts(truth: Floats, scores: Floats, tally: Tally | None = None) -> tuple[Floats, Floats]:
    """One label's positives and negatives at each step down the ranking: all that its curves and areas need."""
    tally = tally or Tally()
    known = np.flatnonzero(~np.isnan(truth))
    positive, lowered = truth[known] == 1, -scores[known]
    if np.isnan(lowered).any():
        raise ValueError("A cell with a known label has no score.")
    # One step for each score that a positive has, one for the negatives between two of those, and one at each end.
    marks = np.unique(lowered[positive])
    if tally.most_steps:
        marks = marks[:: 1 + 2 * len(marks) // tally.most_steps]
    step = 1 + np.searchsorted(marks, lowered, "left") + np.searchsorted(marks, lowered, "right")
    positives, negatives = (tally.sum(known, step, kind * 1.0, 2 * len(marks) + 3) for kind in (positive, ~positive))
    if positive.any() and not positive.all():
        positives[0], negatives[0], positives[-1], negatives[-1] = tally.doubt()
    return positives, negatives


def calibration_sums(truth: ArrayLike, probabilities: ArrayLike, tally: Tally | None = None) -> Floats:
    """(3, bins, ...): in each bin of probability, the number of cells, their summed chance, and their positives."""
    outcome, chance = np.asarray(truth, dtype=np.float64), np.asarray(probabilities, dtype=np.float64)
    known = np.flatnonzero(~np.isnan(outcome))
    bins = np.clip(np.ceil(chance[known] * CALIBRATION_BINS).astype(np.intp) - 1, 0, CALIBRATION_BINS - 1)
    parts = np.ones(len(known)), chance[known], outcome[known]
    return np.array([(tally or Tally()).sum(known, bins, part, CALIBRATION_BINS) for part in parts])


def _auc(positives: Floats, negatives: Floats) -> Floats:
    above = np.cumsum(positives, axis=0) - positives / 2
    return _ratio((above * negatives).sum(axis=0), positives.sum(axis=0) * negatives.sum(axis=0))


def precision_and_recall(positives: Floats, negatives: Floats) -> tuple[Floats, Floats]:
    """After each step of `ranked_counts`."""
    hits = np.cumsum(positives, axis=0)
    return np.nan_to_num(_ratio(hits, hits + np.cumsum(negatives, axis=0))), _ratio(hits, hits[-1])


def _average_precision(positives: Floats, negatives: Floats) -> Floats:
    return _ratio((precision_and_recall(positives, negatives)[0] * positives).sum(axis=0), positives.sum(axis=0))


def _eleven_point_precision(positives: Floats, negatives: Floats) -> Floats:
    precision, recall = precision_and_recall(positives, negatives)
    best = [np.where(recall >= tenths / 10 - 1e-12, precision, 0).max(axis=0) for tenths in range(11)]
    return np.asarray(np.where(positives.sum(axis=0) > 0, np.mean(best, axis=0), np.nan))


def _calibration_error(sums: Floats) -> Floats:
    return _ratio(np.abs(sums[1] - sums[2]).sum(axis=0), sums[0].sum(axis=0))


def _of_confusion(counts: Floats) -> dict[str, Floats]:
    """With no positive, only the loss is defined. Tagging nothing where there are positives has precision 0."""
    hits, false_alarms, misses, _ = counts
    undefined = np.where(hits + misses > 0, 0, np.nan)
    return {
        "precision": np.nan_to_num(_ratio(hits, hits + false_alarms)) + undefined,
        "recall": _ratio(hits, hits + misses),
        "f1": _ratio(2 * hits, 2 * hits + false_alarms + misses) + undefined,
        "accuracy": _ratio(hits, hits + false_alarms + misses) + undefined,
        "hamming_loss": _ratio(false_alarms + misses, counts.sum(axis=0)),
    }


def _per_image(y: Array, tagged: NDArray[np.bool_], tally: Tally) -> dict[str, Floats]:
    """Means over the images that have a label or a tag. The rest would make a rare label look easy."""
    hits, tags, labels = (tagged & (y == 1)).sum(axis=1), (tagged & ~np.isnan(y)).sum(axis=1), (y == 1).sum(axis=1)
    rows = np.flatnonzero(tags + labels)
    right, wrong = tally.doubt()[:2] * bool(len(rows))

    def mean(numerator: Array, denominator: Array) -> Floats:
        shares = np.nan_to_num(_ratio(numerator[rows], denominator[rows]))
        total, count = (tally.sum(rows, np.zeros_like(rows), part, 1)[0] for part in (shares, np.ones(len(rows))))
        return _ratio(total + right, count + right + wrong)

    return {
        "accuracy": mean(hits, tags + labels - hits),
        "precision": mean(hits, tags),
        "recall": mean(hits, labels),
        "f1": mean(2 * hits, tags + labels),
    }


def _columns(*arrays: ArrayLike) -> list[tuple[Floats, ...]]:
    tables = [np.asarray(array, dtype=np.float64) for array in arrays]
    if len({table.shape for table in tables}) > 1:
        raise ValueError(f"The arrays must have one shape, not {', '.join(str(table.shape) for table in tables)}.")
    return list(zip(*(np.atleast_2d(table.T) for table in tables), strict=True))


def _ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    below = np.asarray(denominator, dtype=np.float64)
    return np.asarray(np.asarray(numerator) / np.where(below > 0, below, np.nan))
