"""Which rows to take, and in what order. Every output shares this."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tagweave.errors import InputError
from tagweave.labels.identity import known_spelling
from tagweave.outputs.rows import ScoredRows, table_parts, together
from tagweave.progress import abridged
from tagweave.workspace.last_export import tag_changes
from tagweave.workspace.store import Workspace

_LONGEST_CONDITION = 10_000
_NAMES_SHOWN = 40


@dataclass(frozen=True)
class Selection:
    tagged: tuple[str, ...] = ()  # Any of these.
    where: str | None = None
    top: int | None = None
    unique: bool = False
    rank: str | None = None
    changed: bool = False  # Since the last export.
    each_once: bool = False  # An image at several addresses keeps only the first.

    @classmethod
    def checked(
        cls, tagged: str | Sequence[str], where: str | None, top: int | None, unique: bool, rank: str | None
    ) -> "Selection":
        if top is not None and top < 1:
            raise InputError(f"--top must be 1 or more, not {top}.")
        if where is not None:
            _condition(where)
        return cls((tagged,) if isinstance(tagged, str) else tuple(tagged or ()), where, top, unique, rank)

    @property
    def drops_rows(self) -> bool:
        return bool(self.tagged or self.where or self.top or self.unique or self.changed)


def select(workspace: Workspace, batches: Iterable[ScoredRows], selection: Selection) -> Iterator[ScoredRows]:
    """The conditions come first, then the choice among duplicates, then the order. Those two need all that is left."""
    batches = _matching(workspace, batches, selection)
    if selection.unique or selection.each_once:
        scored = together(batches)
        rows = scored.rows.unique("node", keep="first", maintain_order=True)
        if selection.unique:
            from tagweave.features.duplicates.edited import best_copies

            rows = rows.filter(best_copies(workspace, rows["node"].to_numpy()))
        batches = iter([replace(scored, rows=rows)])
    if selection.rank is None and not selection.top:
        yield from batches
        return
    scored = _likeliest(together(_likeliest(batch, selection) for batch in batches), selection)
    if selection.rank is not None:
        rows = scored.rows.with_columns(rank=pl.int_range(1, pl.len() + 1))
        scored = replace(scored.of_labels([_column(scored, selection.rank, "--rank")]), rows=rows)
    yield scored


def _matching(workspace: Workspace, batches: Iterable[ScoredRows], selection: Selection) -> Iterator[ScoredRows]:
    is_wanted = None
    for number, scored in enumerate(batches):
        if number == 0 and selection.changed and (changes := tag_changes(workspace, scored.labels, scored.tagged)):
            is_wanted = changes.is_new | changes.has_changed
        tagged = _tagged_columns(scored, selection)
        rows = scored.rows if selection.where is None else scored.rows.filter(_holds(selection.where, scored))
        if tagged:
            rows = rows.filter(np.asarray(scored.tagged[rows["node"].to_numpy()][:, tagged].any(axis=1)))
        yield replace(scored, rows=rows if is_wanted is None else rows.filter(is_wanted[rows["node"].to_numpy()]))


def _likeliest(scored: ScoredRows, selection: Selection) -> ScoredRows:
    rows, rank = scored.rows, None if selection.rank is None else [_column(scored, selection.rank, "--rank")]
    if scored.labels:
        chances = scored.probabilities[rows["node"].to_numpy()][
            :, rank or _tagged_columns(scored, selection) or slice(None)
        ]
        rows = rows[np.argsort(-chances.max(axis=1), kind="stable")[: selection.top]]
    return replace(scored, rows=rows.slice(0, selection.top and min(selection.top, rows.height)))


def _tagged_columns(scored: ScoredRows, selection: Selection) -> list[int]:
    return [_column(scored, name, "--tagged") for text in selection.tagged for name in _listed(text, scored.labels)]


def _listed(text: str, labels: list[str]) -> list[str]:
    """`dog,cat` is two labels, unless it is one."""
    return [text] if known_spelling([text], labels)[text] in labels else text.split(",")


def _column(scored: ScoredRows, name: str, option: str) -> int:
    if (label := known_spelling([name], scored.labels)[name]) not in scored.labels:
        known = ", ".join(abridged(scored.labels, _NAMES_SHOWN)) or "none"
        raise InputError(f"There is no label {name!r} for {option}. The labels: {known}.")
    return scored.labels.index(label)


def _condition(where: str) -> pl.Expr:
    if len(where) > _LONGEST_CONDITION:
        raise InputError(f"--where is longer than the limit of {_LONGEST_CONDITION:,} characters.")
    try:
        return pl.sql_expr(f"({where}\n)")  # Without the brackets, a stray last word would pass as an alias.
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f'--where {where!r} is not a SQL condition such as "p_dog > 0.9 AND width >= 512": {_cause(error)}'
        ) from None


def _holds(where: str, scored: ScoredRows) -> pl.Series:
    """The condition sees the columns as the CSV has them, in any letter case."""
    condition, columns = _condition(where), next(table_parts(replace(scored, rows=scored.rows.clear()))).columns
    spelling = {column.casefold(): column for column in columns}
    used = {"": pl.first()}
    for name in condition.meta.root_names():
        if name.casefold() not in spelling:
            raise InputError(
                f"--where: there is no column {name!r}. Put text in 'single quotes', and a column's name that has a "
                f'space in "double quotes". The columns: {", ".join(abridged(columns, _NAMES_SHOWN))}.'
            )
        used[name] = pl.col(name if name in columns else spelling[name.casefold()])
    table = pl.concat(part.select(**used) for part in table_parts(scored))
    try:
        holds = table.with_columns(pl.col(pl.List(pl.String)).list.join("|")).with_columns(condition.alias(""))[""]
    except pl.exceptions.PolarsError as error:
        raise InputError(f"--where {where!r} cannot be worked out: {_cause(error)}") from None
    if holds.dtype != pl.Boolean:
        raise InputError(f"--where {where!r} is neither true nor false. Compare it with something, as in p_dog > 0.9.")
    return holds


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
