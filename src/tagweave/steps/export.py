"""`tagweave export`: write tags as a table or as sidecars, or write the verdicts."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from tagweave.errors import InputError
from tagweave.labels.identity import known_spelling
from tagweave.labels.taxonomy import Taxonomy
from tagweave.outputs.rows import ScoredRows, host_rows, image_rows, image_tags, page_rows, ranked, table_parts
from tagweave.outputs.tables import output_format, write_table
from tagweave.outputs.verdicts import verdict_table
from tagweave.progress import counted, say
from tagweave.review.audits.tallying import count_line, precision_notes
from tagweave.review.audits.thresholds import read_thresholds
from tagweave.workspace.fits import Fit
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.standing import Standing


@dataclass(frozen=True)
class Export:
    """What to write, checked before any long work."""

    output: Path | None
    format: str
    per: str = "image"
    rank: str | None = None
    vectors: bool = False
    short_sidecar_names: bool = False

    @classmethod
    def checked(
        cls,
        output: Path | None,
        format: str | None = None,
        per: str = "image",
        rank: str | None = None,
        vectors: bool = False,
        short_sidecar_names: bool = False,
    ) -> "Export":
        export = cls(output, output_format(output, format), per, rank, vectors, short_sidecar_names)
        if per not in ("image", "page", "host"):
            raise InputError(f"Rows are per image, page or host, not per {per!r}.")
        if per != "image" and (vectors or format == "xmp"):
            raise InputError("Vectors and XMP sidecars belong to images, so they do not go with --per page or host.")
        if format == "xmp" and (vectors or rank):
            raise InputError("XMP sidecars hold tags alone, so they do not go with --vectors or --rank.")
        return replace(export, format="csv") if vectors and export.format == "text" else export

    @property
    def table(self) -> Path | None:
        """The file that this export replaces, if it writes one."""
        return None if self.format == "xmp" else self.output


def export(workspace: Workspace, fit: Fit, wanted: Export, is_own: bool = True) -> None:
    """Unless the fit `is_own`, the thresholds that were chosen or proven in this workspace mean nothing for it."""
    standing = Standing.read(workspace)
    in_force = read_thresholds(workspace, fit, standing) if is_own else {}
    thresholds = np.array([found.value for found in in_force.values()]) if is_own else fit.thresholds
    tagged, said = image_tags(standing, fit, thresholds)
    if wanted.per == "image":
        rows = image_rows(workspace.catalog)
        scored = ScoredRows(rows, ["image", "sha256"], fit.labels, fit.probabilities, tagged, said == 1)
    else:
        scored = page_rows(standing, fit, thresholds, tagged)
        scored = host_rows(standing, fit, scored, tagged) if wanted.per == "host" else scored
    if wanted.rank is not None:
        scored = ranked(scored, wanted.rank)

    if wanted.format == "xmp":
        _write_sidecars(scored, wanted, standing, fit.settings.taxonomy, standing.history.former if is_own else {})
    else:
        parts = table_parts(scored, workspace.vectors.matrix() if wanted.vectors else None)
        write_table((part.drop("path", strict=False) for part in parts), wanted.output, wanted.format)
        if wanted.output:
            say(f"Wrote {scored.rows.height:,} rows to {wanted.output}.")
    if fit.labels:
        say("\n".join([count_line(fit.labels, tagged), *precision_notes(in_force, fit.settings.precision)]))


def export_verdicts(workspace: Workspace, wanted: Export) -> None:
    if wanted != Export(wanted.output, wanted.format) or wanted.format == "xmp":
        raise InputError("--verdicts writes a table of its own, as CSV, Parquet or JSON Lines, and takes only -o.")
    table = verdict_table(Standing.read(workspace))
    write_table([table], wanted.output, "csv" if wanted.format == "text" else wanted.format)
    if wanted.output:
        say(f"Wrote {counted(table.height, 'verdict')} to {wanted.output}.")
    if groups := workspace.verdicts.history().taxonomy.groups:
        options = " ".join(f"--one-of {shlex.quote(','.join(group))}" for group in groups)
        say(f"The table cannot hold groups. In another workspace, give `fit` {options}.")


def _write_sidecars(
    scored: ScoredRows, wanted: Export, standing: Standing, taxonomy: Taxonomy, former: dict[str, str | None]
) -> None:
    """The time of each yes tells whether it came before or after the tag was deleted from a sidecar."""
    from tagweave.outputs.sidecars import write_sidecars

    assert wanted.output is not None
    spelt = {own: label for label, own in known_spelling(scored.labels, standing.labels).items()}
    label = standing.label().replace_strict(spelt, default=None, return_dtype=pl.String)
    yeses = standing.images.filter("value").select("node", confirmed=label, confirmed_at=standing.time()).drop_nulls()
    column = yeses["confirmed"].cast(pl.Enum(scored.labels)).to_physical().to_numpy()
    yeses = yeses.filter(scored.confirmed[yeses["node"].to_numpy(), column])  # Less those that were overruled.
    rows = pl.concat(part.select("path", "tags", address="image") for part in table_parts(scored))
    if standing.labels:  # A run without a workspace must not clear the marks that one with verdicts made.
        rows = rows.hstack([scored.rows["node"]]).join(
            yeses.group_by("node").all(), "node", "left", maintain_order="left"
        )
    say(str(write_sidecars(rows, scored.labels, wanted.output, wanted.short_sidecar_names, former, taxonomy)))
