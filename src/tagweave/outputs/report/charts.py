"""The geometry of the report's charts. Curves live in a square of 100 by 100, with y pointing down as in SVG."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tagweave.arrays import Floats
from tagweave.estimators.twostage.dependence import dependent_labels, mutual_information
from tagweave.learning.metrics import calibration_sums, precision_and_recall, ranked_counts

_GRID = np.linspace(0, 1, 201)
_MOST_CORNERS = 120
_LABELS_IN_HEAT_MAP = 40
_PAIRS_LISTED = 12


@dataclass(frozen=True)
class Chart:
    overall: str  # The points of a polyline.
    labels: dict[int, str]  # The same for each label that has a curve, by column.
    dots: tuple[tuple[float, float, float, int], ...] = ()  # x, y, radius and count.


class Pair(NamedTuple):
    first: int
    second: int
    nats: float
    together: bool  # As opposed to excluding each other.
    significant: bool


@dataclass(frozen=True)
class HeatMap:
    labels: list[int]  # Columns of y, in the order drawn.
    cells: list[Pair]  # By place in `labels`.
    strongest: list[Pair]  # By column of y.
    most: float


def ranking_charts(y: Floats, probabilities: Floats) -> tuple[Chart, Chart]:
    """ROC and precision-recall curves. The overall curve is the mean of the labels', so its area is the mean area."""
    roc, trade_off = {}, {}
    for label in np.flatnonzero((y == 1).any(axis=0) & (y == 0).any(axis=0)).tolist():
        positives, negatives = ranked_counts(y[:, label], probabilities[:, label])
        precision, recall = precision_and_recall(positives, negatives)
        roc[label] = np.cumsum(negatives) / negatives.sum(), recall
        # Average precision is the area under these steps.
        rises = positives > 0
        trade_off[label] = np.repeat(np.append(0, recall[rises]), 2)[1:-1], np.repeat(precision[rises], 2)
    return _chart(roc, start=(0, 0)), _chart(trade_off)


def calibration_chart(y: Floats, probabilities: Floats) -> Chart:
    sums = {k: calibration_sums(y[:, k], probabilities[:, k]) for k in np.flatnonzero((y == 0).any(axis=0)).tolist()}
    if not sums:
        return Chart("", {})

    def curve(parts: Floats) -> tuple[Floats, Floats, Floats]:
        count, chance, positives = parts[:, parts[0] > 0]
        return chance / count, positives / count, count

    stated, observed, counts = curve(np.sum(list(sums.values()), axis=0))
    radii = 0.7 + 1.8 * np.log(counts) / np.log(counts.max() + 1)
    dots = zip((100 * stated).round(1), (100 - 100 * observed).round(1), radii.round(1), map(int, counts), strict=True)
    return Chart(_points(stated, observed), {k: _points(*curve(parts)[:2]) for k, parts in sums.items()}, tuple(dots))


def heat_map(y: Floats) -> HeatMap | None:
    """The labels that depend most on others, with related ones side by side."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    information, significant = mutual_information(y), dependent_labels(y)
    np.fill_diagonal(information, 0)
    if information.max() < 1e-9:
        return None
    significant |= significant.T
    yes, no = (y == 1).astype(np.float64), (y == 0).astype(np.float64)
    together = (yes.T @ yes) * (no.T @ no) > (yes.T @ no) * (no.T @ yes)
    chosen = np.argsort(-information.max(axis=1), kind="stable")[:_LABELS_IN_HEAT_MAP]
    closeness = (information * together)[np.ix_(chosen, chosen)][np.triu_indices(len(chosen), 1)]
    order = chosen[leaves_list(linkage(information.max() - closeness, "average", optimal_ordering=True))].tolist()

    def facts(i: int, j: int) -> tuple[float, bool, bool]:
        return float(information[i, j]), bool(together[i, j]), bool(significant[i, j])

    cells = [Pair(a, b, *facts(i, j)) for a, i in enumerate(order) for b, j in enumerate(order) if i != j]
    pairs = [Pair(i, j, *facts(i, j)) for i, j in np.argwhere(np.triu(significant)).tolist()]
    return HeatMap(order, cells, sorted(pairs, key=lambda pair: -pair.nats)[:_PAIRS_LISTED], float(information.max()))


def _chart(curves: dict[int, tuple[Floats, Floats]], start: tuple[float, float] | None = None) -> Chart:
    if not curves:
        return Chart("", {})
    x, mean = _GRID, np.mean([np.interp(_GRID, *curve) for curve in curves.values()], axis=0)
    if start:
        x, mean = np.append(start[0], x), np.append(start[1], mean)
    return Chart(_points(x, mean), {label: _points(*_thinned(*curve)) for label, curve in curves.items()})


def _thinned(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Corners at even distances along the curve, so that the page's size does not grow with the test set."""
    if len(x) <= _MOST_CORNERS:
        return x, y
    travelled = np.append(0, np.cumsum(np.hypot(np.diff(x), np.diff(y))))
    after = np.searchsorted(travelled, np.linspace(0, travelled[-1], _MOST_CORNERS // 2))
    kept = np.unique(np.clip([*after, *(after - 1)], 0, len(x) - 1))
    return x[kept], y[kept]


def _points(x: Floats, y: Floats) -> str:
    return " ".join(dict.fromkeys(f"{100 * a:.1f},{100 - 100 * b:.1f}" for a, b in zip(x, y, strict=True)))
