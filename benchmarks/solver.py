"""The web-graph solver: its speed beside the published one, its tuning, its scaling, and its accuracy on graphs."""

import argparse
import copy
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import scipy.sparse as sp
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from benchmarks.newton_cg import PublishedProblem
from benchmarks.synthetic_web import synthetic_web
from benchmarks.timing import print_ratio, seconds
from tagweave import WebGraphClassifier
from tagweave.learning.metrics import auc

SETTINGS = (1e-3, 1e-6, 1e-5), (1e-3, 1e-5, 1e-5), (1e-2, 1e-7, 1e-6), (1e-3, 1e-3, 1e-7), (1e-3, 1e-4, 0)
PEER = "Newton-CG"


def as_published(lambda1: float, lambda2: float, gamma: float) -> WebGraphClassifier:
    return WebGraphClassifier(lambda1=lambda1, lambda2=lambda2, gamma=gamma, degree_power=0, fit_intercept=False)


def speed(scale: float, seed: int, settings: list[tuple[float, float, float]]) -> None:
    web = synthetic_web(scale, seed)
    for y in web.y[:, 0], web.y[:, :2]:
        as_published(*SETTINGS[0]).fit(web.X, y, web.graph)  # Compiles.
    rows = []
    for label, setting in enumerate(settings):
        problem, found, model = (
            PublishedProblem(web.X, web.y[:, label], web.graph, *setting),
            [],
            as_published(*setting),
        )
        peer = seconds(lambda problem=problem, found=found: found.append(problem.solve()))
        one, many = (seconds(partial(model.fit, web.X, y, web.graph), 3) for y in (web.y[:, label], web.y))
        ours = problem.variables(model.coef_[label], model.scores_[:, label])
        excess = problem.objective(ours) / problem.objective(found[0]) - 1
        rows.append((peer / one, 20 * peer / many))
        print(
            f"{setting}: {PEER} {peer:.3g} s a label; 1 label {one:.3g} s, {rows[-1][0]:.0f}x; "
            f"20 labels {many:.3g} s, {rows[-1][1]:.0f}x; objective {excess:+.0e}",
            flush=True,
        )
    print("Geometric means: 1 label {:.0f}x, 20 labels {:.0f}x".format(*map(geometric_mean, zip(*rows, strict=True))))


def tuning(scale: float, seed: int) -> None:
    web = synthetic_web(scale, seed)
    hidden = np.flatnonzero(np.isnan(web.y[:, 0]))
    more = web.y.copy()
    more[hidden[:10]] = web.truth[hidden[:10]]
    for labels in 1, 20:
        y, truth = web.y[:, :labels], web.truth[hidden, :labels]
        fixed = as_published(*SETTINGS[0]).fit(web.X, y, web.graph)
        model = WebGraphClassifier(warm_start=True)
        cold = seconds(partial(model.fit, web.X, y, web.graph))
        ours, theirs = (auc(truth, fit.scores_[hidden]).mean() for fit in (model, fixed))
        print(f"{labels} labels, tuned: {cold:.3g} s, AUC {ours:.4f}; AUC at {SETTINGS[0]}: {theirs:.4f}")
        warm = seconds(partial(copy.copy(model).fit, web.X, more[:, :labels], web.graph))
        print_ratio("  refit after 10 new verdicts", warm, cold, "cold fit")


def growth(scale: float, seed: int, folder: Path | None) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        results = []
        for size in scale, 10 * scale:
            web = synthetic_web(size, seed, file=Path(scratch, "X.npy"))
            np.save(Path(scratch, "y.npy"), web.y)
            sp.save_npz(Path(scratch, "graph.npz"), web.graph, compressed=False)
            del web
            # A fresh process, so that its peak memory is the fits' own. Spawning would hand it ours.
            with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
                results.append(pool.submit(_mapped_fits, Path(scratch)).result())
    for (title, small, _), (_, large, memory) in zip(*results, strict=True):
        print(f"{title}: {small:.3g} s, then {large:.3g} s at ten times the size, {large / small:.1f}x; {memory:.2f} X")


def _mapped_fits(folder: Path) -> list[tuple[str, float, float]]:
    """The title, seconds and peak memory so far of each fit. Memory is a multiple of `X`, whose mapped pages count."""
    X, y = (np.load(folder / name, mmap_mode="r") for name in ("X.npy", "y.npy"))
    graph, results = sp.load_npz(folder / "graph.npz"), []
    fits = {
        "1 label": (partial(as_published, *SETTINGS[0]), y[:, 0], 3),
        "20 labels": (partial(as_published, *SETTINGS[0]), y, 3),
        "1 label, tuned": (WebGraphClassifier, y[:, 0], 1),
    }
    for title, (make, labels, repeats) in fits.items():
        taken = seconds(lambda make=make, labels=labels: make().fit(X, labels, graph), repeats)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        results.append((title, taken, peak / X.nbytes))
    return results


def graphs(paths: list[Path]) -> None:
    """Node classification. Each .npz holds X, y (classes), edges (E, 2), and the indices train and test."""
    for path in paths:
        data = np.load(path)
        X, classes, train, test = normalize(data["X"]), data["y"], data["train"], data["test"]
        graph = sp.coo_array((np.ones(len(data["edges"])), data["edges"].T), (len(X),) * 2)
        y = np.full(len(X), np.nan)
        y[train] = classes[train]
        model = WebGraphClassifier().fit(X, y, graph)
        ours = np.mean(model.classes_[model.scores_.argmax(axis=1)][test] == classes[test])
        probes = (LogisticRegression(C=c, max_iter=1000).fit(X[train], classes[train]) for c in (1, 10, 100, 1000))
        peer = max(probe.score(X[test], classes[test]) for probe in probes)
        used = "on" if model.gamma_.any() else "off"
        print(f"{path.stem}: accuracy {ours:.3f}, graph {used}; logistic probe at its best on the test set {peer:.3f}")


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help="speed, tuning or growth (default: all, or --graphs)")
    parser.add_argument("--scale", type=float, default=1, help="1 is the paper's size: 211k images, 83k pages")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scratch", type=Path, help="a folder with room for ten times X: 5 GB at scale 1")
    parser.add_argument("--graphs", type=Path, nargs="+", default=[], metavar="NPZ", help=graphs.__doc__)
    parser.add_argument("--quick", action="store_true", help="speed and tuning, small")
    options = parser.parse_args(argv)
    scale = 0.05 if options.quick else options.scale
    parts = {
        "speed": partial(speed, scale, options.seed, SETTINGS[1::3] if options.quick else SETTINGS),
        "tuning": partial(tuning, scale, options.seed),
        "growth": partial(growth, scale, options.seed, options.scratch),
    }
    if unknown := set(options.parts) - set(parts):
        parser.error(f"unknown part {unknown.pop()}")
    for name in options.parts or ([] if options.graphs else list(parts)[: 2 if options.quick else 3]):
        parts[name]()
    graphs(options.graphs)


if __name__ == "__main__":
    main()
