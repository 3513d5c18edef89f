"""An open workspace: its images, its verdicts and its latest scores, as the server answers from them."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagweave.errors import InputError
from tagweave.labels.tagging import tags
from tagweave.review import schemas
from tagweave.review.audits import Audits
from tagweave.review.collection import Collection, UnknownError
from tagweave.review.ledger import Answers, Ledger
from tagweave.review.search import Search
from tagweave.steps.opening import open_workspace
from tagweave.workspace.fits import Fit
from tagweave.workspace.store import Workspace


@dataclass(frozen=True)
class LabelView:
    """One label at one moment. The scores are None until a fit has the label."""

    name: str
    answers: Answers
    probabilities: NDArray[Any] | None = None
    page_probabilities: NDArray[Any] | None = None
    held_out: NDArray[Any] | None = None
    threshold: float | None = None

    def require_scores(self) -> tuple[NDArray[Any], float]:
        if self.probabilities is None or self.threshold is None:
            raise InputError(f"The label {self.name!r} has no scores yet.")
        return self.probabilities, self.threshold

    def tagged(self, threshold: float | None, images: Any = slice(None)) -> NDArray[np.bool_]:
        if self.probabilities is None or threshold is None:
            return tags(0, np.inf, self.answers.merged[images])
        return tags(self.probabilities[images], threshold, self.answers.merged[images])

    def unaided_scores(self, images: Any = slice(None)) -> NDArray[Any]:
        """Each image's probability without its own verdict. One that is newer than the fit has had no effect yet."""
        scores = self.require_scores()[0][images]
        held_out = scores if self.held_out is None else self.held_out[images]
        return np.asarray(np.where(np.isnan(held_out), scores, held_out))


class Session:
    """Serves one catalog. When the sources change, a new session takes over."""

    def __init__(self, path: Path) -> None:
        self.workspace = open_workspace(path)
        self.collection = Collection(self.workspace)
        self.ledger = Ledger(self.workspace, self.collection)
        self.audits = Audits(self.workspace.verdicts, self.ledger, self.collection)
        self.search = Search(self.workspace, self.collection)
        self._scored: tuple[Fit | None, dict[str, int]] = None, {}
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
                # A label that the model could not learn has nothing but zeros.
                learnt: list[int] = np.flatnonzero(fit.probabilities.any(axis=0)).tolist() if fit else []
                self._scored = fit, {fit.labels[column]: column for column in learnt} if fit else {}
                self.fit_version = version
                self.fit_revision = header.verdict_revision if header and fit else None

    @property
    def fit(self) -> Fit | None:
        return self._scored[0]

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
        scores = fit.probabilities, fit.page_probabilities, fit.arrays.get("held_out")
        probabilities, of_pages, held_out = (None if values is None else values[:, column] for values in scores)
        return LabelView(name, answers, probabilities, of_pages, held_out, threshold)

    def describe(self, name: str) -> schemas.Label:
        description, counts = self.ledger.history.names.get(name, name), self.ledger.counts(name)
        fit, _, threshold = self._scores_of(name)
        return schemas.Label(
            name=name,
            description="" if description == name else description,
            **{what: counts[what] for what in ("yes", "no", "pages", "hosts", "imported")},
            scored=fit is not None,
            threshold=threshold,
        )

    def cards(self, ids: Sequence[int] | NDArray[Any], label: LabelView | None) -> schemas.Images:
        rows = self.collection.images.select("sha256", "address", "width", "height")[ids].iter_rows(named=True)
        return schemas.Images(images=[self._card(image, row, label) for image, row in zip(ids, rows, strict=True)])

    def _card(self, image: int, row: dict[str, Any], label: LabelView | None) -> schemas.Image:
        card = schemas.Image(
            **row, probability=probability_at(label.probabilities if label else None, image), verdict=None
        )
        if label and (verdict := verdict_at(label.answers.merged, image)) is not None:
            entry, given = self.ledger.given(label.answers.entry[image])
            card.verdict, card.by, card.source = verdict, entry.author, given.source
            if label.probabilities is not None and not np.isnan(label.answers.training[image]):
                card.held_out = float(label.unaided_scores(image))
        return card

    def _scores_of(self, name: str) -> tuple[Fit | None, int, float | None]:
        """The fit, if it has the label, with the label's column and threshold."""
        fit, columns = self._scored
        if fit is None or (column := columns.get(name)) is None:
            return None, 0, None
        return fit, column, self.ledger.history.thresholds.get(name, float(fit.thresholds[column]))


def fit_version(workspace: Workspace) -> str:
    try:
        status = workspace.fit_file.stat()
    except FileNotFoundError:
        return ""
    return f"{status.st_mtime_ns:x}-{status.st_ino:x}"


def probability_at(probabilities: NDArray[Any] | None, row: int) -> float | None:
    return None if probabilities is None else float(probabilities[row])


def verdict_at(verdicts: NDArray[Any] | None, row: int) -> bool | None:
    return None if verdicts is None or np.isnan(verdicts[row]) else bool(verdicts[row])
