"""From a workspace and its verdicts to a fit, or to a model for other images."""

from collections.abc import Sequence

import numpy as np

from tagweave.arrays import Array
from tagweave.errors import InputError
from tagweave.features.names import NameVectors
from tagweave.features.signals import Signals, wording
from tagweave.features.topics import Topics
from tagweave.labels.rules import Rules
from tagweave.learning.annotator import Annotator
from tagweave.learning.evidence import Evidence, NameEvidence
from tagweave.learning.weights import Annotation
from tagweave.progress import say
from tagweave.scoring.model import Model
from tagweave.workspace.fits import Fit, FitSettings
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.standing import Targets, columns_for

_LABELS_NAMED = 8


class Fitter:
    """Keeps the features in memory between fits. `settings` may be replaced by others with the same `use`."""

    def __init__(self, workspace: Workspace, settings: FitSettings, topics: Topics | None = None) -> None:
        self.settings, self.signals = settings, Signals(workspace, settings.use, topics)
        self._evidence: Evidence | None = None
        self._names: tuple[object, NameVectors, NameEvidence] | None = None

    def fit(self, targets: Targets) -> Fit:
        return self.learn(targets)[0]

    def learn(self, targets: Targets, portable: bool = False) -> tuple[Fit, Model]:
        """See `Annotator.fit` for `portable`."""
        settings = self.settings
        labels = list(dict.fromkeys([*settings.names, *targets.labels]))
        if not labels:
            raise InputError("There is nothing to learn: no label has a name or a verdict.")
        descriptions, phrases = wording(labels, settings.names)
        rules = Rules(settings.taxonomy, labels)
        if self._names is None or self._names[0] != (descriptions, phrases, rules.paths):
            vectors = self.signals.name_vectors(descriptions)
            self._names = (descriptions, phrases, rules.paths), vectors, self.signals.names(vectors, phrases, rules)
        _, vectors, names = self._names

        evidence = self._evidence_for(names, has_verdicts=bool(targets.labels))
        y, page_y = verdict_tables(targets, labels, evidence.graph is not None)
        found = Annotator(evidence, settings.precision).fit(y, page_y, names=names, portable=portable)
        topics = self.signals.topics if found.weights.few_shot.text.any() else None
        model = Model(labels, self.signals.encoder, settings, phrases, vectors, topics, found.weights)

        fit = fit_of(found, model)
        self._remark_on(fit, descriptions, targets)
        return fit, model

    def _evidence_for(self, names: NameEvidence, has_verdicts: bool) -> Evidence:
        use = self.settings.use
        if self._evidence is None or (has_verdicts and "text" in use and self._evidence.text is None):
            self._evidence = self.signals.evidence(with_text=has_verdicts)
        evidence = self._evidence
        blind = not (evidence.pixels.size or evidence.words.size or evidence.graph is not None or names.mentions.any())
        if has_verdicts and blind:
            raise InputError(f"These sources have no {' or '.join(use)} to learn from. Add pixels to --use.")
        return evidence

    def _remark_on(self, fit: Fit, descriptions: list[str], targets: Targets) -> None:
        """Say what could not be learnt. It is an error only if that is everything."""
        by_cause: dict[str, list[str]] = {}
        for label in (unlearnt := np.flatnonzero(~fit.probabilities.any(axis=0))):
            by_cause.setdefault(self._why_unusable(descriptions[label]), []).append(fit.labels[label])
        notes = [
            f"No image is tagged {few(names)}: there is no positive example, and {cause}."
            for cause, names in by_cause.items()
        ]
        if targets.page_y is not None and fit.page_probabilities is None:
            notes.append(
                "The verdicts on pages and hosts are not used: they need links in --use, and two pages or more."
            )
        if len(unlearnt) == len(fit.labels):
            raise InputError("\n".join([*notes, "Give some examples with `tagweave label FILE`."]))
        for note in notes:
            say(note)

    def _why_unusable(self, description: str) -> str:
        if not description:
            return "the name describes nothing (add a description: --names 'label=what it shows')"
        if "pixels" not in self.settings.use:
            return "without pixels a name needs a mention in the text"
        return f"the encoder {self.signals.encoder.name} cannot read label names"


def fit_of(found: Annotation, model: Model) -> Fit:
    """With probabilities that obey the hierarchy and the groups."""
    taxonomy, probabilities, held_out = model.settings.taxonomy, found.probabilities, found.held_out
    of_pages = found.page_probabilities
    if rules := Rules(taxonomy, model.labels):
        rows = np.flatnonzero(~np.isnan(held_out).all(axis=1))
        is_judged = ~np.isnan(held_out[rows])
        unaided = rules.consistent(np.where(is_judged, held_out[rows], probabilities[rows]))
        probabilities, held_out[rows] = rules.consistent(probabilities), np.where(is_judged, unaided, np.nan)
        of_pages = None if of_pages is None else Rules(taxonomy.for_pages(), model.labels).consistent(of_pages)
    return Fit(model.labels, probabilities, found.thresholds, of_pages, held_out, model.settings, found.effects)


def verdict_tables(targets: Targets, labels: list[str], with_pages: bool) -> tuple[Array, Array | None]:
    """`y` and `page_y`, with a column for each of `labels`."""

    def widened(table: Array) -> Array:
        return table if targets.labels == labels else columns_for(labels, targets.labels, table, np.nan)

    return widened(targets.y), widened(targets.page_y) if with_pages and targets.page_y is not None else None


def few(labels: Sequence[str]) -> str:
    rest = f" and {len(labels) - _LABELS_NAMED:,} more" if len(labels) > _LABELS_NAMED else ""
    return ", ".join(labels[:_LABELS_NAMED]) + rest
