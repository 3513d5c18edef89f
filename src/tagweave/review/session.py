"""An open workspace: its images, its verdicts and its latest scores, as the server answers from them."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagweave.arrays import Array
from tagweave.errors import InputError
from tagweave.ingest.opening import open_workspace
from tagweave.labels.entries import AuditPlanned
from tagweave.labels.rules import Rules
from tagweave.labels.tagging import tags
from tagweave.review.audits.plans import AuditPlans
from tagweave.review.audits.sample import AuditPlan
from tagweave.review.audits.thresholds import Threshold, Thresholds
from tagweave.review.collection import Collection, UnknownError
from tagweave.review.http import schemas
from tagweave.review.ledger import Ledger
from tagweave.scoring.search import Search
from tagweave.workspace.fits import Fit
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.standing import Answers, columns_for


@dataclass(frozen=True)
class LabelView:
    """One label at one moment. The scores are None until a fit has the label."""

    name: str
    answers: Answers
    probabilities: Array | None = None
    page_probabilities: Array | None = None
    threshold: float | None = None
    unaided: Callable[[Any], Array] | None = None  # Some images' probabilities without their own verdicts.

    def require_scores(self) -> tuple[Array, float]:
        if self.probabilities is None or self.threshold is None:
            raise InputError(f"The label {self.name!r} has no scores yet.")
        return self.probabilities, self.threshold


class _LoadedFit:
    def __init__(self, fit: Fit, plans: AuditPlans, ledger: Ledger) -> None:
        self.fit, self._ledger, thresholds = fit, ledger, Thresholds(fit, plans)
        # A label that the model could not learn has nothing but zeros.
        self.columns = {fit.labels[column]: int(column) for column in np.flatnonzero(fit.probabilities.any(axis=0))}
        self._after = lru_cache(1)(lambda changes: thresholds.in_force(ledger.history, ledger.answers))

    def thresholds(self) -> dict[str, Threshold]:
        return self._after(self._ledger.changes)


class Session:
    """Serves one catalog. When the sources change, a new session takes over."""

    def __init__(self, path: Path) -> None:
        self.workspace = open_workspace(path)
        self.collection = Collection(self.workspace)
        self.ledger = Ledger(self.workspace, self.collection)
        self.plans = AuditPlans(self.workspace.verdicts, self.collection.catalog)
        self.search = Search(self.workspace)
        self._loaded: _LoadedFit | None = None
        self.fit_version = ""
        self.fit_revision: int | None = None
        self._loading = threading.Lock()
        self.load_fit()

    def load_fit(self) -> None:
        """Take up the stored fit if it is new, whoever made it."""
        with self._loading:
            version = fit_version(self.workspace)
            if version != self.fit_version:
                header, fit = self.workspace.fit_header(), self.workspace.load_fit()
                self._loaded = _LoadedFit(fit, self.plans, self.ledger) if fit else None
                self.fit_version = version
                self.fit_revision = header.verdict_revision if header and fit else None

    @property
    def fit(self) -> Fit | None:
        return self._loaded.fit if self._loaded else None

    def require_fit(self) -> tuple[Fit, dict[str, Threshold]]:
        """With its thresholds."""
        if (loaded := self._loaded) is None:
            raise InputError("Nothing has been fitted yet. Add a label first.")
        return loaded.fit, loaded.thresholds()

    @property
    def labels(self) -> list[str]:
        return sorted(self.ledger.history.labels, key=str.casefold)

    def name_of(self, spelling: str) -> str:
        if (label := self.ledger.history.find(spelling)) is None:
            raise UnknownError(f"There is no label {spelling!r}.")
        return label.name

    def label(self, spelling: str) -> LabelView:
        name = self.name_of(spelling)
        (fit, column, threshold), answers = self._scores_of(name), self.ledger.answers(name)
        if fit is None:
            return LabelView(name, answers)
        of_pages = None if fit.page_probabilities is None else fit.page_probabilities[:, column]
        unaided = partial(fit.unaided, columns=column)
        return LabelView(name, answers, fit.probabilities[:, column], of_pages, threshold, unaided)

    def tagged(
        self, labels: list[str], images: Any = slice(None), tried: Mapping[str, float] = {}
    ) -> NDArray[np.bool_]:
        """(images, labels), as an export would have it with the `tried` thresholds."""
        if (loaded := self._loaded) is None:
            return np.asarray(self.ledger.said(labels, images) == 1)
        fit, taxonomy = loaded.fit, loaded.fit.settings.taxonomy
        family, known = taxonomy.family(labels), {label: found.value for label, found in loaded.thresholds().items()}
        thresholds = [tried.get(label, known.get(label, np.inf)) for label in family]
        columns = [column for column, label in enumerate(fit.labels) if label in family]
        scores = columns_for(family, [fit.labels[k] for k in columns], fit.probabilities[images][:, columns], 0)
        tagged = tags(scores, thresholds, self.ledger.said(family, images), Rules(taxonomy, family))
        return tagged[:, : len(labels)]

    def plan(self, label: str) -> AuditPlan:
        found = self.ledger.history.find(label)
        return self.plans.plan(found.audit_plan if found else None)

    def begin_audit(self, label: LabelView) -> None:
        """Draw the label's plan, unless it has one. Nobody sees an image of it before it is on disk."""

        def lacks_plan() -> bool:
            found = self.ledger.history.find(label.name)
            return found is not None and found.audit_plan is None

        if lacks_plan():
            data = self.plans.draw(*label.require_scores())
            with self.ledger.changing():
                if lacks_plan():
                    self.workspace.verdicts.append(AuditPlanned(label.name), data=data)

    def describe(self, name: str) -> schemas.LabelSummary:
        description, counts = self.ledger.history.names.get(name, name), self.ledger.counts(name)
        fit, _, threshold = self._scores_of(name)
        return schemas.LabelSummary(
            name=name,
            description="" if description == name else description,
            **{what: counts[what] for what in ("yes", "no", "pages", "hosts", "imported")},
            scored=fit is not None,
            threshold=threshold,
            parent=self.ledger.history.taxonomy.parents.get(name),
            one_of=self.ledger.history.taxonomy.group_of(name),
        )

    def cards(self, ids: Sequence[int] | Array, label: LabelView | None) -> schemas.Images:
        rows = self.collection.images.select("sha256", "address", "width", "height")[ids].iter_rows(named=True)
        return schemas.Images(images=[self._card(image, row, label) for image, row in zip(ids, rows, strict=True)])

    def _card(self, image: int, row: dict[str, Any], label: LabelView | None) -> schemas.Image:
        card = schemas.Image(
            **row, probability=probability_at(label.probabilities if label else None, image), verdict=None
        )
        if label and (verdict := verdict_at(label.answers.merged, image)) is not None:
            entry, given = self.ledger.given(label.answers.entry[image])
            card.verdict, card.by, card.source = verdict, entry.author, given.source
            if label.unaided and not np.isnan(label.answers.training[image]):
                card.held_out = float(label.unaided(image))
        return card

    def _scores_of(self, name: str) -> tuple[Fit | None, int, float | None]:
        """The fit, if it has the label, with the label's column and threshold."""
        loaded = self._loaded
        if loaded is None or (column := loaded.columns.get(name)) is None:
            return None, 0, None
        return loaded.fit, column, loaded.thresholds()[name].value


def fit_version(workspace: Workspace) -> str:
    try:
        status = workspace.fit_file.stat()
    except FileNotFoundError:
        return ""
    return f"{status.st_mtime_ns:x}-{status.st_ino:x}"


def probability_at(probabilities: Array | None, row: int) -> float | None:
    return None if probabilities is None else float(probabilities[row])


def verdict_at(verdicts: Array | None, row: int) -> bool | None:
    return None if verdicts is None or np.isnan(verdicts[row]) else bool(verdicts[row])
