"""An evaluation as plain text."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from rich.cells import cell_len

from tagweave.outputs.report.wording import OVERALL, PER_LABEL, change, headline, interval, number, variant_title
from tagweave.progress import printable

_WIDTH = 100


def evaluation_text(result: Mapping[str, Any]) -> str:
    """Tables of what `evaluate` returned. The overall figures come last, where a long table leaves them in view."""
    labels = [
        [label, f"{row['positives']:,}", *(_with_interval(row, name, 2) for name, _ in PER_LABEL)]
        for label, row in result["labels"].items()
    ]
    overall = result["overall"]
    if not labels:
        return _notes(result)
    parts = [
        _table([["Label", "Yes", *(title for _, title in PER_LABEL)], *labels]),
        _table(
            [
                ["Overall", "Value (95% interval)"],
                *([title, _with_interval(overall, name, 3)] for name, title, _ in OVERALL if overall[name] is not None),
            ]
        ),
    ]
    if signals := result.get("signals"):
        rows = [
            [variant_title(row["use"], result), number(row["map"]), change(row["change"]["map"])] for row in signals
        ]
        parts.append(_table([["Refitted", "mAP", "Change"], *rows]))
    return "\n\n".join([*parts, _notes(result)])


def _notes(result: Mapping[str, Any]) -> str:
    return "\n".join(
        textwrap.fill(printable(line), _WIDTH, break_long_words=False, break_on_hyphens=False)
        for line in [headline(result), *result["notes"]]
    )


def _with_interval(figures: Mapping[str, Any], name: str, digits: int) -> str:
    ends = interval(figures, name, digits)
    return number(figures[name], digits) + (f" ({ends})" if ends else "")


def _table(rows: Sequence[Sequence[str]]) -> str:
    cells = [[printable(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    padded = ([cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)] for row in cells)
    return "\n".join("  ".join(row).rstrip() for row in padded)
