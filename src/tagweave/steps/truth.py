"""Verdicts as arrays: who said what last about each image and page of the catalog."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagweave.steps.labelling import match_label_file
from tagweave.workspace.catalog import Catalog
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts import Scope

_ROW = pl.Schema(
    {
        "action": pl.Int64,
        "kind": pl.String,
        "subject": pl.String,
        "label": pl.String,
        "value": pl.Int8,
        "content_id": pl.String,
        "queued": pl.Int8,
    }
)


@dataclass(frozen=True)
class Truth:
    labels: list[str]
    y: NDArray[np.float32]  # (images, labels): 1, 0, or NaN for unknown.
    page_y: NDArray[np.float32] | None = None  # (pages, labels), with host verdicts spread over their pages.
    revision: int = 0  # Of the verdict store, for `Workspace.save_fit`.
    queued: NDArray[np.bool_] | None = None  # (images, labels): the verdict was given in review, not in a file.


def read_truth(workspace: Workspace, scope: Scope = "training") -> Truth:
    revision = workspace.verdicts.revision()  # First, so that a verdict that slips in makes the fit stale.
    return _resolve(workspace.catalog, *workspace.verdicts.read(scope), revision)


def truth_from_file(workspace: Workspace, path: Path, partial: bool = False) -> Truth:
    """A label file's verdicts, without storing them."""
    matched = match_label_file(workspace, path, partial)
    return _resolve(workspace.catalog, {0: matched.labels}, [(0, *verdict, 0) for verdict in matched.verdicts], 0)


def _resolve(catalog: Catalog, actions: dict[int, list[str]], rows: list[Any], revision: int) -> Truth:
    labels = sorted({label for names in actions.values() for label in names})
    every_label = pl.LazyFrame(
        {"action": list(actions), "every": list(actions.values())}, {"action": pl.Int64, "every": pl.List(pl.String)}
    )
    stored = pl.DataFrame(rows, schema=_ROW, orient="row").with_row_index("order")
    verdicts = (
        stored.lazy()
        .join(every_label, on="action")
        .with_columns(label=pl.when(pl.col("label").is_null()).then("every").otherwise(pl.concat_list("label")))
        .drop("every")
        .with_columns(column=pl.col("label").cast(pl.List(pl.Enum(labels))).to_physical())
        .drop("label")
        .with_columns(exact=True)
    )
    about = {kind: verdicts.filter(kind=kind) for kind in ("image", "page", "host")}
    images = catalog.images.select("sha256", "content_id", node="image_id")
    # A verdict on these very bytes outranks one on a copy with other metadata.
    on_images = [
        about["image"].join(images, on="content_id").with_columns(exact=False),
        about["image"].join(images, left_on="subject", right_on="sha256"),
    ]
    y, queued = _latest(on_images, catalog.image_count, len(labels))
    if (stored["kind"] == "image").all():
        return Truth(labels, y, None, revision, queued)
    pages = catalog.pages.select("address", "host", node="page_id")
    on_pages = [
        about["page"].join(pages, left_on="subject", right_on="address"),
        about["host"].join(catalog.domains(), left_on="subject", right_on="domain").join(pages, on="host"),
    ]
    return Truth(labels, y, _latest(on_pages, catalog.page_count, len(labels))[0], revision, queued)


def _latest(matches: list[pl.LazyFrame], nodes: int, labels: int) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    y, queued = np.full((nodes, labels), np.nan, np.float32), np.zeros((nodes, labels), bool)
    if labels:
        cells = (
            pl.concat(match.select("node", "column", "value", "queued", "exact", "order") for match in matches)
            .sort("exact", "order")
            .explode("column")
            .drop_nulls("column")
            .unique(["node", "column"], keep="last")
            .collect()
        )
        where = cells["node"].to_numpy(), cells["column"].to_numpy()
        y[where], queued[where] = cells["value"].cast(pl.Float32).to_numpy(), cells["queued"].to_numpy()
    return y, queued
