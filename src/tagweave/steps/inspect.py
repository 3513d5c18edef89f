"""`tagweave inspect`: an image's size, its pages, the words that the model reads, and its scores."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from tagweave.errors import InputError
from tagweave.features.text import image_texts
from tagweave.labels.files.matching import match_images
from tagweave.progress import say
from tagweave.workspace.catalog import Catalog
from tagweave.workspace.store import Workspace

_ROWS_AT_ONCE = 20_000


def inspect_images(workspace: Workspace, names: Sequence[str] = ()) -> Iterator[dict[str, Any]]:
    """One record for each address of the images named, or of all images."""
    catalog = workspace.catalog
    rows = _chosen(catalog, names)
    shown = catalog.shows.join(catalog.pages.select("page_id", pages="address"), on="page_id")
    pages = shown.join(rows.lazy(), "address_id", "semi").group_by("address_id").agg(pl.col("pages").unique().sort())
    table = (
        rows.lazy()
        .join(pages, "address_id", "left", maintain_order="left")
        .join(image_texts(catalog), "image_id", "left", maintain_order="left")
        .select(
            "image_id",
            pl.col("address").alias("image"),
            "sha256",
            "width",
            "height",
            pl.col("pages").fill_null([]),
            pl.col("text").fill_null(""),
        )
        .collect()
    )
    fit = workspace.load_fit()
    if workspace.fit_header() and (reason := workspace.stale_reason()):
        say(f"Scores are left out, because {reason}. Run `tagweave fit`.")
        fit = None
    for part in table.iter_slices(_ROWS_AT_ONCE):
        records = part.drop("image_id").to_dicts()
        if fit:
            from tagweave.scoring.reasons import reasons

            for record, why in zip(records, reasons(workspace, fit, part["image_id"].to_numpy()), strict=True):
                record["reasons"] = why
        yield from records


def _chosen(catalog: Catalog, names: Sequence[str]) -> pl.DataFrame:
    rows = catalog.named_images().select("address_id", "image_id", "address", "path", "sha256", "width", "height")
    table = rows.collect()
    if not names:
        return table
    exact = pl.col("address").is_in(list(names))
    loose = sorted(set(names) - set(table.filter(exact)["address"]))
    matches = match_images(pl.Series(loose, dtype=pl.String), table.select("address", "sha256", "path"))
    for name, problem in matches.filter(pl.col("sha256").is_null()).select("name", "problem").iter_rows():
        raise InputError(f"{name}: {problem}")
    return table.filter(exact | pl.col("sha256").is_in(matches["sha256"].implode()))
