"""What every reader of labels returns."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from tagweave.errors import InputError
from tagweave.labels.identity import checked_label, label_key, tidy_label
from tagweave.sources.suffixes import VIDEO_SUFFIXES
from tagweave.spreadsheets import Subject
from tagweave.spreadsheets.reading import MAX_LABELS, storable

Row = tuple[str, str | None, bool | None, int]

MOST_LISTED = 5
SPLIT_NAME = r"(?:train(?:ing)?|test(?:ing)?|val(?:id(?:ation)?)?|dev|eval)\d*"
_SCHEMA = pl.Schema({"name": pl.String, "label": pl.String, "value": pl.Boolean, "row": pl.Int64})


@dataclass(frozen=True)
class LabelFile:
    subject: Subject
    labels: list[str]
    # name, label, value, row, kind, is_audit. No label: the name is only listed. No value: unknown.
    verdicts: pl.DataFrame
    complete: bool  # A listed subject's other labels are "no".
    reading: str  # How the file was understood, for the user to check.
    parents: dict[str, str | None] | None = None  # By child. None if they are still in the labels, as `animal>dog`.


def listed(name: str, labels: Iterable[str], row: int) -> list[Row]:
    """An image's yeses, or else a row that only lists it."""
    yeses: list[Row] = [(name, label, True, row) for label in labels]
    return yeses or [(name, None, None, row)]


def from_rows(rows: Iterable[Row], partial: bool, reading: str, declared: Iterable[str] = ()) -> LabelFile:
    """For the formats that list each image's labels."""
    clean = [(storable(name), label and storable(label), value, row) for name, label, value, row in rows]
    return assemble("image", pl.DataFrame(clean, schema=_SCHEMA, orient="row"), not partial, reading, declared)


def assemble(
    subject: Subject, verdicts: pl.DataFrame, complete: bool, reading: str, declared: Iterable[str] = ()
) -> LabelFile:
    """Unify the labels' spellings: the commonest wins. `declared` are labels that count even with no verdict."""
    spellings = pl.concat([pl.Series("label", map(storable, declared), pl.String), verdicts["label"].cast(pl.String)])
    counts = spellings.to_frame().drop_nulls().group_by("label", maintain_order=True).len()
    if counts.height > MAX_LABELS:
        raise InputError(f"it has {counts.height:,} different labels; the limit is {MAX_LABELS:,}")
    tidied = {label: checked_label(label) for label in counts["label"] if tidy_label(label)}
    variants: dict[str, Counter[str]] = defaultdict(Counter)
    for label, count in counts.filter(pl.col("label").is_in(list(tidied))).iter_rows():
        variants[label_key(label)][tidied[label]] += count
    chosen = {key: max(uses, key=uses.__getitem__) for key, uses in variants.items()}
    respelled = {label: chosen[label_key(label)] for label in tidied}
    label = pl.col("label").cast(pl.String).replace_strict(respelled, default=None, return_dtype=pl.String)
    is_video = pl.col("name").str.contains(rf"(?i)\.(?:{'|'.join(VIDEO_SUFFIXES)})$") & (subject == "image")
    usual = {"kind": pl.when(is_video).then(pl.lit("page")).otherwise(pl.lit(subject)), "is_audit": pl.lit(False)}
    further = (pl.col(name) if name in verdicts.columns else value.alias(name) for name, value in usual.items())
    verdicts = verdicts.with_columns(label).select(*_SCHEMA, *further).cast(_SCHEMA)
    return LabelFile(subject, list(chosen.values()), verdicts, complete, reading)


def other_labels(partial: bool) -> str:
    return f"the other labels count as {'unknown' if partial else 'no'}"


def left_out(failures: list[str]) -> str:
    """A sentence to append to another."""
    return f" {len(failures):,} files were left out: {'; '.join(failures[:MOST_LISTED])}." if failures else ""
