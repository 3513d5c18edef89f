"""How fast the "most useful" queue teaches the model, against random verdicts, with the truth answering for the user.

    python -m benchmarks.queues --site WORKSPACE FOLDER --vectors posters.npz --plot queues.png

Every run starts from 5 examples of each label. Each label then gets verdicts from its own queue, in batches, with a
refit after each batch. The mAP is measured on test images that no queue can offer.

FOLDER holds train-N.csv and test-N.csv for the crawl in WORKSPACE. The .npz file holds X_train, Y_train, X_test and
Y_test, with vectors of the default encoder, and the labels' `names`.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tagweave.features.encoder import resolve_encoder
from tagweave.features.encoder.windows import WINDOWS, pack_windows
from tagweave.features.names import match_regions, name_vectors, spoken
from tagweave.features.signals import Competitors, Signals, name_evidence, wording
from tagweave.labels.rules import Rules
from tagweave.labels.taxonomy import Taxonomy
from tagweave.learning.annotator import Annotator
from tagweave.learning.evidence import Evidence, NameEvidence
from tagweave.learning.metrics import average_precision
from tagweave.review.collection import Collection
from tagweave.review.queues import Whereabouts, most_useful
from tagweave.workspace.fits import SIGNALS
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.importing import targets_from_file

VERDICTS = (0, 20, 40, 60, 80, 100, 150, 200)
EXAMPLES = 5


@dataclass
class Run:
    annotator: Annotator
    names: NameEvidence | None
    where: Whereabouts
    truth: np.ndarray  # (images, labels), NaN where unknown.
    start: np.ndarray  # The same, for the first examples alone.
    test: np.ndarray  # (images,) bool


def site_runs(path: Path, folder: Path, count: int) -> Iterator[Run]:
    workspace = Workspace(path)
    files = {file.stem: targets_from_file(workspace, file) for file in sorted(folder.glob("t*-*.csv"))}
    truth = np.fmax.reduce([file.y for file in files.values()])
    signals = Signals(workspace, SIGNALS)
    descriptions, phrases = wording(files["train-0"].labels, {})
    names = signals.names(signals.name_vectors(descriptions), phrases, Rules(Taxonomy(), files["train-0"].labels))
    annotator, where = Annotator(signals.evidence()), Collection(workspace).where
    for draw in range(count):
        yield Run(annotator, names, where, truth, files[f"train-{draw}"].y, ~np.isnan(files[f"test-{draw}"].y[:, 0]))


def whole_image_names(vectors: np.ndarray, labels: list[str]) -> NameEvidence:
    """The file has no windows, so each is the whole image."""
    names = name_vectors(resolve_encoder(), [spoken(label) for label in labels])
    competitors = Competitors.of(names, Rules(Taxonomy(), labels))
    packed = pack_windows(np.broadcast_to(vectors[:, None], (len(vectors), WINDOWS, vectors.shape[1])), vectors)
    regions = match_regions(names, *competitors, vectors, packed)
    return name_evidence(regions, names, competitors, np.zeros((len(vectors), len(labels)), np.float32))


def vector_runs(data: dict[str, np.ndarray], count: int) -> Iterator[Run]:
    vectors = np.vstack([data["X_train"], data["X_test"]])
    truth = np.vstack([data["Y_train"], data["Y_test"]]).astype(np.float32)
    ids, nowhere, names = np.arange(len(truth)), np.full(len(truth), -1), None
    if "names" in data:
        names = whole_image_names(vectors, data["names"].tolist())
    annotator, test = Annotator(Evidence(vectors)), ids >= len(data["X_train"])
    for draw in range(count):
        random, start = np.random.default_rng(draw), np.full_like(truth, np.nan)
        for label, answer in np.ndindex(truth.shape[1], 2):
            start[random.choice(ids[~test & (truth[:, label] == answer)], EXAMPLES, replace=False), label] = answer
        yield Run(annotator, names, Whereabouts(vectors, ids, nowhere, nowhere), truth, start, test)


def synthetic_data() -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)
    vectors = random.normal(size=(3000, 32)).astype(np.float32) / 32**0.5
    truth = vectors[:, :3] + random.normal(0, 0.05, (3000, 3)) > 0.28
    return {"X_train": vectors[:2000], "Y_train": truth[:2000], "X_test": vectors[2000:], "Y_test": truth[2000:]}


def at_random(seed: int) -> Callable:
    random = np.random.default_rng(seed)
    return lambda probabilities, y, eligible, where, count: random.permutation(np.flatnonzero(eligible))[:count]


def curve(run: Run, queue: Callable, verdicts: tuple[int, ...] = VERDICTS) -> list[float]:
    """The mAP after each number of verdicts a label."""
    y, fit, figures = run.start.copy(), None, []
    for batch in np.diff(verdicts, prepend=0):
        for label in range(y.shape[1] if batch else 0):
            eligible = np.isnan(y[:, label]) & ~np.isnan(run.truth[:, label]) & ~run.test
            asked = queue(fit.probabilities[:, label], y[:, label], eligible, run.where, batch)
            y[asked, label] = run.truth[asked, label]
        fit = run.annotator.fit(y, names=run.names)
        figures.append(float(np.nanmean(average_precision(run.truth[run.test], fit.probabilities[run.test]))))
    return figures


def compare(title: str, runs: Iterator[Run]) -> dict[str, np.ndarray]:
    both = np.array([[curve(run, most_useful), curve(run, at_random(seed))] for seed, run in enumerate(runs)])
    useful, random = both.mean(axis=0)
    print(f"{title}, mean mAP of {len(both)} runs")
    print("  verdicts a label", *(f"{count:6}" for count in VERDICTS))
    print("  most useful     ", *(f"{figure:6.4f}" for figure in useful))
    print("  random          ", *(f"{figure:6.4f}" for figure in random))
    needed = next((count for count, figure in zip(VERDICTS, useful, strict=True) if figure >= random[-1]), None)
    print(
        f"  {VERDICTS[-1]} random verdicts are", "not matched" if needed is None else f"matched by {needed}", flush=True
    )
    return {"Most useful": both[:, 0], "Random": both[:, 1]}


def plot(results: dict[str, dict[str, np.ndarray]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.5 * len(results), 3.4), layout="constrained")
    for axes, (title, curves) in zip(figure.subplots(1, len(results), squeeze=False)[0], results.items(), strict=True):
        for name, runs in curves.items():
            mean, error = runs.mean(axis=0), runs.std(axis=0) / max(len(runs) - 1, 1) ** 0.5
            axes.plot(VERDICTS, mean, marker="o", markersize=3, label=name)
            axes.fill_between(VERDICTS, mean - error, mean + error, alpha=0.15)
        axes.axhline(curves["Random"][:, -1].mean(), color="grey", linestyle=":", label=f"{VERDICTS[-1]} at random")
        axes.set(title=title, xlabel="Verdicts a label", ylabel="Test mAP, with standard error")
        axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--site", nargs=2, type=Path, action="append", default=[], metavar=("WORKSPACE", "FOLDER"))
    parser.add_argument("--vectors", type=Path, action="append", default=[])
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--quick", action="store_true", help="one run on synthetic vectors")
    options = parser.parse_args(argv)
    sets = {folder.name: site_runs(workspace, folder, options.runs) for workspace, folder in options.site}
    sets |= {path.stem: vector_runs(dict(np.load(path)), options.runs) for path in options.vectors}
    if options.quick or not sets:
        sets = {"synthetic": vector_runs(synthetic_data(), 1 if options.quick else options.runs)}
    results = {title: compare(title, runs) for title, runs in sets.items()}
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
