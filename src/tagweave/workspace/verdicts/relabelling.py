"""Renaming and forgetting labels. Each only adds to the log, and needs no lock."""

import polars as pl

from tagweave.errors import InputError
from tagweave.labels.entries import LabelForgotten, Named, Renamed
from tagweave.labels.history import History
from tagweave.labels.identity import checked_label
from tagweave.labels.paths import Paths
from tagweave.labels.placing import Placing
from tagweave.progress import abridged, counted, say
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.standing import Standing

_NAMES_SHOWN = 20


def rename_label(workspace: Workspace, old: str, new: str) -> str:
    """Returns the label's name afterwards. If another label has `new`, the two become one.

    If `new` is a path such as `animal>dog`, the label moves there too.
    """
    with workspace.verdicts.writing():
        history = workspace.verdicts.history()
        old, path = _existing(history, old), checked_label(new)
        new = new_name(history, old, path)
        target = history.find(new)
        if target is None or target.name == old:
            remark = f"Renamed {old!r} to {new!r}."
        else:
            new = target.name
            remark = f"Merged {old!r} into {new!r}.{_disagreements(workspace, old, new)}"
        if old != new:
            workspace.verdicts.append(Renamed(old, new))
        renamed = workspace.verdicts.history()
        placing = Placing.of(renamed, {path: ""})
        parents = [Named(name, name, "command") for name in placing.descriptions if name not in renamed.labels]
        for change in [*parents, *placing.changes]:
            workspace.verdicts.append(change)
    say(" ".join([remark, *placing.remarks]))
    return new


def new_name(history: History, old: str, path: str) -> str:
    """The last level. It may be `old` in another spelling."""
    return Paths.read([path], [label for label in history.labels if label != old or label == path]).levels[path][-1]


def forget_label(workspace: Workspace, label: str, imported: bool = True) -> str:
    """With its threshold and audit. Unless `imported`, the verdicts from label files stay. Returns its name."""
    with workspace.verdicts.writing():
        label = _existing(workspace.verdicts.history(), label)
        workspace.verdicts.append(LabelForgotten(label, imported))
    return label


def _existing(history: History, spelling: str) -> str:
    if (label := history.find(spelling)) is None:
        known = ", ".join(abridged(list(history.labels), _NAMES_SHOWN)) or "none"
        raise InputError(f"There is no label {spelling!r}. The labels: {known}.")
    return label.name


def _disagreements(workspace: Workspace, *labels: str) -> str:
    standing = Standing.read(workspace)
    columns = [column for column, label in enumerate(standing.labels) if label in labels]
    either = standing.subjects.filter(pl.col("column").is_in(columns))
    count = either.group_by("node").agg(pl.col("value").n_unique() > 1)["value"].sum()
    rule = "Within one file the yes stands, and otherwise the later verdict."
    return f" They disagreed on {counted(int(count), 'item')}. {rule}" if count else ""
