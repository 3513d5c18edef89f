"""A score split into what the name, the pixels, the text and the links each add to that of an average image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tagweave.learning.annotator import Annotation
from tagweave.learning.evidence import Evidence, NameEvidence
from tagweave.learning.webgraph.arrays import Array
from tagweave.learning.webgraph.features import sample

_ROWS_FOR_MEANS = 4096


@dataclass(frozen=True)
class TextEffect:
    weights: Array  # (T, t): the solver's, on the text vectors.
    gains: Array  # (rows, T)
    into_log_odds: Array  # (T, K)

    def of(self, row: int, products: Array) -> Array:
        """The effects (words, K) of an image's words, from their `products` (words, T) with `weights`."""
        return np.asarray((products * self.gains[row]) @ self.into_log_odds)


@dataclass(frozen=True)
class Contributions:
    """In log odds. The effects (rows, K) add up to the lead over the average image, before verdicts and rivals."""

    effects: dict[str, Array]
    mentions: Array  # (rows, K): the part of the text's effect that comes from its saying the name.
    words: TextEffect | None
    page_scores: Array  # (pages, K)
    mean_scores: Array
    slopes: Array

    def page_standing(self, pages: Sequence[int], label: int) -> list[float]:
        """How far each page is above the average image. A page draws its images towards itself."""
        if not len(self.page_scores):
            return []
        return list(map(float, self.slopes[label] * (self.page_scores[pages, label] - self.mean_scores[label])))


def contributions(annotation: Annotation, evidence: Evidence, names: NameEvidence, rows: Array) -> Contributions:
    """The links' effect is what the other three leave: the pull of pages, linked examples and near-duplicates."""
    scorer, slopes = annotation.scorer, annotation.calibration.slope
    every = np.r_[rows, sample(evidence.images, _ROWS_FOR_MEANS)]
    into_log_odds = scorer.stage.mixing * slopes

    def lead(values: Array) -> Array:
        return np.asarray(values[: len(rows)] - values[len(rows) :].mean(axis=0))

    some = Evidence(evidence.pixels[every], evidence.words[every])
    parts = scorer.naming.parts(some.pixels, names.rows(every))
    look, mention = (lead(part * scorer.name_weight) @ into_log_odds for part in parts)
    effects, words = {"name": look, "pixels": np.zeros_like(look), "text": mention}, None
    if annotation.solved is not None:
        coef, taught = annotation.solved.coef, scorer.taught
        log_odds = (parts[0] + parts[1] + scorer.naming.bias)[:, taught]
        gains = scorer.correction.gain(annotation.solved.scores[rows] - scorer.offset_scale * log_odds[: len(rows)])
        for signal, (values, scale) in scorer.design.blocks(some, log_odds).items():
            weights, coef = scale * coef[:, : values.shape[1]], coef[:, values.shape[1] :]
            effects[signal] = effects[signal] + (gains * lead(values @ weights.T)) @ into_log_odds[taught]
            if signal == "text":
                words = TextEffect(weights, gains, into_log_odds[taught])
    rest = lead(annotation.scores[every]) * slopes - sum(effects.values())
    effects["links"] = np.where(np.abs(rest) > 1e-3, rest, 0)
    mentions = names.mentions[rows] * scorer.naming.mention_slope * scorer.name_weight * slopes
    means = annotation.scores[every[len(rows) :]].mean(axis=0)
    return Contributions(effects, mentions, words, annotation.scores[evidence.images :], means, slopes)
