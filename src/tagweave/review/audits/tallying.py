"""What a fit tags, in words: each label's count and threshold, and how sure its precision is."""

from collections.abc import Mapping

from rich.cells import cell_len

from tagweave.labels.rules import Mask
from tagweave.outputs.report.wording import audit_sentence, threshold_text
from tagweave.progress import abridged, counted
from tagweave.review.audits.proof import answers_to_prove
from tagweave.review.audits.thresholds import Threshold, audit_records

_WIDTH = 100
_LABELS_IN_LINE = 12
_LABELS_IN_TABLE = 200
_REMARKS = {"chosen": " chosen", "proven": " proven", "raised": " raised"}


def count_line(labels: list[str], tagged: Mask) -> str:
    counts = sorted(zip(labels, tagged.sum(axis=0), strict=True), key=lambda pair: -pair[1])
    listed = [f"{label} {count:,}" for label, count in counts[:_LABELS_IN_LINE]]
    more = f" and {len(labels) - len(listed):,} more labels" if len(labels) > len(listed) else ""
    return f"{_total(tagged)}: {', '.join(listed)}{more}."


def count_table(thresholds: Mapping[str, Threshold], tagged: Mask) -> str:
    """In as many columns as fit, the commonest label first."""
    rows = sorted(zip(thresholds.items(), tagged.sum(axis=0), strict=True), key=lambda row: -row[1])
    digits = len(f"{rows[0][1]:,}")
    cells = [
        f"{count:{digits},} {label} ({threshold_text(found.value, found.basis)}{_REMARKS.get(found.basis, '')})"
        for (label, found), count in rows
    ]
    cells = abridged(cells, _LABELS_IN_TABLE)
    width = max(map(cell_len, cells)) + 2
    height = -(-len(cells) // max(_WIDTH // width, 1))
    lines = ("".join(cell + " " * (width - cell_len(cell)) for cell in cells[row::height]) for row in range(height))
    return "\n  ".join([f"{_total(tagged)}. Each label's count and threshold:", *map(str.rstrip, lines)])


def precision_notes(thresholds: Mapping[str, Threshold], wanted: float | None) -> list[str]:
    """A sentence for each audited label, and one for those whose precision is only the model's own estimate."""
    notes = [f"{label}: {audit_sentence(record)}" for label, record in audit_records(thresholds, wanted).items()]
    unaudited = [label for label, found in thresholds.items() if found.basis == "fit" and not found.evidence]
    if wanted is not None and unaudited:
        which = counted(len(unaudited), "label") if len(unaudited) > 1 else unaudited[0]
        notes.append(
            f"For {which}, a precision of {wanted:g} is the model's estimate. About {answers_to_prove(wanted):,} "
            "audit answers a label, in `tagweave review`, would prove it."
        )
    if wanted is not None and any(found.basis == "group" for found in thresholds.values()):
        notes.append("The labels of a one-of group have no threshold, so --precision does not apply to them.")
    return notes


def _total(tagged: Mask) -> str:
    return f"Tagged {tagged.any(axis=1).sum():,} of {len(tagged):,} images"
