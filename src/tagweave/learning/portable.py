"""A fit made ready for other images. There no example lends its slack, so each way of scoring is calibrated anew."""

from dataclasses import dataclass, replace

import numpy as np

from tagweave.learning.annotator import Annotation
from tagweave.learning.evidence import Evidence, NameEvidence
from tagweave.learning.probabilities import Calibration, mean_log_odds
from tagweave.learning.scorer import Scorer, Scores, apply_model, linked_names
from tagweave.learning.validation import fit_calibration, validate
from tagweave.learning.webgraph.arrays import Array
from tagweave.learning.webgraph.fitting import spread, transfer
from tagweave.learning.webgraph.model import GraphFit

_KNOWN_PREVALENCE_DOUBT = 0.3


@dataclass(frozen=True)
class Route:
    scorer: Scorer
    calibration: Calibration


@dataclass(frozen=True)
class PortableModel:
    linked: Route
    alone: Route  # For images that no links join: an upload, or one flat folder.

    def apply(self, evidence: Evidence, names: NameEvidence) -> Scores:
        if evidence.web.nodes - evidence.images > 1:
            return apply_model(self.linked.scorer, self.linked.calibration, evidence, names)
        return apply_model(self.alone.scorer, self.alone.calibration, replace(evidence, graph=None), names)


def make_portable(
    annotation: Annotation, evidence: Evidence, names: NameEvidence, precision: float | None
) -> PortableModel:
    """`evidence` and `names` are those of the fit."""
    scorer, answers, solved = annotation.scorer, annotation.answers, annotation.solved
    if solved is None:
        return PortableModel(*[Route(scorer, annotation.calibration)] * 2)
    log_odds = scorer.naming.log_odds(evidence.pixels, names)
    prior, features = scorer.offset_scale * log_odds[:, scorer.taught], scorer.features(evidence, log_odds)
    prevalence = np.column_stack(np.broadcast_arrays(mean_log_odds(annotation.probabilities), _KNOWN_PREVALENCE_DOUBT))

    def route(path: GraphFit, named: Array) -> Route:
        weighed, held_out = validate(scorer, path, answers, named)
        scores = weighed.stage.apply(weighed.first_stage(named, path.scores))
        return Route(weighed, fit_calibration(weighed, answers, scores, held_out, prevalence, precision))

    pages = (0, evidence.web.nodes - evidence.images), (0, 0)
    linear = transfer(solved, features)
    held_linear = solved.row_linear_scores + np.pad(prior, pages)[solved.rows]
    alone = route(
        replace(solved, scores=np.pad(linear + prior, pages), row_scores=held_linear), np.pad(log_odds, pages)
    )
    if evidence.graph is None:
        return PortableModel(alone, alone)
    held_out = np.full_like(solved.row_scores, np.nan)
    for fold in np.unique(solved.row_folds):
        hidden = solved.row_folds == fold
        without = transfer(replace(solved, coef=solved.fold_coef[fold]), features)
        without += linear.mean(axis=0) - without.mean(axis=0)
        held_out[hidden] = spread(solved, without, evidence.graph, prior)[solved.rows[hidden]]
    path = replace(solved, scores=spread(solved, linear, evidence.graph, prior), row_scores=held_out)
    return PortableModel(route(path, linked_names(evidence, log_odds, scorer, solved)), alone)
