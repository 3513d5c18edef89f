"""Matching the rows of a label file to a workspace's images, pages and hosts."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from tagweave.errors import InputError
from tagweave.labels.files import LabelFile, read_labels
from tagweave.labels.files.matching import match_images, match_pages, without_logins
from tagweave.labels.history import History
from tagweave.labels.identity import known_spelling
from tagweave.labels.paths import Paths
from tagweave.labels.statements import CELL, VERDICT, Statements
from tagweave.labels.taxonomy import Taxonomy
from tagweave.progress import abridged, counted, say
from tagweave.workspace.catalog import Catalog
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.standing import Standing, Targets

_ROWS_SHOWN = 20


@dataclass(frozen=True)
class LabelImport:
    reading: str  # How the file was understood.
    labels: list[str]
    matched: int  # Distinct images, pages or hosts.
    unmatched: list[str]  # One line for each name that was left out, with its row and the cause.
    contradictions: list[str]  # One line for each yes and no on the same thing. The later row counts.
    unplaced: list[str] = field(repr=False)  # The names in `unmatched`.
    parents: dict[str, str | None]  # By child.


def with_parents(file: LabelFile, path: Path, history: History) -> LabelFile:
    """With each `animal>dog` as two labels."""
    if file.parents is not None:
        return file
    # A name with `>` that a file gave as one label stays one, also after a rename.
    whole = [old for old, new in history.former.items() if new and ">" in old]
    own = [label for label in file.labels if ">" not in label]
    try:
        paths = Paths.read(file.labels, [*history.labels, *whole, *own])
        Taxonomy().changed(paths.parents)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    label = pl.col("label").replace({text: levels[-1] for text, levels in paths.levels.items()})
    reading = " ".join([file.reading, *paths.remarks])
    verdicts = file.verdicts.with_columns(label)
    return replace(file, labels=paths.labels, verdicts=verdicts, reading=reading, parents=paths.parents)


def match_label_file(workspace: Workspace, path: Path, file: LabelFile) -> tuple[LabelImport, pl.DataFrame]:
    """How the file was read, and its verdicts: the columns of `VERDICT`, and `is_audit`."""
    file, key = with_parents(file, path, workspace.verdicts.history()), ["kind", "name"]
    names = file.verdicts.unique(key, keep="first", maintain_order=True).select(*key, "row")
    matches = pl.concat(
        _match(workspace.catalog, str(kind), group["name"], path.absolute().parent)
        for (kind,), group in names.group_by("kind")
    )
    names = names.join(matches, on=key, maintain_order="left")
    lost = names.filter(pl.col("subject").is_null()).select("row", "name", "problem")
    lost = lost.with_columns(without_logins(lost["name"]))
    unmatched = [f"row {row}: {name}: {problem}" for row, name, problem in lost.iter_rows()]
    found = names.drop_nulls("subject").drop("row", "problem")
    if found.is_empty():
        raise InputError(
            f"{path}: none of its rows matches any {file.subject} in the workspace.{_listed(unmatched, 3)}"
        )

    rows = file.verdicts.drop_nulls("label" if file.complete else ["label", "value"])
    rows = rows.join(found, on=key, maintain_order="left")
    rows, found = (table.with_columns(without_logins(table["name"])) for table in (rows, found))
    contradictions = _contradictions(rows)
    rows = rows.sort(pl.col("value").is_not_null(), maintain_order=True).unique(CELL, keep="last", maintain_order=True)
    listed = found.unique(["kind", "subject"], keep="first", maintain_order=True)
    others = listed.filter(file.complete).with_columns(label=pl.lit(None, pl.String), value=False, is_audit=False)
    verdicts = pl.concat(table.select(*VERDICT, "is_audit") for table in (others, rows))

    subjects = [counted(count, kind) for kind, count in listed.group_by("kind", maintain_order=True).len().iter_rows()]
    say(f"{path}: {file.reading}")
    say(f"Matched {', '.join(subjects)}, with {counted(len(file.labels), 'label')}.")
    if unmatched:
        say(f"Left out {len(unmatched):,}:{_listed(unmatched, _ROWS_SHOWN)}")
    if contradictions:
        times = counted(len(contradictions), "place")
        say(f"It contradicts itself in {times}, where the later row counts:{_listed(contradictions, _ROWS_SHOWN)}")
    unplaced, parents = lost["name"].to_list(), file.parents or {}
    return LabelImport(file.reading, file.labels, listed.height, unmatched, contradictions, unplaced, parents), verdicts


def _contradictions(rows: pl.DataFrame) -> list[str]:
    """Two names may be one image, so this shows only after the matching."""
    yeses, noes = (rows.filter(value=value).unique(CELL, keep="last") for value in (True, False))
    both = yeses.join(noes, on=CELL, suffix="_no").sort("row").select("label", "row", "name", "row_no", "name_no")
    return [
        f"{label}: yes in row {row} ({name}), no in row {other_row} ({other_name})"
        for label, row, name, other_row, other_name in both.iter_rows()
    ]


def _match(catalog: Catalog, kind: str, names: pl.Series, folder: Path) -> pl.DataFrame:
    """kind, name, subject (null where nothing matches), content_id, problem."""
    no_content = pl.lit(None, pl.String)
    if kind == "image":
        matches = match_images(names, catalog.named_images().select("address", "sha256", "path").collect(), folder)
        keys = catalog.images.select("sha256", "content_id").collect()
        matches = matches.join(keys, on="sha256", how="left").rename({"sha256": "subject"})
    elif kind == "page":
        matches = match_pages(names, catalog.pages.select("address").collect())
        matches = matches.with_columns(subject="address", content_id=no_content)
    else:
        present = pl.col("name").is_in(catalog.domains().collect()["domain"].implode())
        matches = names.to_frame("name").with_columns(
            subject=pl.when(present).then("name"), problem=pl.lit("no page is on this host"), content_id=no_content
        )
    return matches.select("name", "subject", "content_id", "problem", kind=pl.lit(kind))


def _listed(lines: list[str], most: int) -> str:
    return "".join(f"\n  {line}" for line in abridged(lines, most))


def targets_from_file(workspace: Workspace, path: Path, partial: bool = False) -> Targets:
    """A label file's verdicts, without storing them."""
    report, verdicts = match_label_file(workspace, path, read_labels(path, partial))
    history = workspace.verdicts.history()
    spelt = known_spelling(report.labels, history.labels)
    parents = {spelt[child]: parent and spelt[parent] for child, parent in report.parents.items()}
    statements = Statements.of_file(list(spelt.values()), verdicts.with_columns(pl.col("label").replace(spelt)))
    return Standing(workspace.catalog, History([]), statements).targets(taxonomy=history.taxonomy.changed(parents))
