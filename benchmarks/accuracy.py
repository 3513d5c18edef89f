"""The default model's accuracy on any labelled crawl or folder.

    python -m benchmarks.accuracy EXPERIMENT SOURCE --train train-*.csv --test test-*.csv

SOURCE is anything that `tagweave add` takes, or a workspace. Training and test files pair up in order, and each
figure is the mean over the pairs.

examples  The model with each set of signals, beside logistic probes that have their best setting on the test labels.
names     The test file's label names alone, with no example.
picked    Five yeses and five noes of each rare label of the test file: how many images get tagged, against the truth.
transfer  Fit on a random half of the pages, save, and tag the other half as a crawl of its own, with and without links.
vectors   SOURCE is an .npz file with X_train, Y_train, X_test and Y_test: the model on those vectors alone.
"""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from tagweave import Project
from tagweave.execution.partitions import Part
from tagweave.learning.annotator import Annotator
from tagweave.learning.evidence import Evidence
from tagweave.learning.metrics import measure
from tagweave.scoring.fitting import Fitter
from tagweave.scoring.predicting import model_of, score_workspace
from tagweave.scoring.trials import columns_for
from tagweave.workspace.excerpts import excerpt
from tagweave.workspace.fits import SIGNALS, Fit, FitSettings
from tagweave.workspace.manifest import MANIFEST_NAME
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.importing import targets_from_file
from tagweave.workspace.verdicts.standing import Targets

FIGURES = ("auc", "map", "macro_f1", "brier")
RARE = 0.02, 0.045
PICKED = 5

Row = tuple[str, list[float]]


def figures(fit: Fit, test: Targets, least_positives: int) -> list[float]:
    counts = (test.y == 1).sum(axis=0)
    labels = [label for label, count in zip(test.labels, counts, strict=True) if count >= least_positives]
    labels = [label for label in labels if label in fit.labels]
    tables = fit.probabilities, fit.probabilities >= fit.thresholds
    scored = measure(
        columns_for(labels, test.labels, test.y, np.nan),
        *(columns_for(labels, fit.labels, table, 0) for table in tables),
    )
    return [float(scored.overall[name]) for name in FIGURES]


def probe(features: np.ndarray, train: Targets, penalty: float) -> Fit:
    from sklearn.linear_model import LogisticRegression

    probabilities = np.zeros(train.y.shape)
    for label, column in enumerate(train.y.T):
        known = ~np.isnan(column)
        if len(set(column[known])) == 2:
            model = LogisticRegression(C=1 / penalty).fit(features[known], column[known])
            probabilities[:, label] = model.predict_proba(features)[:, 1]
    return Fit(train.labels, probabilities, np.full(len(train.labels), 0.5))


def examples(workspace: Workspace, train: Targets, test: Targets, least: int, seed: int) -> Iterator[Row]:
    evidence = Fitter(workspace, FitSettings()).signals.evidence()
    for title, blocks in ("pixels", [evidence.pixels]), ("pixels, text", [evidence.pixels, evidence.words]):
        features = np.hstack(blocks, dtype=np.float32)
        tried = [figures(probe(features, train, penalty), test, least) for penalty in (1, 0.1, 0.01)]
        yield f"logistic probe: {title}", max(tried, key=lambda row: row[1])
    for use in ("pixels",), ("pixels", "text"), ("pixels", "links"), SIGNALS:
        yield f"tagweave: {', '.join(use)}", figures(Fitter(workspace, FitSettings(use=use)).fit(train), test, least)


def names(workspace: Workspace, train: Targets, test: Targets, least: int, seed: int) -> Iterator[Row]:
    settings = FitSettings({label: label for label in test.labels})
    yield "tagweave: names alone", figures(Fitter(workspace, settings).fit(Targets([], test.y[:, :0])), test, least)


def transfer(workspace: Workspace, train: Targets, test: Targets, least: int, seed: int) -> Iterator[Row]:
    """Every labelled image of the first half is an example. An image that both halves show is not tested."""
    catalog = workspace.catalog
    y = np.fmax(columns_for(test.labels, train.labels, train.y, np.nan), test.y)
    first = np.random.default_rng(seed).random(catalog.page_count) < 0.5
    page, image = catalog.shows.select("page_id", "image_id").collect().to_numpy().T
    known, new = (Part(np.unique(image[half[page]]), np.flatnonzero(half)) for half in (first, ~first))
    unseen = np.where(np.isin(new.images, known.images)[:, None], np.nan, y[new.images])
    with excerpt(workspace, known) as old_crawl, excerpt(workspace, new) as new_crawl:
        for use in ("pixels", "text"), SIGNALS:
            model = model_of(old_crawl, FitSettings(use=use), Targets(test.labels, y[known.images]))
            yield (
                f"fitted on {', '.join(use)}",
                figures(score_workspace(model, new_crawl), Targets(test.labels, unseen), least),
            )
        unlinked = replace(model, settings=replace(model.settings, use=("pixels", "text")))
        yield (
            "the same, applied without links",
            figures(score_workspace(unlinked, new_crawl), Targets(test.labels, unseen), least),
        )


def picked(workspace: Workspace, truth: Targets) -> None:
    fitter, shares = Fitter(workspace, FitSettings()), np.nanmean(truth.y, axis=0)
    rare = np.flatnonzero((RARE[0] <= shares) & (shares <= RARE[1]) & ((truth.y == 1).sum(axis=0) > PICKED))
    for title, named in ("with the name", True), ("named class_1", False):
        ratios = []
        for label in rare:
            column, y = truth.y[:, label], np.full((len(truth.y), 1), np.nan, np.float32)
            for kind in 0, 1:
                y[np.random.default_rng(label).choice(np.flatnonzero(column == kind), PICKED, replace=False)] = kind
            fit = fitter.fit(Targets([truth.labels[label] if named else "class_1"], y))
            tagged = np.where(np.isnan(y), fit.probabilities >= fit.thresholds, y == 1)[~np.isnan(column)]
            ratios.append(tagged.sum() / np.nansum(column))
        errors = np.maximum(ratios, 1 / np.array(ratios))
        print(
            f"{title}: tagged / true has median {np.median(ratios):.2f}; the median factor of error is "
            f"{np.median(errors):.2f}, and it is at most 2 for {(errors <= 2).sum()} of {len(rare)} labels"
        )


def vectors(path: Path) -> None:
    data = np.load(path)
    y = np.r_[data["Y_train"], np.full(data["Y_test"].shape, np.nan)].astype(np.float32)
    annotation = Annotator(Evidence(np.r_[data["X_train"], data["X_test"]])).fit(y)
    chances = annotation.probabilities[len(data["Y_train"]) :]
    overall = measure(data["Y_test"], chances, chances >= annotation.thresholds).overall
    print(*(f"{name} {overall[name]:.4f}" for name in (*FIGURES, "calibration_error")), sep=", ")


EXPERIMENTS = {"examples": examples, "names": names, "transfer": transfer}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("experiment", nargs="?", choices=[*EXPERIMENTS, "picked", "vectors"], default="examples")
    parser.add_argument("source", nargs="?", type=Path)
    parser.add_argument("--train", nargs="+", type=Path)
    parser.add_argument("--test", nargs="+", type=Path)
    parser.add_argument("--least-positives", type=int, default=1, help="leave out labels with fewer in the test file")
    parser.add_argument("--quick", action="store_true", help="a small synthetic crawl and a tiny encoder")
    options = parser.parse_args(argv)
    if options.experiment == "vectors" and options.source:
        return vectors(options.source)
    if not options.quick and not (options.source and options.test):
        parser.error("give SOURCE and --test, or --quick")
    with ExitStack() as stack:
        workspace = _workspace(options, stack)
        tests = [targets_from_file(workspace, path) for path in options.test]
        if options.experiment == "picked":
            return picked(workspace, tests[0])
        if options.experiment == "examples" and len(options.train or ()) != len(tests):
            parser.error("give one --train file for each --test file")
        trains = [targets_from_file(workspace, path) for path in options.train] if options.train else tests
        rows: dict[str, list[list[float]]] = {}
        for seed, pair in enumerate(zip(trains, tests, strict=True)):
            for title, values in EXPERIMENTS[options.experiment](workspace, *pair, options.least_positives, seed):
                rows.setdefault(title, []).append(values)
    print(f"{'':34}", *(f"{name:>8}" for name in FIGURES))
    for title, values in rows.items():
        print(f"{title:34}", *(f"{value:8.4f}" for value in np.mean(values, axis=0)))


def _workspace(options: argparse.Namespace, stack: ExitStack) -> Workspace:
    if options.source and (options.source / MANIFEST_NAME).exists():
        return Workspace(options.source)
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    project = Project(folder / "workspace")
    if options.quick:
        from benchmarks.synthetic_crawl import IMAGE_SIDE, write_crawl
        from benchmarks.tiny_encoder import write_tiny_encoder

        write_crawl(folder, pages=2000, examples=200)
        project.add(folder / "archives", min_size=IMAGE_SIDE, encoder=write_tiny_encoder(folder / "encoder"))
        options.train, options.test = [folder / "train.csv"], [folder / "test.csv"]
    else:
        project.add(options.source)
    return Workspace(project.path)


if __name__ == "__main__":
    main()
