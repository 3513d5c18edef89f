"""The three shapes of a label table: a list, verdicts, and a matrix."""

import re
from dataclasses import replace
from typing import get_args

import polars as pl

from tagweave.errors import InputError
from tagweave.labels.entries import Source
from tagweave.labels.files import values
from tagweave.labels.files.label_file import LabelFile, assemble, other_labels
from tagweave.sources.suffixes import VIDEO_NAME
from tagweave.spreadsheets import Subject, columns
from tagweave.spreadsheets.reading import decoded, trimmed
from tagweave.spreadsheets.tables import Table

_SUBJECT_CANDIDATES = 10
_HOST_LINE = re.compile(
    r"(?:(?:0\.0\.0\.0|127\.0\.0\.1)\s+)?((?:https?://)?(?:\*?\.)?(?:[\w-]++(?:\.|\[\.]))++[\w-]++)/?"
)
_MAX_LISTED = 15_000_000


class NoLabelColumnError(InputError):
    """A whole table, of something else."""


def read(table: Table, partial: bool, default_label: str, may_be_examples: bool = True) -> LabelFile:
    """If it `may_be_examples`, a table of nothing but images lists those of the `default_label`."""
    table = _without_repeated_headers_and_totals(_with_plausible_subject(table))
    if table.cells.is_empty():
        raise InputError("it has a header but no rows")
    others = [index for index in range(len(table.header)) if index != table.subject_index]
    label_columns = [index for index in others if columns.holds_labels(table.header[index])]
    value_columns = [index for index in others if columns.holds_values(table.header[index])]
    _refuse_cells_without_header(table, others)
    listing = [table.cells[str(index)] for index in label_columns]
    if sum(cells.str.count_matches(mark, literal=True).sum() for cells in listing for mark in "|;,\n") > _MAX_LISTED:
        raise InputError(f"its cells list more than the limit of {_MAX_LISTED:,} labels; split it into smaller files")
    if label_columns and value_columns:
        file, used = _verdicts(table, label_columns[0], value_columns[0])
    elif {"page", "host"} <= set(map(columns.plain, table.header)) and _is_export(table):
        # As a list, its noes would be yeses. As a matrix, its labels would be one.
        raise InputError(f"these exported verdicts lack their column {'value' if label_columns else 'label'!r}")
    elif used := [index for index in label_columns if _is_plural(table, index) or not _all_verdicts(table, index)]:
        _refuse_unnamed_values(table, used, others)
        file = _list(table, used, partial)
    elif used := _matrix_columns(table, others):
        if len(used) == 1 and used[0] in label_columns + value_columns:  # `image,label` with only 1 and 0.
            table = replace(table, header=[default_label if i == used[0] else h for i, h in enumerate(table.header)])
        file = _matrix(table, used)
    elif may_be_examples and all(columns.holds_remarks(table.header[index]) for index in others):
        file = _examples(table, default_label)
    else:
        found = ", ".join(repr(name) for name in table.header[:10] if name)
        raise NoLabelColumnError(f"no column is called labels, and none holds 1 and 0; the columns are {found}")
    ignored = [repr(table.header[index]) for index in others if index not in used and table.header[index]]
    notes = [*table.notes, f"Columns not used: {', '.join(ignored[:10])}."] if ignored else table.notes
    return replace(file, reading=" ".join([file.reading, *notes]))


def with_host_header(data: bytes) -> bytes:
    """A bare list of hosts, or a hosts file, as a table. Any other text stays."""
    lines = (line.partition("#")[0].strip() for line in decoded(data).splitlines())
    hosts = []
    for line in filter(None, lines):
        if not (found := _HOST_LINE.fullmatch(line)) or columns.looks_like_image(line) or VIDEO_NAME.search(line):
            return data
        hosts.append(found[1])
    return "\n".join(["host", *hosts]).encode() if hosts else data


def _with_plausible_subject(table: Table) -> Table:
    """In `file,photo,drawing`, the column of ones and zeros called photo is a label."""
    candidate, header = table, list(table.header)
    for _ in range(_SUBJECT_CANDIDATES):
        if not _all_verdicts(candidate, candidate.subject_index):
            return candidate
        header[candidate.subject_index] = ""
        if (found := columns.subject_column(header)) is None:
            break
        candidate = replace(table, subject=found[0], subject_index=found[1])
    return table


def _is_plural(table: Table, index: int) -> bool:
    """A column called labels is a list, even if the labels are 0 and 1."""
    name = columns.plain(table.header[index])
    return name.endswith("s") and name != "class"


def _without_repeated_headers_and_totals(table: Table) -> Table:
    name = pl.col(str(table.subject_index)).str.to_lowercase()
    repeats_header = name == table.header[table.subject_index].lower()
    is_total = name.str.contains(r"^(?:grand )?(?:totals?|sum):?$") & (pl.col("row") == pl.col("row").max())
    is_comment = pl.col("0").str.starts_with("# ")
    dropped = repeats_header.fill_null(False) | is_total.fill_null(False) | is_comment.fill_null(False)
    return replace(table, cells=table.cells.filter(~dropped))


def _refuse_cells_without_header(table: Table, others: list[int]) -> None:
    for index in others:
        if index > table.subject_index and not table.header[index] and table.cells[str(index)].count():
            row, cell = table.cells.select("row", str(index)).drop_nulls().row(0)
            raise InputError(
                f"row {row}: {cell[:60]!r} is in a column with no header; name the column, join several labels "
                "with |, or put quotation marks around a cell that holds the separator"
            )


def _refuse_unnamed_values(table: Table, label_columns: list[int], others: list[int]) -> None:
    """Read as a list, `a.jpg,cat,no` would say that a.jpg shows a cat."""
    if len(label_columns) > 1 or _is_plural(table, label_columns[0]):
        return
    for index in others:
        if not columns.holds_remarks(table.header[index]) and _all_verdicts(table, index):
            raise InputError(
                f"column {table.header[index]!r} holds yes and no; call it 'value' if these are the verdicts, "
                f"or else call column {table.header[label_columns[0]]!r} 'labels'"
            )


def _all_verdicts(table: Table, index: int) -> bool:
    cells = table.cells[str(index)]
    if values.codes(cells.head(100)).has_nulls():
        return False
    code = values.codes(cells)
    return not code.has_nulls() and bool((code != values.UNKNOWN).any())


def _names(table: Table) -> pl.DataFrame:
    names = table.cells[str(table.subject_index)].fill_null("").alias("name")
    if table.subject == "host":
        spellings = names.unique()
        names = names.replace(spellings, pl.Series([_host(name) for name in spellings], dtype=pl.String))
    return pl.DataFrame([names, table.cells["row"]])


def _host(name: str) -> str:
    """`https://Example.org:8080/a`, `*.example.org` and `example[.]org` are all example.org."""
    from ada_url import URL

    bare = name.replace("[.]", ".").split("://", 1)[-1].lstrip("*.")
    try:
        return URL(f"http://{bare}").hostname.rstrip(".")
    except ValueError:
        return name


def _examples(table: Table, label: str) -> LabelFile:
    verdicts = _names(table).with_columns(label=pl.lit(label), value=True)
    reading = f"Read as {table.subject}s that are examples of {label!r}, the file's name; the rest is unknown."
    return assemble(table.subject, verdicts, False, reading)


def _list(table: Table, label_columns: list[int], partial: bool) -> LabelFile:
    parts = [pl.col(str(index)) for index in label_columns]
    text = table.cells.select(pl.concat_str(parts, separator="|", ignore_nulls=True).alias("label"))["label"]
    is_python_list = text.str.contains(r"""^\[\s*(?:['"].*['"]\s*)?\]$""")  # As pandas writes a list to CSV.
    items = text.str.replace_all(r"""^\[\s*['"]?|['"],?\s+['"]|['"],['"]|['"]?\s*\]$""", "|")
    text = items.zip_with(is_python_list, text)
    separator, note = _separator(text)
    verdicts = _one_label_a_row(_names(table).with_columns(text), separator)
    says_none = verdicts["label"].str.to_lowercase().is_in(values.MISSING).fill_null(False)
    if says_none.any():
        note += f" {verdicts['label'].filter(says_none)[0]!r} was read as no label."
    verdicts = verdicts.with_columns(label=pl.when(~says_none).then("label"))
    has_label = pl.col("label").is_not_null()
    verdicts = verdicts.filter(has_label | (pl.col("row").is_first_distinct() & ~has_label.any().over("row")))
    reading = f"Read as a list of each {table.subject}'s labels, split on '{separator}'; {other_labels(partial)}.{note}"
    return assemble(table.subject, verdicts.with_columns(value=pl.when(has_label).then(True)), not partial, reading)


def _one_label_a_row(verdicts: pl.DataFrame, separator: str) -> pl.DataFrame:
    verdicts = verdicts.with_columns(pl.col("label").str.split(separator)).explode("label")
    # tagweave's own CSV puts an apostrophe before what a spreadsheet would take for a formula.
    return verdicts.with_columns(label=trimmed(pl.col("label")).str.replace(r"^'([=+@＝＋－＠-])", "$1"))


def _separator(text: pl.Series) -> tuple[str, str]:
    """`|`, unless the file has none and plainly uses another. A comma can also be part of one label."""
    if text.str.contains("|", literal=True).any():
        return "|", ""
    for separator in (";", "\n"):
        if text.str.contains(separator, literal=True).any():
            return separator, ""
    cells = text.str.to_lowercase().unique()
    with_comma = text.filter(text.str.contains(",", literal=True))
    if with_comma.is_empty():
        return "|", ""
    parts = cells.str.split(",").list.eval(pl.element().str.strip_chars())
    leading, following = parts.list.first(), parts.list.slice(1).explode().drop_nulls()
    alone, joined = leading.filter(parts.list.len() == 1), leading.filter(parts.list.len() > 1)
    if following.is_in(leading.implode()).any() or joined.is_in(alone.implode()).any():
        return ",", ""
    return "|", f" {with_comma[0][:60]!r} was read as one label."


def _verdicts(table: Table, label_column: int, value_column: int) -> tuple[LabelFile, list[int]]:
    """Returns the columns that it used too. As in `export --verdicts`, each row may name an image, a page or a host."""
    value, coding = values.truth(_checked_codes(table, value_column))
    verdicts = _names(table).with_columns(label=table.cells[str(label_column)], value=value, kind=pl.lit(table.subject))
    used, kinds = [label_column, value_column], [table.subject]
    named = {columns.plain(name): index for index, name in enumerate(table.header)}
    for kind in get_args(Subject):
        if kind in named and kind != table.subject:
            names = _names(replace(table, subject=kind, subject_index=named[kind]))["name"]
            if (is_its_turn := (verdicts["name"] == "") & (names != "")).any():
                verdicts = verdicts.with_columns(
                    name=names.zip_with(is_its_turn, verdicts["name"]),
                    kind=pl.when(is_its_turn).then(pl.lit(kind)).otherwise("kind"),
                )
                kinds.append(kind)
    if _is_export(table):
        is_audit = table.cells[str(named["source"])].str.to_lowercase().eq_missing("audit")
        verdicts = verdicts.with_columns(is_audit=is_audit & (verdicts["kind"] == "image"))
        used += [named[name] for name in ("source", "time", *get_args(Subject)) if name in named]
    if (unnamed := verdicts.filter(pl.col("label").is_null(), pl.col("value").is_not_null())).height:
        raise InputError(f"row {unnamed['row'][0]}: it has a value but no label")
    reading = (
        f"Read as one verdict on {'an' if table.subject == 'image' else 'a'} {' or '.join(kinds)} a row: {coding}."
    )
    file = assemble(table.subject, _one_label_a_row(verdicts, "|"), False, reading)
    return file, used + [named[kind] for kind in kinds[1:]]


def _is_export(table: Table) -> bool:
    """Whether it comes from `export --verdicts`, whose empty columns may have been deleted since."""
    names = [columns.plain(name) for name in table.header]
    if "source" not in names:
        return False
    sources = table.cells[str(names.index("source"))].str.to_lowercase()
    is_known = sources.is_in(get_args(Source))
    return is_known.any() and (is_known.all() or set(names) >= set(get_args(Subject)))


def _matrix_columns(table: Table, others: list[int]) -> list[int]:
    """The columns that hold verdicts. One that mostly does is kept, so that its typing errors are reported."""
    chosen = []
    for index in others:
        cells = table.cells[str(index)]
        if not columns.holds_remarks(table.header[index]) and 2 * values.codes(cells).null_count() <= cells.count():
            chosen.append(index)
    return chosen


def _matrix(table: Table, label_columns: list[int]) -> LabelFile:
    names = _names(table)
    cells = pl.concat(
        names.with_columns(label=pl.lit(table.header[index]), code=_checked_codes(table, index)).filter(
            pl.col("code") != values.UNKNOWN
        )
        for index in label_columns
    )
    value, coding = values.truth(cells["code"])
    known = cells.drop("code").with_columns(value=value).drop_nulls("value")
    verdicts = pl.concat([known, names.join(known, on="row", how="anti")], how="diagonal")
    reading = f"Read as a matrix of {table.subject}s and labels: {coding}."
    declared = [table.header[index] for index in label_columns]
    return assemble(table.subject, verdicts.sort("row", maintain_order=True), False, reading, declared)


def _checked_codes(table: Table, index: int) -> pl.Series:
    code = values.codes(table.cells[str(index)])
    if code.has_nulls():
        row, cell = table.cells.select("row", str(index)).filter(code.is_null()).row(0)
        raise InputError(f"row {row}, column {table.header[index]!r}: {cell[:60]!r} is not yes, no, 1, 0 or empty")
    return code
