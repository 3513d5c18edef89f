"""Mahajan and Slaney's experiment on any labelled crawl, with tagweave's defaults and four peers beside it.

    python -m benchmarks.webgraph_paper WORKSPACE --truth labels.csv --plot figure.png

As in the paper, there is one yes-or-no question, a quarter of the labelled images are a fixed test set, the training
sets are balanced, and each figure is the median AUC of 7 draws. The peers need the `benchmarks` extra.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import roc_auc_score, roc_curve

from benchmarks.synthetic_web import synthetic_web
from tagweave import WebGraphClassifier
from tagweave.estimators.folds import assign_folds, page_groups
from tagweave.features.signals import Signals
from tagweave.features.text import image_texts
from tagweave.features.words import count_terms, terms
from tagweave.workspace.fits import SIGNALS
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.importing import targets_from_file

Method = Callable[[np.ndarray], np.ndarray]
OURS = "tagweave's defaults"


@dataclass(frozen=True)
class Crawl:
    pixels: np.ndarray
    terms: sp.csr_array  # TF-IDF, for the paper's LSI.
    topics: np.ndarray  # tagweave's own text vectors, for its defaults and the peers.
    graph: sp.csr_array
    truth: np.ndarray  # 1, 0 or NaN.


def read_crawl(path: Path, truth_files: list[Path], positive: list[str]) -> Crawl:
    workspace = Workspace(path)
    evidence = Signals(workspace, SIGNALS).evidence()
    if evidence.graph is None:
        raise SystemExit(f"No page in {path} shows an image.")
    truths = [targets_from_file(workspace, file) for file in truth_files]
    names = sorted({label for truth in truths for label in truth.labels})
    y = np.full((evidence.images, len(names)), np.nan)
    for truth in truths:
        columns = [names.index(label) for label in truth.labels]
        y[:, columns] = np.fmax(y[:, columns], truth.y)
    positive = positive or about_half(names, (y == 1).sum(axis=0))
    print("Positive:", ", ".join(positive))
    answers = (y[:, [names.index(label) for label in positive]] == 1).any(axis=1)

    found = terms(image_texts(workspace.catalog).collect()["text"])
    counts = count_terms(found, evidence.images, found["term"].unique().sort())
    weights = sp.csr_array(TfidfTransformer(sublinear_tf=True).fit_transform(counts))
    pixels, topics = (np.asarray(block, np.float32) for block in (evidence.pixels, evidence.words))
    return Crawl(pixels, weights, topics, evidence.graph, np.where(np.isnan(y).all(axis=1), np.nan, answers))


def about_half(names: list[str], sizes: np.ndarray) -> list[str]:
    """Labels that together have about half of the positives."""
    sides: tuple[list[int], list[int]] = [], []
    for label in np.argsort(-sizes, kind="stable"):
        min(sides, key=lambda side: sizes[side].sum()).append(label)
    return [names[label] for label in sides[0]]


def made_up_crawl() -> Crawl:
    web = synthetic_web(0.003, labels=1, dimensions=30)
    words = np.random.default_rng(0).random((len(web.X), 40)) < 0.1 + 0.1 * web.truth * (np.arange(40) < 10)
    return Crawl(web.X, sp.csr_array(words, dtype=float), words / 2, web.graph, web.truth[:, 0].astype(float))


def published_variants(crawl: Crawl) -> dict[str, Method]:
    def variant(pixels: bool, text: bool, **parameters: float) -> Method:
        X = sp.hstack([sp.csr_array(crawl.pixels)[:, : None if pixels else 0], crawl.terms[:, : None if text else 0]])
        X = sp.csr_array(X) if pixels or text else np.zeros((len(crawl.pixels), 1))
        model = WebGraphClassifier.published(text_columns=text * crawl.terms.shape[1], **parameters)
        return lambda y: model.fit(X, y, crawl.graph).scores_

    return {
        "Pixels only": variant(True, False, gamma=0, lambda2=1000),
        "Nearest neighbours": variant(True, False, n_neighbors=10),
        "Graph only": variant(False, False, lambda1=1),
        "Text + graph": variant(False, True),
        "Pixels + graph": variant(True, False),
        "Pixels + text + graph": variant(True, True),
    }


def rivals(crawl: Crawl, with_peers: bool) -> dict[str, Method]:
    """All get the same features: pixels and text, centred and of equal weight."""
    blocks = [block - block.mean(axis=0) for block in (crawl.pixels, crawl.topics)]
    X = np.hstack([block / np.sqrt(2 * block.var(axis=0).sum()) for block in blocks], dtype=np.float32)
    methods: dict[str, Method] = {OURS: lambda y: WebGraphClassifier().fit(X, y, crawl.graph).scores_}
    if with_peers:
        from benchmarks.webgraph_peers import PEERS

        methods |= {name: lambda y, peer=peer: peer(X, y, crawl.graph) for name, peer in PEERS.items()}
    return methods


def split(crawl: Crawl, by_page: bool) -> tuple[np.ndarray, np.ndarray]:
    """The pool of training images, and the test images."""
    known, images = np.flatnonzero(~np.isnan(crawl.truth)), len(crawl.truth)
    y = crawl.truth[known, None]
    tested = assign_folds(y, page_groups(crawl.graph[images:, :images], known, y) if by_page else None, 4) == 0
    return known[~tested], known[tested]


def training_sets(truth: np.ndarray, pool: np.ndarray, size: int, draws: int) -> list[np.ndarray]:
    sets = []
    for draw in range(draws):
        random, y = np.random.default_rng(draw), np.full(len(truth), np.nan)
        for answer in 0, 1:
            y[random.permutation(pool[truth[pool] == answer])[: size // 2]] = answer
        sets.append(y)
    return sets


def plot(path: Path, sizes: list[int], groups: dict[str, dict[str, tuple[list[float], np.ndarray]]]) -> None:
    """A row of panels for each group of methods: the AUC against the number of labels, and ROC at the fewest."""
    from matplotlib.figure import Figure

    figure = Figure((10, 3.8 * len(groups)), layout="constrained")
    for (title, results), (left, right) in zip(groups.items(), figure.subplots(len(groups), 2), strict=True):
        for name, (medians, curve) in results.items():
            left.plot(sizes, medians, marker="o", label=name)
            right.plot(*curve, label=name)
        left.set(title=title, xlabel="Training labels", ylabel="Median AUC", xscale="log")
        left.set_xticks(sizes, map(str, sizes))
        left.minorticks_off()
        right.set(
            title=f"The median draw of {sizes[0]} labels", xlabel="False positive rate", ylabel="True positive rate"
        )
        right.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=90)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workspace", type=Path, nargs="?")
    parser.add_argument("--truth", type=Path, nargs="+", help="label files, which are merged")
    parser.add_argument("--positive", nargs="+", default=[], help="the labels that mean yes (default: about half)")
    parser.add_argument("--sizes", type=int, nargs="+", default=[20, 60, 200], help="numbers of training labels")
    parser.add_argument("--draws", type=int, default=7)
    parser.add_argument("--by-page", action="store_true", help="test on other pages; the paper splits by image")
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--quick", action="store_true", help="a small made-up crawl, one draw, no peers")
    options = parser.parse_args(argv)
    if not options.quick and not (options.workspace and options.truth):
        parser.error("give a workspace and --truth, or --quick")
    crawl = made_up_crawl() if options.quick else read_crawl(options.workspace, options.truth, options.positive)
    pool, test = split(crawl, options.by_page)
    most = 2 * int(np.bincount(crawl.truth[pool].astype(int), minlength=2).min())
    sizes = sorted({min(size, most) for size in options.sizes})
    sets = [training_sets(crawl.truth, pool, size, 1 if options.quick else options.draws) for size in sizes]

    def trial(name: str, method: Method) -> tuple[list[float], np.ndarray]:
        scores = [[method(y)[test] for y in draws] for draws in sets]
        areas = np.array([[roc_auc_score(crawl.truth[test], draw) for draw in draws] for draws in scores])
        print(f"| {name} | " + " | ".join(f"{median:.3f}" for median in np.median(areas, axis=1)) + " |", flush=True)
        middle = scores[0][np.argsort(areas[0])[areas.shape[1] // 2]]
        return list(np.median(areas, axis=1)), np.array(roc_curve(crawl.truth[test], middle)[:2])

    print(
        f"{len(test)} test images\n\n| Labels | "
        + " | ".join(map(str, sizes))
        + " |\n"
        + "|---" * (len(sizes) + 1)
        + "|"
    )
    groups = {"The paper's variants": published_variants(crawl), "Peers": rivals(crawl, not options.quick)}
    results = {title: {name: trial(name, method) for name, method in group.items()} for title, group in groups.items()}
    if options.plot:
        plot(options.plot, sizes, results)


if __name__ == "__main__":
    main()
