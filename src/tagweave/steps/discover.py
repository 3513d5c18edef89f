"""`tagweave discover`: suggest labels for a collection that has none."""

from pathlib import Path

import numpy as np
import polars as pl

from tagweave.errors import InputError
from tagweave.outputs.tables import opened
from tagweave.progress import counted, say
from tagweave.scoring.discovery import Discovery, Suggestion, discover_labels
from tagweave.workspace.store import Workspace

_MOST_LABELS = 1000
_PICTURES_A_LABEL = 12
_PICTURES_A_REPORT = 2000


def check_request(top: int, output: Path | None, report: Path | None) -> None:
    if not 1 <= top <= _MOST_LABELS:
        raise InputError(f"--top must be from 1 to {_MOST_LABELS:,}, not {top}.")
    if output and output.is_dir():
        raise InputError(f"{output} is a folder. Name a file for the labels, such as names.txt.")
    if report and (report.is_dir() or report.suffix.lower() not in (".html", ".htm")):
        raise InputError(f"{report}: the report is one HTML file, so give a name that ends in .html.")


def discover(workspace: Workspace, top: int, output: Path | None, report: Path | None) -> pl.DataFrame:
    found = discover_labels(workspace, top)
    if found.sampled < found.total:
        say(f"The counts are estimates, from {found.sampled:,} of {found.total:,} images.")
    if not found.suggestions:
        say("No word of the vocabulary plainly fits these pictures.")
    if report:
        _write_report(workspace, found, report)
        say(f"Wrote each label's pictures to {report}.")
    if output:
        with opened(output) as file:
            file.writelines(f"{each.label}\n".encode() for each in found.suggestions)
        say(f"Wrote {counted(len(found.suggestions), 'label')} to {output}. Edit it, and give it to --names.")
    rows = [(each.label, each.images) for each in found.suggestions]
    return pl.DataFrame(rows, {"label": pl.String, "count": pl.Int64}, orient="row")


def _write_report(workspace: Workspace, found: Discovery, path: Path) -> None:
    from tagweave.outputs.details import image_rows
    from tagweave.outputs.gallery import Section, write_gallery
    from tagweave.outputs.rows import ScoredRows

    catalog, groups = workspace.catalog, [*found.suggestions, *found.unnamed]
    rows = image_rows(catalog).unique("node", keep="first").sort("node")
    most = min(_PICTURES_A_LABEL, _PICTURES_A_REPORT // max(len(groups), 1))

    def section(group: Suggestion) -> Section:
        # From the best to the weakest, so that the pictures show what the count includes.
        shown = np.linspace(0, len(group.examples) - 1, min(most, len(group.examples))).round().astype(int)
        scored = ScoredRows.unlabelled(rows[group.examples[shown]], catalog.image_count)
        return Section(scored, group.label or "No word fits", f"about {counted(group.images, 'image')}")

    write_gallery(
        catalog, [section(group) for group in groups] or [Section(ScoredRows.unlabelled(rows.clear(), 0))], path
    )
