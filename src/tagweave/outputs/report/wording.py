"""What the figures are called, and how they are written."""

import math
from collections.abc import Mapping
from typing import Any

from tagweave.progress import counted

# Key, title and meaning.
OVERALL = (
    ("map", "mAP", "Mean average precision: how clean the top of each label's ranking is"),
    ("map11", "mAP, 11-point", "The same, interpolated as in Pascal VOC 2007"),
    ("auc", "AUC", "The chance that a yes scores above a no, averaged over labels"),
    ("macro_precision", "Macro precision", "The share of a label's tags that are right, averaged over labels"),
    ("macro_recall", "Macro recall", "The share of a label's examples that are tagged, averaged over labels"),
    ("macro_f1", "Macro F1", "Precision and recall in one figure, averaged over labels"),
    ("micro_precision", "Micro precision", "The share of all tags that are right"),
    ("micro_recall", "Micro recall", "The share of all true labels that are tagged"),
    ("micro_f1", "Micro F1", "Those two in one figure"),
    ("accuracy", "Jaccard accuracy", "An image's right tags, over its tags and true labels together"),
    ("precision", "Precision per image", "The share of an image's tags that are right"),
    ("recall", "Recall per image", "The share of an image's true labels that are tagged"),
    ("f1", "F1 per image", "Those two in one figure"),
    ("hamming_loss", "Hamming loss", "The share of all yes-or-no decisions that are wrong; lower is better"),
    ("calibration_error", "Calibration error", "The mean gap between stated chance and outcome; lower is better"),
    ("brier", "Brier score", "The mean squared error of the probabilities; lower is better"),
)
PER_LABEL = (("ap", "AP"), ("auc", "AUC"), ("precision", "Precision"), ("recall", "Recall"), ("f1", "F1"))
HEADLINE = ("map", "auc", "macro_precision", "macro_recall", "macro_f1", "calibration_error")
UNDEFINED = "-"


def number(value: float | None, digits: int = 3) -> str:
    return UNDEFINED if value is None else f"{value:.{digits}f}"


def interval(figures: Mapping[str, Any], name: str, digits: int = 3) -> str:
    return "-".join(number(end, digits) for end in figures["intervals"].get(name, ()))


def change(value: float) -> str:
    return f"{value:+z.3f}"


def chance(probability: float) -> str:
    return "under 0.1%" if probability < 0.001 else "over 99.9%" if probability > 0.999 else f"{probability:.1%}"


def headline(result: Mapping[str, Any]) -> str:
    if result["method"] == "audit":
        return "Measured by the audits alone."
    size = f"{counted(result['count'], result['unit'].removesuffix('s'))} and {counted(len(result['labels']), 'label')}"
    if result["truth"]:
        return f"Measured against {result['truth']}, on {size}."
    return f"Measured by {result['folds']}-fold cross-validation with whole pages held out, on {size}."


def variant_title(use: list[str], result: Mapping[str, Any]) -> str:
    every = {signal for row in result["signals"] for signal in row["use"]}
    return f"{use[0].capitalize()} alone" if len(use) == 1 else f"Without {' and '.join(sorted(every - set(use)))}"


def threshold_text(value: float, basis: str) -> str:
    return "one of" if basis == "group" else "over 1" if value > 1 else f"{value:.{2 if 0.01 < value < 0.99 else 4}f}"


def audit_sentence(audit: Mapping[str, Any]) -> str:
    """Of one of the `audits` of `status` and `evaluate`."""
    basis, wanted = audit["basis"], audit["wanted"]
    waiting = f" ({audit['waiting']:,} more wait for a gap in the queue)" if audit["waiting"] else ""
    where = "In its group" if basis == "group" else f"At the threshold {threshold_text(audit['threshold'], basis)}"
    if audit["precision"] is None:
        found = "no tagged image has been checked" if audit["tagged"] else "the model tags nothing"
    elif audit["checked"] == audit["tagged"]:
        found = f"precision is {audit['precision']:.2f}, with all {counted(audit['tagged'], 'tag')} checked"
    else:
        bound = math.floor(100 * audit["bound"] + 1e-9) / 100
        found = f"precision is {audit['precision']:.2f}, and at least {bound:.2f} with 95% confidence"
    parts = [f"{counted(audit['answers'], 'audit answer')}{waiting}.", f"{where}, {found}."]
    if basis == "proven":
        parts.append(f"That proves {wanted:g}.")
    elif basis == "raised":
        parts.append(f"The fit's own threshold fell short of {wanted:g}, and none is proven.")
    elif basis == "fit" and wanted is not None:
        parts.append(f"The threshold is an estimate for {wanted:g}.")
    if audit["needed"]:
        parts.append(f"A proof needs about {audit['needed']:,} more answers.")
    return " ".join(parts)
