"""The queues and the threshold report of one label."""

import numpy as np

from tagweave.learning import queues
from tagweave.learning.audit import AuditPlan
from tagweave.review import schemas
from tagweave.review.session import LabelView, Session

_HISTOGRAM_BINS = 50


def queue(session: Session, label: LabelView, name: schemas.QueueName, count: int) -> queues.Ids:
    """The first `count` images of a queue."""
    answers = label.answers
    if name == "audit":
        if np.isnan(answers.audit).all():
            session.audits.draft(label.name, label.probabilities, label.threshold)
        return _audit_plan(session, label).upcoming(answers.audit, count)
    if name in ("yes", "no"):
        return np.flatnonzero(answers.merged == (name == "yes"))[:count]
    unanswered = np.isnan(answers.merged)
    if label.probabilities is None:
        # Ids follow the images' hashes, so the first ones are a fair sample.
        return np.flatnonzero(unanswered)[: count if name == "useful" else 0]
    if name == "top":
        return queues.highest(label.probabilities, unanswered, count)
    if name == "suspect":
        held_out = label.probabilities if label.held_out is None else label.held_out
        return queues.likely_wrong(held_out, answers.training, count)
    return queues.most_useful(label.probabilities, answers.training, unanswered, session.collection.where, count)


def threshold_report(session: Session, label: LabelView, at: float | None) -> schemas.ThresholdReport:
    probabilities, saved = label.require_scores()
    threshold = saved if at is None else at
    audit = schemas.Audit(answered=0, waiting=0, precision=None, recall=None)
    if not np.isnan(label.answers.audit).all():
        result = _audit_plan(session, label).estimate(label.answers.audit, probabilities >= np.float64(threshold))
        audit = schemas.Audit.model_validate(result)
    bins = (probabilities * _HISTOGRAM_BINS).astype(np.intp).clip(max=_HISTOGRAM_BINS - 1)
    return schemas.ThresholdReport(
        threshold=threshold,
        chosen=label.name in session.ledger.thresholds,
        tagged=int(np.count_nonzero(label.tagged(threshold))),
        histogram=np.bincount(bins, minlength=_HISTOGRAM_BINS).tolist(),
        audit=audit,
    )


def _audit_plan(session: Session, label: LabelView) -> AuditPlan:
    return session.audits.current(label.name).without(~np.isnan(label.answers.training))
