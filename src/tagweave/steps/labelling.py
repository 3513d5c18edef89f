"""Importing a label file: match its rows to the catalog, and store them as verdicts."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tagweave.errors import InputError
from tagweave.labels.identity import known_spelling
from tagweave.progress import abridged, say
from tagweave.workspace.catalog import Catalog
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts import Verdict

_UNMATCHED_ROWS_SHOWN = 20


@dataclass(frozen=True)
class LabelImport:
    reading: str  # How the file was understood.
    labels: list[str]
    matched: int  # Distinct images, pages or hosts.
    unmatched: list[str]  # One line for each name that was left out, with its row and the cause.
    verdicts: list[Verdict]


def import_labels(workspace: Workspace, path: Path, partial: bool = False) -> LabelImport:
    matched = match_label_file(workspace, path, partial)
    workspace.verdicts.record(matched.verdicts, matched.labels, file=str(path.resolve()))
    return matched


def match_label_file(workspace: Workspace, path: Path, partial: bool) -> LabelImport:
    from tagweave.sources.labels import read_labels

    file = read_labels(path, partial)
    names = file.verdicts.unique("name", keep="first", maintain_order=True).select("name", "row")
    names = names.join(_match(workspace.catalog, file.subject, names["name"]), on="name", maintain_order="left")
    lost = names.filter(pl.col("subject").is_null()).select("row", "name", "problem")
    unmatched = [f"row {row}: {name}: {problem}" for row, name, problem in lost.iter_rows()]
    found = names.drop_nulls("subject")
    if found.is_empty():
        raise InputError(
            f"{path}: none of its rows matches any {file.subject} in the workspace.{_listed(unmatched, 3)}"
        )

    spelling = known_spelling(file.labels, workspace.verdicts.labels())
    rows = file.verdicts.drop_nulls(["label", "value"] if not file.complete else "label").join(
        found.drop("row"), on="name", maintain_order="left"
    )
    rows = rows.select("subject", pl.col("label").replace(spelling), "value", "content_id")
    listed = found.select("subject", "content_id").unique(maintain_order=True)
    others = [Verdict(file.subject, name, None, False, key) for name, key in listed.iter_rows() if file.complete]
    verdicts = others + [Verdict(file.subject, *row) for row in rows.iter_rows()]
    say(f"{path}: {file.reading}")
    say(f"Matched {listed.height:,} {file.subject}s, with {len(spelling):,} labels.")
    if unmatched:
        say(f"Left out {len(unmatched):,}:{_listed(unmatched, _UNMATCHED_ROWS_SHOWN)}")
    return LabelImport(file.reading, list(spelling.values()), listed.height, unmatched, verdicts)


def _match(catalog: Catalog, kind: str, names: pl.Series) -> pl.DataFrame:
    """name, subject (null where nothing matches), content_id, problem."""
    from tagweave.sources.labels.matching import match_images, match_pages

    if kind == "image":
        matches = match_images(names, catalog.named_images().select("address", "sha256", "path").collect())
        keys = catalog.images.select("sha256", "content_id").collect()
        return matches.join(keys, on="sha256", how="left").rename({"sha256": "subject"})
    if kind == "page":
        matches = match_pages(names, catalog.pages.select("address").collect()).rename({"address": "subject"})
    else:
        present = pl.col("name").is_in(catalog.domains().collect()["domain"].implode())
        matches = names.to_frame("name").with_columns(
            subject=pl.when(present).then("name"), problem=pl.lit("no page is on this host")
        )
    return matches.with_columns(content_id=pl.lit(None, pl.String))


def _listed(lines: list[str], most: int) -> str:
    return "".join(f"\n  {line}" for line in abridged(lines, most))
