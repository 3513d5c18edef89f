"""The table and bar charts of Dhurandher and Jain, with TwoStageClassifier's defaults and scikit-learn beside them.

DATA is a VOCdevkit folder (10,000 training and 1,540 test pictures), a folder with images/, train.csv and test.csv,
or an .npz file with X_train, Y_train, X_test and Y_test. Whatever is tuned is tuned on the training rows alone.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks.multilabel_data import ENCODERS, DataSet, load, synthetic
from benchmarks.timing import print_ratio, seconds
from tagweave import InputError, TwoStageClassifier
from tagweave.estimators.logistic import sigmoid
from tagweave.estimators.twostage.thresholds import expected_f1_threshold
from tagweave.learning.metrics import measure

PAPER = {
    "BR": {"t": None, "n_components": None},
    "PCA 50": {"t": None, "n_components": 50},
    "PCA 200": {"t": None},
    "t = 0.01": {"t": 0.01},
    "t = 0.002": {"t": 0.002},
    "t = 0.002, decisions": {"t": 0.002, "append": "decisions"},
}
DEFAULTS = "Defaults"
COLUMNS = {
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "paper_f1": "F1",
    "hamming_loss": "Hamming loss",
    "map": "mAP",
    "macro_f1": "Macro F1",
    "calibration_error": "Calibration error",
    "seconds": "Fit, s",
}
CHARTED = "accuracy", "recall", "paper_f1", "hamming_loss", "map"
COSTS = 0.1, 1, 10, 100
MOST_ROWS_FOR_SVC = 2000  # LIBSVM takes minutes beyond.


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="*", type=Path, metavar="DATA")
    parser.add_argument("--encoder", action="append", help="for pictures, in place of ResNet-50 and SigLIP 2")
    parser.add_argument("--plot", type=Path, help="write the bar charts to this image file")
    parser.add_argument("--speed", action="store_true", help="only time the fit beside a ClassifierChain")
    parser.add_argument("--quick", action="store_true", help="a small synthetic data set")
    options = parser.parse_args(argv)
    if not options.data and not options.quick:
        parser.error("give DATA or --quick")
    encoders = {Path(name).name: name for name in options.encoder} if options.encoder else ENCODERS
    try:
        sets = [data for path in options.data for data in load(path, encoders)] or [synthetic()]
    except InputError as error:
        parser.error(str(error))
    results = {}
    for data in sets:
        (rows, width), labels = data.X_train.shape, data.Y_train.shape[1]
        print(
            f"\n{data.name}: {rows:,} training and {len(data.X_test):,} test rows, {width} features, {labels} labels\n"
        )
        if not options.speed:
            results[data.name] = print_table(data)
        if options.speed or options.quick:
            print_speed(data)
    if options.plot and results:
        plot(results, options.plot)


def print_table(data: DataSet) -> dict[str, dict[str, float]]:
    print("| Method | " + " | ".join(COLUMNS.values()) + " |\n" + "|---" * (len(COLUMNS) + 1) + "|")
    table = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "Label .* is present in all training examples")
        for name, model, thresholds in contenders(data):
            table[name] = row = score(model, data, thresholds)
            cells = ("-" if np.isnan(row[key]) else f"{row[key]:.{2 if key == 'seconds' else 3}f}" for key in COLUMNS)
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return table


def contenders(data: DataSet) -> Iterator[tuple[str, object, np.ndarray | None]]:
    """Name, unfitted model, and thresholds to use in place of its own."""
    X, Y = data.X_train, np.nan_to_num(data.Y_train)
    held = np.random.default_rng(0).permutation(len(X)) % 4 == 0
    # The scale of the features is no part of any method. Those that are not embeddings are standardised.
    spreads = X.std(axis=0)
    scaling = [StandardScaler()] if spreads.max() > 10 * np.median(spreads) > 0 else []

    def tuned(build):
        """The cost with the best mAP plus macro F1 on a quarter of the training rows, and that model's scores there."""
        best = None
        for cost in COSTS:
            chance, tags = outputs(make_pipeline(*scaling, build(cost)).fit(X[~held], Y[~held]), X[held])
            found = measure(Y[held], chance, tags).overall
            value = found["map"] + found["macro_f1"]
            if best is None or value > best[0]:
                best = value, cost, chance
            elif value < best[0] - 0.01:
                break
        return best[1:]

    cost, _ = tuned(lambda C: TwoStageClassifier.published(None, C=C))
    for name, settings in PAPER.items():
        yield name, make_pipeline(*scaling, TwoStageClassifier.published(**settings, C=cost)), None
    yield DEFAULTS, TwoStageClassifier(), None
    yield f"{DEFAULTS}, threshold 0.5", TwoStageClassifier(threshold=0.5), None
    cost, _ = tuned(lambda C: OneVsRestClassifier(LinearSVC(C=C)))
    yield "LinearSVC", make_pipeline(*scaling, OneVsRestClassifier(LinearSVC(C=cost))), None
    cost, chance = tuned(lambda C: OneVsRestClassifier(logistic(C)))
    thresholds = np.array([expected_f1_threshold(*pair) for pair in zip(chance.T, Y[held].T, strict=True)])
    yield "Logistic, F1 thresholds", make_pipeline(*scaling, OneVsRestClassifier(logistic(cost))), thresholds
    yield "Logistic chain", make_pipeline(*scaling, ClassifierChain(logistic(cost))), None
    if len(X) <= MOST_ROWS_FOR_SVC:
        yield "RBF SVC chain", make_pipeline(StandardScaler(), ClassifierChain(SVC(C=2))), None


def logistic(cost: float = 1) -> LogisticRegression:
    return LogisticRegression(C=cost, max_iter=1000)


def outputs(model, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    chance = model.predict_proba(X) if hasattr(model, "predict_proba") else sigmoid(model.decision_function(X))
    return chance, model.predict(X)


def score(model, data: DataSet, thresholds: np.ndarray | None) -> dict[str, float]:
    last = model[-1] if hasattr(model, "steps") else model
    is_ours = isinstance(last, TwoStageClassifier)
    started = time.perf_counter()
    model.fit(data.X_train, data.Y_train if is_ours else np.nan_to_num(data.Y_train))  # Peers take no NaN.
    elapsed = time.perf_counter() - started
    chance, tags = outputs(model, data.X_test)
    found = measure(data.Y_test, chance, tags if thresholds is None else chance >= thresholds).overall
    row = {name: float(value) for name, value in found.items()} | {"seconds": elapsed}
    # The paper's F1 is the harmonic mean of the two means.
    row["paper_f1"] = 2 * row["precision"] * row["recall"] / (row["precision"] + row["recall"] or 1)
    if not hasattr(last, "predict_proba") or (is_ours and last.method == "published"):
        row["calibration_error"] = np.nan  # An SVM states no probabilities.
    return row


def print_speed(data: DataSet) -> None:
    X, Y = data.X_train, np.nan_to_num(data.Y_train)
    for title, threads in ("default threads", None), ("one thread", 1):
        with threadpool_limits(threads):
            peer = seconds(lambda: ClassifierChain(logistic()).fit(X, Y), 3)
            for kernel in "auto", "linear":
                ours = seconds(lambda kernel=kernel: TwoStageClassifier(kernel=kernel).fit(X, Y), 3)
                print_ratio(f"Fit, kernel={kernel}, {title}", ours, peer, "logistic chain")


def plot(results: dict[str, dict[str, dict[str, float]]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 2.2 * len(results) + 0.3), layout="constrained")
    grid = figure.subplots(len(results), len(CHARTED), squeeze=False, sharey="row")
    for panels, (name, table) in zip(grid, results.items(), strict=True):
        colours = ["#8fb4e8" if method in PAPER else "#1f5fbf" if DEFAULTS in method else "#b9bfc8" for method in table]
        for axes, key in zip(panels, CHARTED, strict=True):
            axes.bar_label(
                axes.barh(list(table), [row[key] for row in table.values()], color=colours), fmt=" %.3f", size=7
            )
            axes.set_title(COLUMNS[key] + (" (lower is better)" if key == "hamming_loss" else ""), size=9)
            axes.set(xticks=[], xmargin=0.22)
            axes.tick_params(labelsize=8, length=0)
            axes.spines[["top", "right", "bottom"]].set_visible(False)
        panels[0].invert_yaxis()
        panels[0].set_ylabel(name, weight="bold")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    main()
