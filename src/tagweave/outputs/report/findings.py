"""What the HTML report shows beyond the figures: each signal's worth, and pictures of what went wrong."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tagweave.arrays import Array
from tagweave.errors import InputError
from tagweave.learning.intervals import compare
from tagweave.learning.metrics import auc
from tagweave.outputs.report.page import Case, Findings, write_report
from tagweave.outputs.thumbnails import small_jpegs
from tagweave.scoring.ranking import highest, likely_wrong
from tagweave.scoring.trials import Trial, copy_sets
from tagweave.workspace.catalog import Catalog
from tagweave.workspace.fits import Fit
from tagweave.workspace.verdicts.standing import columns_for

_CASES = 12
_LEAST_AUC_TO_DOUBT_A_VERDICT = 0.8


def report_on(trial: Trial, fit: Fit, probabilities: Array, tagged: Array, result: dict[str, Any], path: Path) -> None:
    if not trial.of_pages and result["overall"]["map"] is not None:
        result["signals"] = _signals(trial, fit, probabilities, tagged)
    doubtful = _doubtful(
        trial.nodes, trial.labels, trial.y, probabilities, "the truth file" if result["truth"] else "training"
    )
    trained = np.flatnonzero(~np.isnan(trial.training.y).all(axis=1))
    if result["truth"] and len(trained):
        y = columns_for(fit.labels, trial.training.labels, trial.training.y[trained], np.nan)
        doubtful += _doubtful(trained, fit.labels, y, fit.unaided(trained), "training")
    copies = copy_sets(trial.workspace.catalog)
    doubtful = _worst(doubtful, copies)
    listed = {(case.node, case.label) for case in doubtful}
    galleries = {"doubtful": doubtful}
    for name, wrong in ("false_tags", tagged & (trial.y == 0)), ("misses", ~tagged & (trial.y == 1)):
        cases = [
            Case(int(trial.nodes[row]), label, float(probabilities[row, k]), name == "misses")
            for k, label in enumerate(trial.labels)
            for row in highest(np.abs(trial.y[:, k] - probabilities[:, k]), wrong[:, k], 2 * _CASES)
        ]
        galleries[name] = _worst([case for case in cases if (case.node, case.label) not in listed], copies)
    training = columns_for(trial.labels, trial.training.labels, trial.training.y[trained], np.nan)
    verdicts = trial.y if trial.hidden else np.vstack([trial.y, training])
    galleries = _illustrated(trial.workspace.catalog, galleries)
    write_report(path, Findings(result, trial.y, probabilities, verdicts, galleries))


def _signals(trial: Trial, fit: Fit, probabilities: Array, tagged: Array) -> list[dict[str, Any]]:
    """Refit without each signal, and with pixels alone, and test on the very same images."""
    use = fit.settings.use
    variants = [tuple(other for other in use if other != signal) for signal in use if len(use) > 1]
    if len(use) > 2:
        variants.append(("pixels",))
    rows = []
    for variant in variants:
        try:
            other = trial.run(replace(fit.settings, use=variant))
        except InputError:  # These signals say nothing here: a plain folder has no text, for one.
            continue
        rows.append({"use": list(variant), **compare(trial.y, other, (probabilities, tagged), trial.groups)})
    return rows


def _doubtful(nodes: Array, labels: list[str], y: Array, probabilities: Array, source: str) -> list[Case]:
    """Contradicted verdicts that score like a typical example of the opposite, on labels that the model knows well."""
    y = np.where(np.isnan(probabilities), np.nan, y)
    cases = []
    for k in np.flatnonzero(auc(y, probabilities) >= _LEAST_AUC_TO_DOUBT_A_VERDICT):
        truth, chance = y[:, k], probabilities[:, k]
        out_of_place = np.where(
            truth == 1, chance <= np.median(chance[truth == 0]), chance >= np.median(chance[truth == 1])
        )
        for row in likely_wrong(chance, np.where(out_of_place, truth, np.nan), _CASES):
            cases.append(Case(int(nodes[row]), labels[k], float(chance[row]), bool(truth[row]), source))
    return cases


def _worst(cases: list[Case], copies: Array) -> list[Case]:
    """The surest errors, each picture once. No label or verdict gets more than its share while others have some."""
    label_share = max(_CASES // max(len({case.label for case in cases}), 1), 2)
    verdict_share = _CASES // max(len({case.verdict for case in cases}), 1)
    distinct = {copies[case.node]: case for case in sorted(cases, key=lambda case: case.error)}
    taken: Counter[str | bool] = Counter()
    fair, spare = [], []
    for case in sorted(distinct.values(), key=lambda case: -case.error):
        if taken[case.label] < label_share and taken[case.verdict] < verdict_share:
            taken.update([case.label, case.verdict])
            fair.append(case)
        else:
            spare.append(case)
    return sorted([*fair, *spare][:_CASES], key=lambda case: (case.verdict, -case.error))


def _illustrated(catalog: Catalog, galleries: dict[str, list[Case]]) -> dict[str, list[Case]]:
    nodes = [case.node for cases in galleries.values() for case in cases]
    images = catalog.named_images().filter(pl.col("image_id").is_in(nodes)).unique("image_id", keep="first").collect()
    pages = catalog.pages.select(node=pl.col("page_id") + catalog.image_count, address="address")
    addresses = dict(
        [*images.select("image_id", "address").rows(), *pages.filter(pl.col("node").is_in(nodes)).collect().rows()]
    )
    made = small_jpegs(catalog, images["image_id"].to_list())
    jpegs = {image: jpeg for image, jpeg in made.items() if isinstance(jpeg, bytes)}
    return {
        name: [replace(case, address=addresses[case.node], jpeg=jpegs.get(case.node)) for case in cases]
        for name, cases in galleries.items()
    }
