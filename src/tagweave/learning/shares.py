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
class Contributions:
    """All in log odds. The effects (rows, K) add up to an image's lead over the average image, verdicts aside."""

    effects: dict[str, Array]
    mentions: Array  # (rows, K): the part of the text's effect that comes from its saying the name.
    word_weights: Array | None  # (K, t): the effect of each column of the text vectors.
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

    weights = {}
    if scorer.learnt is not None:
        into_labels = scorer.correction_weight[:, None] * into_log_odds[scorer.taught]
        weights = {key: into_labels.T @ own for key, own in scorer.design.weights(evidence, scorer.learnt.coef).items()}
    look, mention = (
        lead(part * scorer.name_weight) @ into_log_odds
        for part in scorer.naming.parts(evidence.pixels[every], names.rows(every))
    )
    effects = {"name": look, "pixels": np.zeros_like(look), "text": mention}
    for signal, values in ("pixels", evidence.pixels), ("text", evidence.words):
        if signal in weights:
            effects[signal] = effects[signal] + lead(values[every] @ weights[signal].T)
    rest = lead(annotation.scores[every]) * slopes - sum(effects.values())
    effects["links"] = np.where(np.abs(rest) > 1e-3, rest, 0)
    mentions = names.mentions[rows] * scorer.naming.mention_slope * scorer.name_weight * slopes
    means = annotation.scores[every[len(rows) :]].mean(axis=0)
    return Contributions(effects, mentions, weights.get("text"), annotation.scores[evidence.images :], means, slopes)
