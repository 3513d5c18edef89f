"""Importing a label file: match its rows to the catalog, and log what is new in it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from tagweave.errors import InputError
from tagweave.labels.changes import changes
from tagweave.labels.entries import Given, Imported, Source
from tagweave.labels.history import History
from tagweave.labels.identity import known_spelling, label_key
from tagweave.labels.paths import Paths
from tagweave.labels.placing import describe_change
from tagweave.labels.statements import VERDICT
from tagweave.labels.taxonomy import Taxonomy
from tagweave.progress import abridged, counted, say
from tagweave.workspace.catalog import Catalog
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.label_files import find_file, relative_path

if TYPE_CHECKING:
    from tagweave.labels.files import LabelFile

_ROWS_SHOWN = 20
_CELL = ["kind", "subject", "label"]
_SOURCES: dict[bool, Source] = {False: "file", True: "audit"}


@dataclass(frozen=True)
class LabelImport:
    reading: str  # How the file was understood.
    labels: list[str]
    matched: int  # Distinct images, pages or hosts.
    unmatched: list[str]  # One line for each name that was left out, with its row and the cause.
    contradictions: list[str]  # One line for each yes and no on the same thing. The later row counts.
    unplaced: list[str] = field(repr=False)  # The names in `unmatched`.
    parents: dict[str, str | None]  # By child.


def import_labels(workspace: Workspace, path: Path, partial: bool = False) -> LabelImport:
    report, verdicts = match_label_file(workspace, path, partial)
    store, path = workspace.verdicts, path.resolve()
    with store.writing():
        file = find_file(store.history(), path, workspace.path) or store.last() + 1
        history, stored = store.read(file)
        renamed, known = history.read_as(file), known_spelling(report.labels, history.labels)
        read_as = {label: renamed.get(label_key(label), known[label]) for label in report.labels}
        labels = list(dict.fromkeys(read_as.values()))

        parents = {read_as[child]: parent and read_as[parent] for child, parent in report.parents.items()}
        parents = {child: parent for child, parent in parents.items() if child != parent}  # After a merge.
        imported = Imported(file, str(path), relative_path(path, workspace.path), read_as, parents)
        taxonomy = _taxonomy_after(history, imported)

        earlier = stored.following(workspace.catalog.images).rows
        earlier = earlier.filter(pl.col("label").is_in(labels).fill_null(True))
        if report.unplaced and earlier["name"].has_nulls():
            earlier = _without_nameless_absentees(earlier, workspace.catalog)
        present = _sparing_parents(verdicts.with_columns(pl.col("label").replace(read_as)), taxonomy, labels)
        added, withdrawn = changes(earlier, present, pl.Series(report.unplaced, dtype=pl.String))
        is_new = bool(added.height or len(withdrawn)) or set(labels) != set(renamed.values())
        is_new |= taxonomy != history.taxonomy
        if is_new or imported != history.imports[file][1]:
            store.append(imported, withdrawn=withdrawn, refit=is_new)
        for (is_audit,), rows in added.group_by("is_audit", maintain_order=True):
            given = Given(
                rows["label"].drop_nulls().unique(maintain_order=True).to_list(), _SOURCES[bool(is_audit)], file=file
            )
            store.append(given, rows.select(VERDICT.names()).iter_rows())

    for own, label in read_as.items():
        if label_key(own) != label_key(label):
            say(f"Its label {own!r} is read as {label!r}, as it was renamed.")
    for remark in describe_change(history.taxonomy, taxonomy):
        say(remark)
    if file in history.imports:
        change = f"{counted(added.height, 'verdict')} new and {len(withdrawn):,} withdrawn" if is_new else "no change"
        say(f"Since its last import: {change}. Corrections made since then stand, where the file is the same.")
    return replace(report, labels=labels, parents=parents)


def read_label_file(path: Path, partial: bool, history: History) -> "LabelFile":
    """With each `animal>dog` as two labels."""
    from tagweave.labels.files import read_labels

    file = read_labels(path, partial)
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


def _taxonomy_after(history: History, imported: Imported) -> Taxonomy:
    """Only the parents that are new in the file must fit the workspace's. Later changes stand over the others."""
    earlier = history.imports[imported.file][1].parents if imported.file in history.imports else {}
    try:
        history.taxonomy.changed(dict(pair for pair in imported.parents.items() if pair not in earlier.items()))
    except InputError as error:
        raise InputError(f"{imported.path} does not fit the workspace's labels. {error}") from None
    return history.after([imported]).taxonomy


def _without_nameless_absentees(verdicts: pl.DataFrame, catalog: Catalog) -> pl.DataFrame:
    """Format 1 did not keep what a file called a subject, so any that is away may be a row that matches nothing."""
    known = (catalog.images, "sha256"), (catalog.pages, "address"), (catalog.domains(), "domain")
    present = pl.concat(table.select(subject=column) for table, column in known).collect()["subject"]
    return verdicts.filter(pl.col("name").is_not_null() | pl.col("subject").is_in(present.implode()))


def _sparing_parents(verdicts: pl.DataFrame, taxonomy: Taxonomy, labels: list[str]) -> pl.DataFrame:
    """A list that names a child does not say no to its parents by leaving them out."""
    listed = set(labels)
    pairs = [(label, above) for label in labels for above in taxonomy.path(label)[:-1] if above in listed]
    if not pairs or not verdicts["label"].has_nulls():
        return verdicts
    above = pl.DataFrame(pairs, ["label", "above"], orient="row")
    spared = verdicts.filter("value").join(above, on="label", maintain_order="left")
    spared = spared.with_columns(label="above", value=pl.lit(None, pl.Boolean)).drop("above")
    spared = spared.unique(_CELL, maintain_order=True).join(verdicts, on=_CELL, how="anti", maintain_order="left")
    return pl.concat([verdicts, spared])


def match_label_file(workspace: Workspace, path: Path, partial: bool) -> tuple[LabelImport, pl.DataFrame]:
    """How the file was read, and its verdicts: the columns of `VERDICT`, and `is_audit`."""
    from tagweave.labels.files.matching import without_logins

    file, key = read_label_file(path, partial, workspace.verdicts.history()), ["kind", "name"]
    names = file.verdicts.unique(key, keep="first", maintain_order=True).select(*key, "row")
    matches = pl.concat(
        _match(workspace.catalog, str(kind), group["name"]) for (kind,), group in names.group_by("kind")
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
    rows = rows.sort(pl.col("value").is_not_null(), maintain_order=True).unique(_CELL, keep="last", maintain_order=True)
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
    yeses, noes = (rows.filter(value=value).unique(_CELL, keep="last") for value in (True, False))
    both = yeses.join(noes, on=_CELL, suffix="_no").sort("row").select("label", "row", "name", "row_no", "name_no")
    return [
        f"{label}: yes in row {row} ({name}), no in row {other_row} ({other_name})"
        for label, row, name, other_row, other_name in both.iter_rows()
    ]


def _match(catalog: Catalog, kind: str, names: pl.Series) -> pl.DataFrame:
    """kind, name, subject (null where nothing matches), content_id, problem."""
    from tagweave.labels.files.matching import match_images, match_pages

    no_content = pl.lit(None, pl.String)
    if kind == "image":
        matches = match_images(names, catalog.named_images().select("address", "sha256", "path").collect())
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
