"""What every reader of labels returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from tagweave.errors import InputError
from tagweave.sources.labels.text import MAX_LABELS, label_key, storable, tidy_label

Subject = Literal["image", "page", "host"]
Row = tuple[str, str | None, bool | None, int]

MAX_LABEL_LENGTH = 200
_SCHEMA = pl.Schema({"name": pl.String, "label": pl.String, "value": pl.Boolean, "row": pl.Int64})


@dataclass(frozen=True)
class LabelFile:
    subject: Subject
    labels: list[str]
    verdicts: pl.DataFrame  # name, label, value, row. No label: the name is only listed. No value: unknown.
    complete: bool  # A listed subject's other labels are "no".
    reading: str  # How the file was understood, for the user to check.


def verdict_table(rows: Iterable[Row]) -> pl.DataFrame:
    clean = [(storable(name), label and storable(label), value, row) for name, label, value, row in rows]
    return pl.DataFrame(clean, schema=_SCHEMA, orient="row")


def assemble(
    subject: Subject, verdicts: pl.DataFrame, complete: bool, reading: str, declared: Iterable[str] = ()
) -> LabelFile:
    """Unify the labels' spellings: the commonest wins. `declared` are labels that count even with no verdict."""
    spellings = pl.concat([pl.Series("label", map(storable, declared), pl.String), verdicts["label"].cast(pl.String)])
    counts = spellings.to_frame().drop_nulls().group_by("label", maintain_order=True).len()
    if counts.height > MAX_LABELS:
        raise InputError(f"it has {counts.height:,} different labels; the limit is {MAX_LABELS:,}")
    counts = counts.with_columns(tidy=tidy_label(pl.col("label"))).drop_nulls("tidy")
    variants: dict[str, dict[str, int]] = {}
    for _, count, tidy in counts.iter_rows():
        check_label(tidy)
        uses = variants.setdefault(label_key(tidy), {})
        uses[tidy] = uses.get(tidy, 0) + count
    chosen = {folded: max(uses, key=uses.__getitem__) for folded, uses in variants.items()}
    respelled = {label: chosen[label_key(tidy)] for label, _, tidy in counts.iter_rows()}
    label = pl.col("label").cast(pl.String).replace_strict(respelled, default=None, return_dtype=pl.String)
    verdicts = verdicts.with_columns(label).select(_SCHEMA.names()).cast(_SCHEMA)
    return LabelFile(subject, list(chosen.values()), verdicts, complete, reading)


def check_label(label: str) -> None:
    if len(label) > MAX_LABEL_LENGTH:
        raise InputError(f"the label {label[:40]!r}... is longer than {MAX_LABEL_LENGTH} characters")
    if "|" in label:
        raise InputError(f"the label {label!r} holds '|', which separates labels")


def other_labels(partial: bool) -> str:
    return f"the other labels count as {'unknown' if partial else 'no'}"
