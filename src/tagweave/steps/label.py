"""`tagweave label`: log what is new in a label file."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from tagweave.errors import InputError
from tagweave.labels.changes import changes
from tagweave.labels.entries import Given, Imported, Source
from tagweave.labels.files import LabelFile
from tagweave.labels.history import History
from tagweave.labels.identity import known_spelling, label_key
from tagweave.labels.placing import describe_change
from tagweave.labels.statements import CELL, VERDICT
from tagweave.labels.taxonomy import Taxonomy
from tagweave.progress import counted, say
from tagweave.workspace.catalog import Catalog
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.importing import LabelImport, match_label_file
from tagweave.workspace.verdicts.label_files import find_file, relative_path

_SOURCES: dict[bool, Source] = {False: "file", True: "audit"}


def import_labels(workspace: Workspace, path: Path, content: LabelFile) -> LabelImport:
    report, verdicts = match_label_file(workspace, path, content)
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
    spared = spared.unique(CELL, maintain_order=True).join(verdicts, on=CELL, how="anti", maintain_order="left")
    return pl.concat([verdicts, spared])
