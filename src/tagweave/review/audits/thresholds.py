"""The threshold in force for each label. An audit or a choice in review changes it without a refit."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from tagweave.arrays import Array
from tagweave.labels.history import History
from tagweave.labels.rules import Rules
from tagweave.labels.tagging import tags
from tagweave.review.audits import proof
from tagweave.review.audits.plans import AuditPlans
from tagweave.review.audits.sample import Sample, Training
from tagweave.workspace.fits import Fit
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.standing import Answers, Standing

Basis = Literal["fit", "chosen", "proven", "raised", "group"]


@dataclass(frozen=True)
class Threshold:
    value: float
    basis: Basis
    evidence: proof.AuditEvidence | None = None  # What the label's audit says of its tags.


class Thresholds:
    """Those of one fit. A label's audit is worked through again only when something that it rests on has changed."""

    def __init__(self, fit: Fit, plans: AuditPlans) -> None:
        self.fit, self._plans = fit, plans
        self._known: dict[str, tuple[Answers, object, Threshold]] = {}

    def in_force(self, history: History, answers: Callable[[str], Answers]) -> dict[str, Threshold]:
        """In the order of the fit's labels. The user's choice comes first, then the audit's finding, then the fit's."""
        fit, taxonomy = self.fit, self.fit.settings.taxonomy
        found = {label: Threshold(float(own), "fit") for label, own in zip(fit.labels, fit.thresholds, strict=True)}
        found |= {label: Threshold(value, "chosen") for label, value in history.thresholds.items() if label in found}
        found |= {label: Threshold(found[label].value, "group") for group in taxonomy.groups for label in group}
        # Children first, as their tags are their parents' too.
        for label in sorted(history.audited & found.keys(), key=lambda label: (-len(taxonomy.path(label)), label)):
            given, plan = answers(label), history.labels[label].audit_plan
            family = {name: found[name].value for name in taxonomy.family([label])}
            inputs, known = (plan, family, found[label]), self._known.get(label)
            if known is None or known[0] is not given or known[1] != inputs:
                sample = self._plans.plan(plan).sample(given.audit, Training(given.training, given.first))
                known = self._known[label] = given, inputs, self._audited(label, found[label], sample, family)
            found[label] = known[2]
        return found

    def _audited(self, label: str, threshold: Threshold, sample: Sample, family: Mapping[str, float]) -> Threshold:
        if np.isnan(sample.answers).all():
            return threshold
        scores, wanted = tagging_scores(self.fit, label, family), self.fit.settings.precision
        if wanted is not None and threshold.basis == "fit":
            threshold = Threshold(*proof.find_threshold(sample, scores, threshold.value, wanted))
        unproven = wanted if threshold.basis in ("fit", "raised") else None
        return Threshold(threshold.value, threshold.basis, proof.evidence(sample, scores, threshold.value, unproven))


def read_thresholds(workspace: Workspace, fit: Fit, standing: Standing | None = None) -> dict[str, Threshold]:
    history = standing.history if standing else workspace.verdicts.history()
    if standing is None and history.audited:
        return read_thresholds(workspace, fit, Standing.read(workspace))
    thresholds = Thresholds(fit, AuditPlans(workspace.verdicts, workspace.catalog))
    return thresholds.in_force(history, standing.answers if standing else lambda label: Answers.blank(0))


def audit_records(thresholds: Mapping[str, Threshold], wanted: float | None) -> dict[str, dict[str, Any]]:
    """Each audited label's threshold and evidence, as plain JSON values."""
    return {
        label: {"threshold": threshold.value, "basis": threshold.basis, "wanted": wanted} | vars(threshold.evidence)
        for label, threshold in thresholds.items()
        if threshold.evidence
    }


def tagging_scores(fit: Fit, label: str, thresholds: Mapping[str, float]) -> Array:
    """For each image, the highest threshold at which the model alone tags it with `label`.

    That is its probability without its own verdict, unless a child or a group decides.
    """
    family = fit.settings.taxonomy.family([label])
    columns, rules = [fit.labels.index(name) for name in family], Rules(fit.settings.taxonomy, family)
    scores = fit.unaided(columns=columns)
    others = [thresholds[name] for name in family[1:]]
    always, ever = (tags(scores, [own, *others], rules=rules)[:, 0] for own in (math.inf, -math.inf))
    return np.where(always, math.inf, np.where(ever, scores[:, 0], -math.inf))
