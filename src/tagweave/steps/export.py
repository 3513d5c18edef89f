"""`tagweave export`: write the tags in any format, or write the verdicts."""

import shlex

import numpy as np
import polars as pl

from tagweave.errors import InputError
from tagweave.execution.runners import open_runner
from tagweave.outputs.export import selected_rows, write_rows, write_tags_to_sidecars
from tagweave.outputs.request import Export
from tagweave.outputs.rows import image_tags, table_parts, together
from tagweave.outputs.tables import TABLE_FORMATS, write_table
from tagweave.outputs.verdicts import verdict_table
from tagweave.progress import counted, say
from tagweave.review.audits.tallying import count_line, precision_notes
from tagweave.review.audits.thresholds import read_thresholds
from tagweave.workspace.fits import Fit
from tagweave.workspace.last_export import remember_tags, tag_changes
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.standing import Standing


def export(workspace: Workspace, fit: Fit, wanted: Export, is_own: bool = True, ray: str | None = None) -> None:
    """Unless the fit `is_own`, the thresholds that were chosen or proven in this workspace mean nothing for it."""
    standing = Standing.read(workspace)
    in_force = read_thresholds(workspace, fit, standing) if is_own else {}
    thresholds = np.array([found.value for found in in_force.values()]) if is_own else fit.thresholds
    tags = image_tags(standing, fit, thresholds)
    with open_runner(ray, workspace.path) as runner:
        batches = selected_rows(workspace, standing, fit, thresholds, wanted, tags, runner)
        if wanted.format == "xmp":
            former = standing.history.former if is_own else {}
            say(write_tags_to_sidecars(together(batches), wanted, standing, fit.settings.taxonomy, former))
        else:
            write_rows(workspace, batches, wanted)
    if fit.labels:
        say("\n".join([count_line(fit.labels, tags.tagged), *precision_notes(in_force, fit.settings.precision)]))
        if is_own and (changes := tag_changes(workspace, fit.labels, tags.tagged)):
            say(str(changes))
        if is_own and wanted.is_record:
            remember_tags(workspace, fit.labels, tags.tagged)


def table(workspace: Workspace, fit: Fit, wanted: Export) -> pl.DataFrame:
    """What `export` would write."""
    standing = Standing.read(workspace)
    thresholds = np.array([found.value for found in read_thresholds(workspace, fit, standing).values()])
    return pl.concat(table_parts(together(selected_rows(workspace, standing, fit, thresholds, wanted))), rechunk=True)


def export_verdicts(workspace: Workspace, wanted: Export) -> None:
    if wanted != Export(wanted.output, wanted.format) or wanted.format not in TABLE_FORMATS:
        raise InputError("--verdicts writes a table of its own, as CSV, Parquet or JSON Lines, and takes only -o.")
    verdicts = verdict_table(Standing.read(workspace))
    write_table([verdicts], wanted.output, "csv" if wanted.format == "text" else wanted.format)
    if wanted.output:
        say(f"Wrote {counted(verdicts.height, 'verdict')} to {wanted.output}.")
    if groups := workspace.verdicts.history().taxonomy.groups:
        options = " ".join(f"--one-of {shlex.quote(','.join(group))}" for group in groups)
        say(f"The table cannot hold groups. In another workspace, give `fit` {options}.")
