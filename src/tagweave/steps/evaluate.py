"""`tagweave evaluate`: measure the stored fit, by cross-validation or against a label file."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from tagweave.arrays import Array
from tagweave.errors import InputError
from tagweave.learning.intervals import estimate
from tagweave.review.audits.tallying import precision_notes
from tagweave.review.audits.thresholds import Threshold, audit_records, read_thresholds
from tagweave.scoring.parts import sample_of
from tagweave.scoring.refitting import current_fit
from tagweave.scoring.trials import Trial, against_file, cross_validation
from tagweave.workspace.fits import Fit
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.standing import read_targets


def evaluate(
    workspace: Workspace, truth_file: Path | None = None, report: Path | None = None, partial: bool = False
) -> dict[str, Any]:
    """Figures with 95% intervals, overall and per label, as plain JSON values. `report` is an HTML file to write."""
    if report is not None and (report.is_dir() or report.suffix.lower() not in (".html", ".htm")):
        raise InputError(f"{report}: the report is one HTML file, so give a name that ends in .html.")
    fit = current_fit(workspace, rescan=False)
    if fit.sample is not None and truth_file is not None and report is not None:
        raise InputError("This graph is fitted in parts, so a report needs cross-validation: leave out --truth.")
    thresholds = read_thresholds(workspace, fit)
    if truth_file is not None:
        trial = against_file(workspace, read_targets(workspace), fit, truth_file, partial)
        return _measured(trial, fit, thresholds, truth_file, report)
    with sample_of(workspace, fit) as (sample, fit):
        try:
            trial = cross_validation(sample, read_targets(sample), fit)
        except InputError as error:
            if report is not None or not (audits := audit_records(thresholds, fit.settings.precision)):
                raise
            notes = [*precision_notes(thresholds, fit.settings.precision), str(error)]
            nothing = {"truth": None, "folds": None, "unit": "images", "count": 0, "left_out": 0}
            return {"method": "audit", **nothing, "overall": {}, "labels": {}, "notes": notes, "audits": audits}
        return _measured(trial, fit, thresholds, None, report)


def _measured(
    trial: Trial, fit: Fit, thresholds: dict[str, Threshold], truth_file: Path | None, report: Path | None
) -> dict[str, Any]:
    trial = replace(trial, settled={label: found.value for label, found in thresholds.items() if found.basis != "fit"})
    probabilities, tagged = trial.run(fit.settings, fit)
    result = {
        "method": "cross-validation" if truth_file is None else "truth",
        "truth": None if truth_file is None else str(truth_file),
        "folds": len(trial.hidden) or None,
        "unit": "pages" if trial.of_pages else "images",
        "count": len(trial.nodes),
        "left_out": trial.left_out,
        **_figures(trial, fit, probabilities, tagged),
        "audits": audit_records(thresholds, fit.settings.precision),
    }
    result["notes"] += precision_notes(thresholds, fit.settings.precision)
    if report is not None:
        from tagweave.outputs.report.findings import report_on

        report_on(trial, fit, probabilities, tagged, result, report)
    return result


def _figures(trial: Trial, fit: Fit, probabilities: Array, tagged: Array) -> dict[str, Any]:
    found = estimate(trial.y, probabilities, tagged, trial.groups)

    def figures(part: str, index: int | tuple[()]) -> dict[str, Any]:
        value, low, high = (getattr(side, part) for side in (found.value, found.low, found.high))
        defined = [name for name in value if math.isfinite(value[name][index])]
        intervals = {name: [float(low[name][index]), float(high[name][index])] for name in defined}
        return dict.fromkeys(value) | {name: float(value[name][index]) for name in defined} | {"intervals": intervals}

    positives, negatives = ((trial.y == value).sum(axis=0).tolist() for value in (1, 0))
    thresholds, notes = trial.thresholds(fit).tolist(), list(trial.notes)
    grouped = {label for group in fit.settings.taxonomy.groups for label in group}
    if lacking := negatives.count(0):
        notes.append(f'Labels with no "no" to test on ({lacking:,}) have a recall and no other figure.')
    if lacking := positives.count(0):
        notes.append(f'Labels with no "yes" to test on ({lacking:,}) stay out of the means over labels.')
    labels = {
        label: {
            "positives": positives[k],
            "negatives": negatives[k],
            "threshold": thresholds[k] if math.isfinite(thresholds[k]) and label not in grouped else None,
        }
        | figures("per_label", k)
        for k, label in enumerate(trial.labels)
    }
    return {"overall": figures("overall", ()), "labels": labels, "notes": notes}
