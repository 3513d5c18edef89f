"""Fits the default model's constants across labelled collections, and measures each with itself left out.

    python -m benchmarks.constants SET... --work DIR [--write] [--ablate]

A set is a folder with `images/`, `site/` or `site.warc.gz`, with `labels.csv` (image,labels) or else any such tables,
and perhaps `groups.csv` (image,group) for images that must not be split. Each set gives many small tasks: some or all
of its names, albums with and without a label, and few to many examples, picked in several ways, with and without names.
One logistic regression a step is fitted to all of them.
"""

import argparse
import csv
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import numpy as np
from scipy.optimize import minimize

from tagweave import Project
from tagweave.estimators.logistic import log_loss, logit, sigmoid
from tagweave.features.names import match_regions
from tagweave.features.signals import Competitors, Signals, name_evidence, wording
from tagweave.labels.rules import Rules
from tagweave.labels.taxonomy import Taxonomy
from tagweave.learning import annotator, constants
from tagweave.learning.bags import Bags
from tagweave.learning.evidence import Evidence, NameEvidence
from tagweave.learning.examples import Examples
from tagweave.learning.metrics import average_precision
from tagweave.learning.mixing import MixPrior, fit_mix, reliance
from tagweave.learning.signals import few_shot, links, zero_shot
from tagweave.learning.weights import Mix
from tagweave.workspace.fits import SIGNALS
from tagweave.workspace.store import Workspace

LEAST_POSITIVES, CELLS_A_TASK, EXAMPLES = 10, 3000, 5
MEASURED = "names", "yeses", "few", "half"
PARTS = [*zero_shot.INPUTS, "breadth", "variety", "majority", *few_shot.INPUTS[2:], "neighbours", "verdicts"]


@dataclass
class Task:
    kind: str
    weight: float
    evidence: Evidence
    names: NameEvidence
    y: np.ndarray
    truth: np.ndarray  # NaN where it is unknown, or an example is too near.
    found: dict = field(default_factory=dict)  # What the steps so far have given.

    @property
    def vectors(self) -> np.ndarray:
        return np.asarray(self.evidence.pixels, np.float32)


class Collection:
    def __init__(self, folder: Path, work: Path) -> None:
        self.name = folder.name
        source = next(path for name in ("site", "images", "site.warc.gz") if (path := folder / name).exists())
        Project(work / self.name, verbose=False).add(source)
        workspace = Workspace(work / self.name)
        self.signals = Signals(workspace, SIGNALS)
        addresses = workspace.catalog.addresses.select("address", "image_id").collect()
        ids = {PurePosixPath(address).name: image for address, image in addresses.iter_rows()}

        def column(name: str, files: list[Path]) -> dict[int, str]:
            rows = (row for file in files for row in csv.DictReader(file.read_text("utf-8").splitlines()))
            return {ids[PurePosixPath(row["image"]).name]: row[name] for row in rows}

        tables = list(folder.glob("labels.csv")) or sorted(folder.glob("*.csv"))
        listed = {image: labels.split("|") for image, labels in column("labels", tables).items()}
        every = [label for labels in listed.values() for label in labels if label]
        self.labels = sorted(label for label in set(every) if every.count(label) >= LEAST_POSITIVES)
        self.truth = np.full((len(self.signals.pixels), len(self.labels)), np.nan, np.float32)
        for image, labels in listed.items():
            self.truth[image] = [label in labels for label in self.labels]
        self.evidence = self.signals.evidence()
        self.groups = self._groups(column("group", list(folder.glob("groups.csv"))))
        self.shards = list(workspace.vectors.batches())
        self.descriptions, self.phrases = wording(self.labels, {})

    def _groups(self, given: dict[int, str]) -> np.ndarray:
        """By default, each image's least crowded page, unless that is a flat folder."""
        shown = self.evidence.web.shown.tocoo()
        homes, crowds = {}, np.bincount(shown.row, minlength=1)
        for page, image in sorted(zip(shown.row, shown.col, strict=True), key=lambda pair: -crowds[pair[0]]):
            homes[image] = f"page {page}" if crowds[page] < len(self.truth) / 4 else None
        return np.array([given.get(image) or homes.get(image) or str(image) for image in range(len(self.truth))])

    def names(self, labels: np.ndarray) -> NameEvidence:
        vectors = self.signals.name_vectors([self.descriptions[label] for label in labels])
        competitors = Competitors.of(vectors, Rules(Taxonomy(), list(map(str, labels))))
        regions = np.empty((len(self.truth), 3 * len(labels) + 1), np.float32)
        for ids, pixels, packed in self.shards:
            regions[ids] = match_regions(vectors, *competitors, pixels, packed)
        mentions = self.signals.mentions([self.phrases[label] for label in labels])
        return name_evidence(regions, vectors, competitors, mentions)

    def tasks(self) -> Iterator[Task]:
        random, every = np.random.default_rng(0), np.arange(len(self.labels))
        names, unseen = self.names(every), self.names(every).mentions
        nothing, known = self.truth * np.nan, np.flatnonzero(~np.isnan(self.truth[:, 0]))
        yield Task("names", 1, self.evidence, names, nothing, self.truth)
        yield Task("mentions", 1, self.evidence, NameEvidence.of_mentions(unseen), nothing, self.truth)
        for size, weight in [((len(every) + 1) // 2, 0.2)] * 2 + [(3, 0.03)] * 2 + [(1, 0.01)] * 4:
            some = random.choice(every, min(size, len(every)), replace=False)
            yield Task("some names", weight, self.evidence, self.names(some), nothing[:, some], self.truth[:, some])
        for answer, size, others in (1, 40, 0), (1, 40, 0), (0, 200, 0), (1, 60, 1), (1, 60, 4):
            some = random.choice(every, 1 + others, replace=False)
            rows = np.flatnonzero(self.truth[:, some[0]] == answer)[:size]
            album, truth = Evidence(self.evidence.pixels[rows]), self.truth[np.ix_(rows, some)]
            yield Task("album", 0.05, album, self.names(some).rows(rows), truth * np.nan, truth)

        def with_examples(kind: str, is_given: np.ndarray) -> Iterator[Task]:
            y = np.where(is_given, self.truth, np.nan)
            is_near = np.isin(self.groups, self.groups[~np.isnan(y).all(axis=1)])
            test = np.where(is_near[:, None], np.nan, self.truth)
            yield Task(kind, 1, self.evidence, names, y, test)
            yield Task(f"unnamed {kind}", 1, self.evidence, NameEvidence.of_mentions(0 * unseen), y, test)

        def picked(answer: int, count: int) -> np.ndarray:
            is_picked = np.zeros(self.truth.shape, bool)
            for label in every:
                is_picked[random.permutation(np.flatnonzero(self.truth[:, label] == answer))[:count], label] = True
            return is_picked

        for _ in range(2):
            yield from with_examples("yeses", yeses := picked(1, EXAMPLES))
            yield from with_examples("few", yeses.any(axis=1, keepdims=True))
        yield from with_examples("two yeses", picked(1, 2))
        yield from with_examples("yeses and noes", picked(1, EXAMPLES) | picked(0, EXAMPLES))
        groups = random.permutation(np.unique(self.groups[known]))
        yield from with_examples("fifth", np.isin(self.groups, groups[: len(groups) // 5])[:, None])
        yield from with_examples("half", np.isin(self.groups, groups[: len(groups) // 2])[:, None])


def regress(rows: list[tuple[Task, dict[str, np.ndarray]]], fixed: dict[str, float], signed: tuple[str, ...]) -> dict:
    """The weights of the inputs, each (n, K) or (K,). Only those that start with one of `signed` may be negative."""
    names, random, parts, shares = list(rows[0][1]), np.random.default_rng(0), [], []
    for task, inputs in rows:
        cells = np.argwhere(~np.isnan(task.truth))
        y = task.truth[tuple(cells.T)]
        chance = np.where(y == 1, 1, min(CELLS_A_TASK / len(y), 1))
        kept = random.random(len(y)) < chance
        x = np.column_stack([np.broadcast_to(inputs[name], task.truth.shape)[tuple(cells[kept].T)] for name in names])
        # A task counts the same however many labels it has, and however rare they are.
        parts.append((x, y[kept], task.weight / chance[kept] / (y.sum() + 0.03 * len(y))))
    x, y, weights = (np.concatenate(part).astype(float) for part in zip(*parts, strict=True))
    scale = np.sqrt(weights @ x**2 / weights.sum()) + 1e-9

    def objective(w: np.ndarray) -> tuple[float, np.ndarray]:
        logits, penalty = x @ (w / scale), 1e-4 * weights.sum()
        gradient = (weights * (sigmoid(logits) - y)) @ x / scale + penalty * w
        return weights @ log_loss(logits, y) + penalty * w @ w / 2, gradient

    bounds = [
        (fixed[name] * unit,) * 2 if name in fixed else (None if name.startswith(signed) else 0, None)
        for name, unit in zip(names, scale, strict=True)
    ]
    start = np.array([fixed.get(name, 0) for name in names]) * scale
    found = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-11}).x / scale
    for task, inputs in rows:
        if task.kind != "album" and (known := ~np.isnan(task.truth[:, 0])).any():
            log_odds = sum(
                weight * np.broadcast_to(inputs[name], task.truth.shape)
                for name, weight in zip(names, found, strict=True)
            )
            shares += list(
                logit(sigmoid(log_odds[known]).mean(axis=0))
                - logit((task.truth[known].sum(axis=0) + 0.5) / (known.sum() + 1))
            )
    return {name: round(float(weight), 3) for name, weight in zip(names, found, strict=True)} | {
        "sd": round(float(np.std(shares)), 3)
    }


def fit_constants(tasks: list[Task], without: list[str] = ()) -> dict:
    """Step by step, since each step's inputs depend on the weights before it. The inputs `without` get none."""
    table: dict[str, dict[str, float]] = {}

    def fit_step(step: str, rows: list[tuple[Task, dict]], fixed: dict[str, float], signed: tuple[str, ...]) -> None:
        for kind in "visual", "other":
            own = [(task, inputs) for task, inputs in rows if task.names.is_visual.any() == (kind == "visual")]
            left_out = {name: 0.0 for name in own[0][1] if name.partition(",")[0] in without}
            table[f"{step}, {kind}"] = regress(own, fixed | left_out, signed)

    def name_inputs(task: Task, named: zero_shot.ZeroShot) -> dict[str, np.ndarray]:
        inputs = dict(zip(zero_shot.INPUTS, named.inputs(task.evidence.pixels, task.names), strict=True))
        inputs["sharpening"] = inputs["sharpening"] * zero_shot.separability(task.vectors, task.names)
        inputs["mentions"] = inputs["mentions"] - np.log1p(task.names.mentions.mean(axis=0) / named.faint_mention)
        inputs |= zero_shot.label_inputs(task.vectors, task.names)
        return inputs if task.names.is_visual.any() else {name: inputs[name] for name in ("mentions", "one")}

    def mix_inputs(task: Task, kinds: tuple[str, ...], inputs: np.ndarray) -> dict[str, np.ndarray]:
        many = reliance(task.found["examples"].yeses)
        shares = {"none": 1 - many, "many": many}
        return {
            f"{name}, {n}": share * values
            for name, values in [*zip(kinds, inputs, strict=True), ("one", 1)]
            for n, share in shares.items()
        }

    alone, signed = [task for task in tasks if np.isnan(task.y).all()], ("one",)
    for task in alone:
        task.found.setdefault("classes", zero_shot.unweighed(task.vectors, task.names))
    fit_step("first name", [(task, name_inputs(task, task.found["classes"])) for task in alone], {}, signed)

    def with_feedback(task: Task) -> zero_shot.ZeroShot:
        first = zero_shot.weighed(task.found["classes"], task.vectors, task.names, "first name", table)
        return zero_shot.with_feedback(first, task.vectors, task.names)

    fit_step("name", [(task, name_inputs(task, with_feedback(task))) for task in alone], {}, signed)

    name_odds = {}
    for task in tasks:
        evidence, key = task.evidence, id(task.names)
        if key not in name_odds:
            named = zero_shot.fit_zero_shot(evidence.pixels, task.names, table)
            name_odds[key] = named.log_odds(evidence.pixels, task.names), named.said(task.names.mentions)
        bags = task.found["bags"] = Bags.of(evidence, None, task.y.shape[1])
        examples = task.found.setdefault("examples", Examples.of(evidence, task.y, bags, name_odds[key][0]))
        task.found["content"] = few_shot.fit_few_shot(evidence, task.names, *name_odds[key], examples)[1]
    rows = [
        (task, mix_inputs(task, few_shot.INPUTS, task.found["content"])) for task in tasks if not np.isnan(task.y).all()
    ]
    fit_step("content", rows, {"name, none": 1, "mentions, none": 1, "one, none": 0}, ("one",))

    rows = []
    for task in (task for task in tasks if task.evidence.graph is not None):
        inputs, examples, is_visual = task.found["content"], task.found["examples"], task.names.is_visual
        prior = MixPrior.of(table, "content", few_shot.INPUTS, is_visual, examples.yeses)
        log_odds = Mix(*fit_mix(inputs, inputs[0] + inputs[1], prior, examples, examples.weights), None).log_odds(
            inputs
        )
        inputs = links.inputs(task.evidence, log_odds)
        if "spread" not in task.found:
            links.add_verdicts(inputs, task.evidence, examples, None, task.found["bags"])
            task.found["spread"] = inputs[-1]
        inputs[-1] = task.found["spread"]
        rows.append((task, mix_inputs(task, links.INPUTS, inputs[:, : len(log_odds)])))
    # No set has several hosts. Their votes are log odds already.
    fit_step("links", rows, {"content, none": 1, "hosts, none": 1, "hosts, many": 1, "one, none": 0}, ("one",))
    # A mix finds its own level, so its intercept was only needed to fit the rest.
    return {step: {name: w for name, w in row.items() if not name.startswith("one,")} for step, row in table.items()}


def measure(tasks: list[Task], table: dict, kinds: tuple[str, ...] = MEASURED) -> np.ndarray:
    """(kinds, 3): mAP, macro F1, and the precision of the cells at 0.9 or more."""
    figures = defaultdict(list)
    for task in (task for task in tasks if task.kind in kinds):
        found = annotator.Annotator(task.evidence, constants=table).fit(task.y, names=task.names)
        known = ~np.isnan(task.truth[:, 0])
        y, chances = (values[known][:, task.truth[known].any(axis=0)] for values in (task.truth, found.probabilities))
        tagged = chances >= found.thresholds[task.truth[known].any(axis=0)]
        f1 = 2 * (tagged * y).sum(axis=0) / (tagged.sum(axis=0) + y.sum(axis=0))
        sure = y[chances >= 0.9].mean() if (chances >= 0.9).sum() >= 10 else np.nan
        figures[task.kind].append([average_precision(y, chances).mean(), f1.mean(), sure])
    return np.array([np.ma.masked_invalid(figures[kind]).mean(axis=0).filled(np.nan) for kind in kinds])


def show(title: str, figures: np.ndarray) -> None:
    print(f"{title:24}", " | ".join(" ".join(f"{value:.3f}" for value in row) for row in figures.T), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="where the sets' workspaces are kept")
    parser.add_argument("--write", action="store_true", help="store the constants in the source, and measure nothing")
    parser.add_argument("--ablate", action="store_true", help="fit and measure without each part in turn")
    options = parser.parse_args()
    tasks = {folder.name: list(Collection(folder, options.work).tasks()) for folder in options.sets}
    every = [task for own in tasks.values() for task in own]
    if options.write:
        constants.FILE.write_text(json.dumps(fit_constants(every), indent=1) + "\n")
        return
    print(f"{'':24} mAP | macro F1 | right at 0.9, each for: {', '.join(MEASURED)}")
    if options.ablate:
        for part in "nothing", *PARTS:
            table = fit_constants(every, [part])
            show(f"without {part}", np.nanmean([measure(own, table) for own in tasks.values()], axis=0))
        return
    results = []
    for name, own in tasks.items():
        results.append(measure(own, fit_constants([task for other in tasks if other != name for task in tasks[other]])))
        show(name, results[-1])
    show("mean", np.nanmean(results, axis=0))


if __name__ == "__main__":
    main()
