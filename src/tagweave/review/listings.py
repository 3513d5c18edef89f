"""The queues and the threshold report of one label."""

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from tagweave.errors import InputError
from tagweave.review import queues
from tagweave.review.audits.sample import Training
from tagweave.review.audits.thresholds import tagging_scores
from tagweave.review.http import schemas
from tagweave.review.session import LabelView, Session
from tagweave.scoring.ranking import Ids, highest, likely_wrong

_HISTOGRAM_BINS = 50
_BLAS = ThreadpoolController().select(user_api="blas")


def queue(session: Session, label: LabelView, name: schemas.QueueName, count: int, left_out: Ids | None = None) -> Ids:
    """The first `count` images of a queue."""
    answers, where = label.answers, session.collection.where
    eligible = np.ones(session.collection.size, bool)
    if left_out is not None:
        eligible[left_out] = False
    if name in ("yes", "no"):
        return np.flatnonzero(eligible & (answers.merged == (name == "yes")))[:count]
    # An audit asks even what follows from other labels: to skip that would bias its sample.
    unanswered = eligible & np.isnan(answers.merged if name == "audit" else session.ledger.said([label.name])[:, 0])
    if label.probabilities is None or label.unaided is None:
        # Ids follow the images' hashes, so the first ones are a fair sample.
        return np.flatnonzero(unanswered)[: count if name == "useful" else 0]
    if name == "audit":
        session.begin_audit(label)
        plan = session.plan(label.name).without(~np.isnan(answers.training))
        return plan.upcoming(np.where(unanswered, np.nan, 0), count)
    if name == "top":
        return highest(label.probabilities, unanswered, count)
    if name == "suspect":
        doubted = np.where(eligible & ~_confirmed(session, label), answers.training, np.nan)
        return likely_wrong(label.unaided(slice(None)), doubted, count)
    with _BLAS.limit(limits=1):  # The matrices are small. More threads would only wait for cores that a refit is using.
        if not session.ledger.counts(label.name)["yes"]:
            return queues.best_matches(label.probabilities, unanswered, where, count)
        return queues.most_useful(label.probabilities, answers.training, unanswered, where, count)


def deal(session: Session, label: LabelView, request: schemas.DealRequest, held: list[str]) -> schemas.Deal:
    passed, others = (session.collection.present(hashes) for hashes in (request.passed, held))
    is_open = np.isnan(label.answers.merged[others])
    others = np.setdiff1d(others[is_open != (request.queue == "suspect")], passed)
    if request.queue in ("yes", "no"):
        others = others[:0]
    ids = queue(session, label, request.queue, request.count, np.r_[passed, others]) if request.count else others[:0]
    return schemas.Deal(images=session.cards(ids, label).images, held_elsewhere=len(others))


def threshold_report(session: Session, label: LabelView, at: float | None) -> schemas.ThresholdReport:
    (probabilities, saved), answers = label.require_scores(), label.answers
    threshold, (fit, in_force) = saved if at is None else at, session.require_fit()
    if label.name not in in_force:
        raise InputError(f"The label {label.name!r} has no scores yet.")
    audit = schemas.Audit(answered=0, waiting=0, precision=None, recall=None)
    if not np.isnan(answers.audit).all():
        scores = tagging_scores(fit, label.name, {name: found.value for name, found in in_force.items()})
        unaided, training = scores >= np.float64(threshold), Training(answers.training, answers.first)
        audit = schemas.Audit.model_validate(session.plan(label.name).estimate(answers.audit, unaided, training))
    bins = (probabilities * _HISTOGRAM_BINS).astype(np.intp).clip(max=_HISTOGRAM_BINS - 1)
    tagged = session.tagged([label.name], tried={label.name: threshold})[:, 0]
    return schemas.ThresholdReport(
        threshold=threshold,
        chosen=label.name in session.ledger.history.thresholds,
        basis=in_force[label.name].basis,
        tagged=int(np.count_nonzero(tagged)),
        tagged_addresses=int(session.collection.images["addresses"].to_numpy().sum(where=tagged)),
        histogram=np.bincount(bins, minlength=_HISTOGRAM_BINS).tolist(),
        audit=audit,
    )


def _confirmed(session: Session, label: LabelView) -> NDArray[np.bool_]:
    """Verdicts that were given again in the face of the model's doubt."""
    entries = np.unique(label.answers.entry[~np.isnan(label.answers.merged)])
    return np.isin(label.answers.entry, [id for id in entries if session.ledger.given(id)[1].chosen == "suspect"])
