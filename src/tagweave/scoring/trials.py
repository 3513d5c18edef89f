"""Fair trials of a fit: predictions for images whose verdicts, and whose near-duplicates' verdicts, it never saw."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from tagweave.arrays import Array
from tagweave.errors import InputError
from tagweave.estimators.folds import assign_folds, page_groups
from tagweave.features.graph import duplicate_sets
from tagweave.features.signals import wording
from tagweave.labels.identity import known_spelling
from tagweave.labels.rules import Rules
from tagweave.labels.tagging import tags
from tagweave.progress import shown, task
from tagweave.scoring.fitting import Fitter, few
from tagweave.workspace.catalog import Catalog
from tagweave.workspace.fits import Fit, FitSettings
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.importing import targets_from_file
from tagweave.workspace.verdicts.standing import Targets, columns_for

_FOLDS = 5


@dataclass(frozen=True)
class Trial:
    """What to fit on and what to test on. Nodes are the images, then the pages."""

    workspace: Workspace
    training: Targets
    labels: list[str]
    nodes: Array  # (n,): tested. All are images, or all are pages.
    y: Array  # (n, K)
    groups: Array  # (n,): tested nodes that are not independent of each other share a number.
    hidden: list[Array] = field(default_factory=list)  # For each fold, the nodes whose verdicts it hides.
    left_out: int = 0  # Of the truth file's subjects, because the fit has seen them.
    notes: list[str] = field(default_factory=list)
    settled: dict[str, float] = field(default_factory=dict)  # The thresholds that the user or an audit gave.

    @property
    def of_pages(self) -> bool:
        return bool(self.nodes[0] >= len(self.training.y))

    def run(self, settings: FitSettings, stored: Fit | None = None) -> tuple[Array, Array]:
        """Probabilities and tags, both (n, K). `stored` is the fit with these settings on all verdicts, if at hand."""
        if not (self.hidden and self.of_pages):
            return self._read(stored or _quiet_fit(Fitter(self.workspace, settings), self.training), self.nodes)
        fitter = Fitter(self.workspace, settings)
        probabilities, tagged = np.zeros(self.y.shape), np.zeros(self.y.shape, bool)
        with task(f"Cross-validating with {', '.join(settings.use)}", len(self.hidden), "folds") as advance:
            for hidden in self.hidden:
                fit, rows = _quiet_fit(fitter, _without(self.training, hidden)), np.isin(self.nodes, hidden)
                probabilities[rows], tagged[rows] = self._read(fit, self.nodes[rows])
                advance(1)
        return probabilities, tagged

    def thresholds(self, fit: Fit) -> Array:
        """(K,), with the user's own choices first. A label that `fit` lacks is never tagged."""
        chosen = dict(zip(fit.labels, fit.thresholds, strict=True)) | self.settled
        return np.array([chosen.get(label, np.inf) for label in self.labels])

    def _read(self, fit: Fit, nodes: Array) -> tuple[Array, Array]:
        if not self.of_pages:
            rows = fit.unaided(nodes) if self.hidden else fit.probabilities[nodes]
        elif fit.page_probabilities is not None:
            rows = fit.page_probabilities[nodes - len(self.training.y)]
        else:
            raise InputError(
                "The verdicts are on pages, and a fit without links scores images alone. Label some images."
            )
        taxonomy = fit.settings.taxonomy.for_pages() if self.of_pages else fit.settings.taxonomy
        tagged = tags(rows, replace(self, labels=fit.labels).thresholds(fit), rules=Rules(taxonomy, fit.labels))
        return columns_for(self.labels, fit.labels, rows, 0), columns_for(self.labels, fit.labels, tagged, False)


def cross_validation(workspace: Workspace, training: Targets, fit: Fit) -> Trial:
    """Hide each fifth of the verdicts in turn, with whole pages and near-duplicates together."""
    nodes, y = _labelled(training)
    if not len(nodes):
        raise InputError(
            "There are no verdicts to cross-validate. Give some with `tagweave label FILE`, or measure against a "
            "label file with `tagweave evaluate --truth FILE`."
        )
    groups = _groups(workspace.catalog, nodes, y)
    folds, tested = assign_folds(y, groups, _FOLDS), _tested(nodes, len(training.y))
    # A label that lives in one fold cannot be learnt without it, unless its name stands in.
    spread = [len(np.unique(folds[column == 1])) for column in y.T]
    reads_names = "pixels" in fit.settings.use and workspace.encoder["has_text"]
    descriptions, _ = wording(fit.labels, fit.settings.names)
    named = {label for label, text in zip(fit.labels, descriptions, strict=True) if text and reads_names}
    usable = [label for label, count in zip(training.labels, spread, strict=True) if count > 1 or label in named]
    labels, truth = _with_verdicts(usable, columns_for(usable, training.labels, y[tested], np.nan))
    if not labels:
        raise InputError(
            "There are too few verdicts to cross-validate: a label needs examples on at least two pages. "
            "Add more, or measure against a label file with `tagweave evaluate --truth FILE`."
        )
    notes = [
        *_listed("Not measured, for want of examples to hold out", [name for name in fit.labels if name not in labels]),
        "With few verdicts these figures are rough, and may flatter a little. --truth measures on other images.",
        "Unless the verdicts are a random sample, precision and calibration will differ on the whole collection.",
    ]
    hidden = [nodes[folds == fold] for fold in np.unique(folds[tested])]
    return Trial(workspace, training, labels, nodes[tested], truth, groups[tested], hidden, notes=notes)


def against_file(workspace: Workspace, training: Targets, fit: Fit, path: Path, partial: bool) -> Trial:
    """Test on a label file, less everything that the fit was trained on."""
    catalog, given = workspace.catalog, targets_from_file(workspace, path, partial)
    spelt = list(known_spelling(given.labels, fit.labels).values())
    shared = [label for label in fit.labels if label in spelt]
    if not shared:
        raise InputError(f"{path}: none of its labels ({few(spelt)}) is one of the fit's ({few(fit.labels)}).")
    nodes, y = _labelled(given)
    same = copy_sets(catalog)
    trained = _labelled(training)[0]
    fresh = ~np.isin(same[nodes], same[trained])
    labels, truth = _with_verdicts(shared, columns_for(shared, spelt, y[fresh], np.nan))
    if not labels:
        raise InputError(
            f"{path}: everything in it was used for training, or is a near-duplicate of something that was. "
            "Give other images, or leave out --truth to cross-validate."
        )
    nodes, left_out = nodes[fresh], int((~fresh).sum())
    notes = _listed("Not in the truth file", [label for label in fit.labels if label not in labels])
    notes += _listed("Not in the fit", [label for label in spelt if label not in shared])
    if left_out:
        notes.insert(0, f"Left out {left_out:,} that the fit was trained on, or that are near-duplicates of those.")
    showing, images = _showing(catalog), catalog.image_count
    on_trained_pages = showing.T @ np.isin(np.arange(catalog.page_count), trained - images).astype(np.float32) > 0
    if count := int(on_trained_pages[nodes[nodes < images]].sum()):
        notes.append(f"{count:,} of the images are on pages or hosts with a verdict. Others may be harder.")
    groups = page_groups(showing, nodes, truth, duplicate_sets(catalog))
    return Trial(workspace, training, labels, nodes, truth, groups, left_out=left_out, notes=notes)


def copy_sets(catalog: Catalog) -> Array:
    """A number for each node, which near-duplicate images share."""
    return np.concatenate([duplicate_sets(catalog), catalog.image_count + np.arange(catalog.page_count)])


def _quiet_fit(fitter: Fitter, truth: Targets) -> Fit:
    """Its remarks would not be true of the real fit."""
    with shown(False):
        return fitter.fit(truth)


def _labelled(truth: Targets) -> tuple[Array, Array]:
    """The nodes with any verdict, and their rows."""
    tables = [truth.y] if truth.page_y is None else [truth.y, truth.page_y]
    known = [~np.isnan(table).all(axis=1) for table in tables]
    return np.flatnonzero(np.concatenate(known)), np.vstack(
        [table[rows] for table, rows in zip(tables, known, strict=True)]
    )


def _tested(nodes: Array, image_count: int) -> Array:
    """Images are what users tag. Pages are tested only where no image has a verdict."""
    is_image = nodes < image_count
    return is_image if is_image.any() else ~is_image


def _with_verdicts(labels: list[str], y: Array) -> tuple[list[str], Array]:
    known = np.count_nonzero(~np.isnan(y), axis=0) > 0
    return [label for label, kept in zip(labels, known, strict=True) if kept], y[:, known]


def _groups(catalog: Catalog, nodes: Array, y: Array) -> Array:
    if nodes[0] < catalog.image_count:
        return page_groups(_showing(catalog), nodes, y, duplicate_sets(catalog))
    # A host whose pages all agree has one verdict, not many: its other pages would give each one away.
    hosts = catalog.pages.select("host").collect().to_series().rank("dense").fill_null(0).to_numpy().astype(np.intp)
    host = hosts[nodes - catalog.image_count]
    _, alike, counts = np.unique(
        np.column_stack([host, np.nan_to_num(y, nan=-1)]), axis=0, return_inverse=True, return_counts=True
    )
    whole = (host > 0) & (counts[alike] == np.bincount(hosts)[host])
    return np.where(whole, -host, nodes)


def _showing(catalog: Catalog) -> csr_array:
    pairs = catalog.shows.select("page_id", "image_id").unique().collect().to_numpy().T
    return csr_array((np.ones(pairs.shape[1], np.float32), pairs), shape=(catalog.page_count, catalog.image_count))


def _without(truth: Targets, nodes: Array) -> Targets:
    images = len(truth.y)
    y, page_y = truth.y.copy(), None if truth.page_y is None else truth.page_y.copy()
    y[nodes[nodes < images]] = np.nan
    if page_y is not None:
        page_y[nodes[nodes >= images] - images] = np.nan
    return replace(truth, y=y, page_y=page_y)


def _listed(title: str, labels: list[str]) -> list[str]:
    return [f"{title}: {few(labels)}."] if labels else []
