"""From a fit to its selected rows, and from rows to any format."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from tagweave.arrays import Array
from tagweave.errors import InputError
from tagweave.files import atomic, filling
from tagweave.labels.identity import known_spelling
from tagweave.labels.taxonomy import Taxonomy
from tagweave.outputs.details import image_batches
from tagweave.outputs.request import Export
from tagweave.outputs.rows import (
    ImageTags,
    ScoredRows,
    host_rows,
    image_tags,
    page_rows,
    table_parts,
    together,
    year_rows,
)
from tagweave.outputs.selection import select
from tagweave.outputs.tables import opened, write_table
from tagweave.progress import counted, say, task
from tagweave.sources.discovery import lies_in
from tagweave.sources.folders.walking import IGNORE_FILE
from tagweave.sources.rows import FRAME_ENDING
from tagweave.workspace.fits import Fit
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.standing import Standing

if TYPE_CHECKING:
    from tagweave.execution.ray_runner import RayRunner


def selected_rows(
    workspace: Workspace,
    standing: Standing,
    fit: Fit,
    thresholds: Array,
    wanted: Export,
    tags: ImageTags | None = None,
    runner: "RayRunner | None" = None,
) -> Iterator[ScoredRows]:
    """In one or more batches. `tags` spares a caller that has them already."""
    tagged, confirmed = tags or image_tags(standing, fit, thresholds)
    batches: Iterable[ScoredRows]
    if wanted.per in ("page", "host"):
        scored = page_rows(standing, fit, thresholds, tagged)
        batches = [host_rows(standing, fit, scored, tagged) if wanted.per == "host" else scored]
    else:
        batches = (
            ScoredRows(rows, ["image", "sha256"], fit.labels, fit.probabilities, tagged, confirmed)
            for rows in image_batches(workspace.catalog, every_capture=wanted.per != "image", runner=runner)
        )
    if wanted.per == "year":
        batches = [year_rows(together(replace(each, rows=each.rows["node", "captured"]) for each in batches))]
    for scored in select(workspace, batches, wanted.selection):
        yield replace(scored, vectors=workspace.vectors.matrix()) if wanted.vectors else scored


def write_rows(workspace: Workspace, batches: Iterator[ScoredRows], wanted: Export) -> None:
    """In any format but XMP."""
    catalog, output = workspace.catalog, wanted.output
    if output and wanted.format in ("files", "webdataset"):
        count, noun = _copy_out(workspace, together(batches), wanted, output), "picture"
    elif output and wanted.format == "gallery":
        from tagweave.outputs.gallery import Section, write_gallery

        count, noun = write_gallery(catalog, [Section(together(batches))], output), "picture"
    elif wanted.format == "cdxj":
        from tagweave.outputs.cdxj import write_index

        scored = together(batches)
        with opened(output) as file:
            count, noun = write_index(catalog, scored, file), "capture"
    else:
        with task("Writing", unit="rows") as advance:
            parts = (part for batch in batches for part in table_parts(batch, advance))
            count, noun = write_table(parts, output, wanted.format), "row"
    if output:
        say(f"Wrote {counted(count, noun)} to {output}.")


def _copy_out(workspace: Workspace, scored: ScoredRows, wanted: Export, output: Path) -> int:
    from tagweave.outputs.copies import write_files, write_shards

    holder = next((each.name for key, each in workspace.manifest.sources.items() if lies_in(output, key)), None)
    if holder and wanted.is_one_shard:
        raise InputError(f"{output} would become part of the source {holder}. Name a folder, or a file elsewhere.")
    with atomic(output) if wanted.is_one_shard else filling(output) as partial:
        if holder:
            (partial / IGNORE_FILE).touch()
        count = (write_files if wanted.format == "files" else write_shards)(workspace.catalog, scored, partial)
    if holder:
        say(f"{output} lies in the source {holder}. Its file {IGNORE_FILE} keeps the copies from being read again.")
    return count


def write_tags_to_sidecars(
    scored: ScoredRows, wanted: Export, standing: Standing, taxonomy: Taxonomy, former: dict[str, str | None]
) -> str:
    """Returns what was done. The time of each yes tells whether it came before the tag was deleted from a sidecar."""
    from tagweave.outputs.sidecars import write_sidecars

    assert wanted.output is not None
    spelt = {own: label for label, own in known_spelling(scored.labels, standing.labels).items()}
    label = standing.label().replace_strict(spelt, default=None, return_dtype=pl.String)
    yeses = standing.images.filter("value").select("node", confirmed=label, confirmed_at=standing.time()).drop_nulls()
    column = yeses["confirmed"].cast(pl.Enum(scored.labels)).to_physical().to_numpy()
    yeses = yeses.filter(scored.confirmed[yeses["node"].to_numpy(), column])  # Less those that were overruled.
    tags = pl.concat(part.select("tags") for part in table_parts(scored))
    rows = scored.rows.select("node", "path", address="image").hstack(tags)
    if standing.labels:  # A run without a workspace must not clear the marks that one with verdicts made.
        rows = rows.join(yeses.group_by("node").all(), "node", "left", maintain_order="left")
    return str(
        write_sidecars(_by_file(rows), scored.labels, wanted.output, wanted.short_sidecar_names, former, taxonomy)
    )


def _by_file(rows: pl.DataFrame) -> pl.DataFrame:
    """A video has the tags of all its frames."""
    is_frame, lists = pl.col("address").str.contains(FRAME_ENDING), pl.col(pl.List(pl.String))
    frames = rows.filter(is_frame).with_columns(pl.col("address").str.replace(FRAME_ENDING, ""), lists.fill_null([]))
    clips = frames.group_by("address", maintain_order=True).agg(
        pl.col("node", "path").first(), lists.explode().drop_nulls()
    )
    return pl.concat([rows.filter(~is_frame), clips.select(rows.columns)])
