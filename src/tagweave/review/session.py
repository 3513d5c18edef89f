"""An open workspace: its images, its verdicts and its latest scores, as the server answers from them."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagweave.errors import InputError
from tagweave.labels.identity import known_spelling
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
        """As in an export, verdicts win."""
        said = self.answers.merged[images]
        tagged: NDArray[np.bool_] = said == 1
        if self.probabilities is not None and threshold is not None:
            tagged |= np.isnan(said) & (self.probabilities[images] >= np.float64(threshold))
        return tagged


class Session:
    """Serves one catalog. When the sources change, a new session takes over."""

    def __init__(self, path: Path) -> None:
        self.workspace = open_workspace(path)
        self.collection = Collection(self.workspace)
        self.ledger = Ledger(self.workspace, self.collection)
        self.audits = Audits(self.workspace.path / "audits", self.collection)
        self.search = Search(self.workspace, self.collection)
        self._scored: tuple[Fit | None, dict[str, int]] = None, {}
        self.fit_names: dict[str, str] = {}  # As given to `fit --names`. They outlast a change of the sources.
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
                self.fit_names = header.settings.names if header else {}
                self.fit_version = version
                self.fit_revision = header.verdict_revision if header and fit else None

    @property
    def fit(self) -> Fit | None:
        return self._scored[0]

    @property
    def labels(self) -> list[str]:
        return sorted({*self.ledger.labels, *self.fit_names}, key=str.casefold)

    def label(self, name: str) -> LabelView:
        if name not in self.ledger.labels and name not in self.fit_names:
            name = known_spelling([name], self.labels)[name]
            if name not in self.labels:
                raise UnknownError(f"There is no label {name!r}.")
        (fit, columns), answers = self._scored, self.ledger.answers(name)
        if fit is None or (column := columns.get(name)) is None:
            return LabelView(name, answers)
        scores = fit.probabilities, fit.page_probabilities, fit.arrays.get("held_out")
        probabilities, of_pages, held_out = (None if values is None else values[:, column] for values in scores)
        threshold = self.ledger.thresholds.get(name, float(fit.thresholds[column]))
        return LabelView(name, answers, probabilities, of_pages, held_out, threshold)

    def describe(self, name: str) -> schemas.Label:
        label = self.label(name)
        description = self.ledger.names.get(name) or self.fit_names.get(name, "")
        return schemas.Label(
            name=name,
            description="" if description == name else description,
            yes=label.answers.yes,
            no=label.answers.no,
            scored=label.probabilities is not None,
            threshold=label.threshold,
        )

    def cards(self, ids: Sequence[int] | NDArray[Any], label: LabelView | None) -> schemas.Images:
        rows = self.collection.images.select("sha256", "address", "width", "height")[ids].iter_rows(named=True)
        probabilities, verdicts = (label.probabilities, label.answers.merged) if label else (None, None)
        images = [
            schemas.Image(**row, probability=probability_at(probabilities, image), verdict=verdict_at(verdicts, image))
            for image, row in zip(ids, rows, strict=True)
        ]
        return schemas.Images(images=images)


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
