"""`tagweave tag`: add, label and fit. The input is checked before the long work."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from tagweave.errors import InputError
from tagweave.ingest.opening import existing_workspace
from tagweave.labels.files import read_labels
from tagweave.labels.history import History
from tagweave.progress import say
from tagweave.scoring.settings import FitRequest
from tagweave.steps.fit import fit
from tagweave.steps.label import import_labels
from tagweave.workspace.fits import Fit
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.importing import with_parents

_SUFFIX = "_tagweave"


def tag(
    path: Path,
    add: Callable[[], tuple[Workspace, set[str]]],
    labels: Path | None,
    partial: bool,
    request: FitRequest,
    save: Path | None,
    ray: str | None,
) -> tuple[Workspace, Fit]:
    earlier = existing_workspace(path)
    history = earlier.verdicts.history() if earlier else History([])
    request.changes(history)
    if labels is not None:
        content = with_parents(read_labels(labels, partial), labels, history)
    elif not (request.names or any(request.one_of) or history.labels):
        raise InputError(
            "Say what to look for: --names dog,bicycle, or --labels FILE with examples. "
            "`tagweave discover SOURCE` suggests names."
        )
    workspace, added = add()
    if labels is not None:
        import_labels(workspace, labels, content)
    return workspace, fit(workspace, request, save, ray, added)


def beside(
    rows: pl.DataFrame, places: pl.DataFrame, table: pl.DataFrame, skipped: pl.LazyFrame, is_selection: bool
) -> pl.DataFrame:
    """The user's `rows`, which lie at `places`, with their columns of an export's `table`.

    Unless that `is_selection`, a row with no picture stays, and `skipped` says why.
    """
    causes = skipped.select(
        image="address", skipped=pl.concat_str("reason", "detail", separator=": ").str.strip_suffix(": ")
    )
    table = table.unique(places.columns, keep="first").with_columns(is_found=True)
    found = places.join(table, places.columns, "left", maintain_order="left")
    found = found.join(causes.unique("image", keep="first").collect(), "image", "left", maintain_order="left")
    cause = pl.when(pl.col("image").is_null()).then(pl.lit("row without an image")).otherwise("skipped")
    found = found.with_columns(skipped=pl.when(pl.col("is_found").is_null()).then(cause))
    results = found.select("^(tags|p_.*|confirmed|rank|vector|skipped)$")
    facts = found.select(
        name for name in ("sha256", "duplicate_group", "type", "size", "width", "height") if name not in rows
    )
    if taken := [name for name in results.columns if name in rows]:
        say(f"The DataFrame has its own {', '.join(taken)}, so the new ones end in {_SUFFIX}.")
        rows = rows.drop([name + _SUFFIX for name in taken], strict=False)
    joined = rows.hstack(results.rename({name: name + _SUFFIX for name in taken})).hstack(facts)
    return joined.filter(found["is_found"].is_not_null()) if is_selection else joined
