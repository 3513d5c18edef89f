"""From a workspace and its verdicts to a fit."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tagweave.errors import InputError
from tagweave.learning.annotator import Annotation, Annotator
from tagweave.learning.evidence import NameEvidence
from tagweave.learning.stored import from_arrays, to_arrays
from tagweave.learning.webgraph.arrays import Array
from tagweave.progress import say
from tagweave.steps.signals import Signals, wording
from tagweave.steps.truth import Truth
from tagweave.workspace.fits import Fit, FitSettings
from tagweave.workspace.store import Workspace

_LABELS_NAMED = 8


def fit(workspace: Workspace, settings: FitSettings, truth: Truth, previous: Fit | None = None) -> Fit:
    return Fitter(workspace, settings).fit(truth, previous)


class Fitter:
    """Keeps the features in memory between fits. `settings` may be replaced by others with the same `use`."""

    def __init__(self, workspace: Workspace, settings: FitSettings) -> None:
        self.settings, self.signals = settings, Signals(workspace, settings.use)
        self._annotator: Annotator | None = None
        self._names: tuple[object, Array, NameEvidence] | None = None

    def fit(self, truth: Truth, previous: Fit | None = None) -> Fit:
        """`previous`, a fit to the same catalog, is a warm start. It is ignored if its labels or names differ."""
        settings = self.settings
        labels = list(dict.fromkeys([*settings.names, *truth.labels]))
        if not labels:
            raise InputError("There is nothing to learn: no label has a name or a verdict.")
        descriptions, phrases = wording(labels, settings.names)
        if self._names is None or self._names[0] != (descriptions, phrases):
            directions = self.signals.directions(descriptions)
            self._names = (descriptions, phrases), directions, self.signals.names(directions, phrases)
        _, directions, names = self._names

        annotator = self._annotator_for(names, has_verdicts=bool(truth.labels))
        y, page_y, queued = verdict_tables(truth, labels, annotator.evidence.graph is not None)
        details = {"descriptions": descriptions, "phrases": phrases}
        warm = previous and previous.labels == labels and details.items() <= previous.details.items()
        start = annotation_of(previous) if previous and warm and previous.settings.use == settings.use else None
        annotation = annotator.fit(y, page_y, start, queued, names)

        notes = self._notes(labels, descriptions, annotation, truth)
        arrays = to_arrays(annotation) | {"directions": directions}
        return Fit(
            labels, arrays.pop("probabilities"), annotation.thresholds, arrays.pop("page_probabilities", None),
            arrays, details | {"notes": notes}, settings,
        )  # fmt: skip

    def _annotator_for(self, names: NameEvidence, has_verdicts: bool) -> Annotator:
        use = self.settings.use
        if self._annotator is None or (has_verdicts and "text" in use and self._annotator.evidence.text is None):
            self._annotator = Annotator(self.signals.evidence(with_text=has_verdicts))
        evidence = self._annotator.evidence
        blind = not (evidence.pixels.size or evidence.words.size or evidence.graph is not None or names.mentions.any())
        if has_verdicts and blind:
            raise InputError(f"These sources have no {' or '.join(use)} to learn from. Add pixels to --use.")
        self._annotator.precision = self.settings.precision
        return self._annotator

    def _notes(self, labels: list[str], descriptions: list[str], annotation: Annotation, truth: Truth) -> list[str]:
        """Say what could not be learnt. It is an error only if that is everything."""
        by_cause: dict[str, list[str]] = {}
        for label in annotation.unlearnt:
            by_cause.setdefault(self._why_unusable(descriptions[label]), []).append(labels[label])
        notes = [
            f"No image is tagged {few(names)}: there is no positive example, and {cause}."
            for cause, names in by_cause.items()
        ]
        if truth.page_y is not None and annotation.page_probabilities is None:
            notes.append(
                "The verdicts on pages and hosts are not used: they need links in --use, and two pages or more."
            )
        if len(annotation.unlearnt) == len(labels):
            raise InputError("\n".join([*notes, "Give some examples with `tagweave label FILE`."]))
        for note in notes:
            say(note)
        return notes

    def _why_unusable(self, description: str) -> str:
        if not description:
            return "the name describes nothing (add a description: --names 'label=what it shows')"
        if "pixels" not in self.settings.use:
            return "without pixels a name needs a mention in the text"
        return f"the encoder {self.signals.encoder.name} cannot read label names"


def verdict_tables(truth: Truth, labels: list[str], with_pages: bool) -> tuple[Array, Array | None, Array | None]:
    """`y`, `page_y` and `queued`, with a column for each of `labels`."""
    place = {label: column for column, label in enumerate(labels)}

    def widened(table: Array, fill: float) -> Array:
        if truth.labels == labels:
            return table
        wide = np.full((len(table), len(labels)), fill, table.dtype)
        wide[:, [place[label] for label in truth.labels]] = table
        return wide

    page_y = widened(truth.page_y, np.nan) if with_pages and truth.page_y is not None else None
    return widened(truth.y, np.nan), page_y, None if truth.queued is None else widened(truth.queued, False)


def annotation_of(fit: Fit) -> Annotation:
    own = {"probabilities": fit.probabilities, "page_probabilities": fit.page_probabilities}
    return from_arrays(Annotation, fit.arrays | {name: array for name, array in own.items() if array is not None})


def save_model(workspace: Workspace, fit: Fit, path: Path) -> None:
    from tagweave.steps.predicting import model_of, write_model

    write_model(model_of(workspace, fit), path)


def few(labels: Sequence[str]) -> str:
    rest = f" and {len(labels) - _LABELS_NAMED:,} more" if len(labels) > _LABELS_NAMED else ""
    return ", ".join(labels[:_LABELS_NAMED]) + rest
