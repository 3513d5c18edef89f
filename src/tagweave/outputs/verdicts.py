"""The standing verdicts as a table that `tagweave label` reads back."""

import polars as pl

from tagweave.labels.paths import written_paths
from tagweave.workspace.verdicts.standing import Standing

_KINDS = "image", "page", "host"


def verdict_table(standing: Standing) -> pl.DataFrame:
    """Oldest first. An image goes by an address that names it alone, or else by its SHA-256."""
    at = standing.statements.at
    addresses = (
        standing.catalog.named_images()
        .filter(pl.col("address").is_unique())
        .unique("sha256", keep="first")
        .select("address", subject="sha256", kind=pl.lit("image"))
        .collect()
    )
    name = pl.coalesce("address", "subject")
    return (
        standing.subjects.join(addresses, on=["kind", "subject"], how="left")
        .sort("row", "column")
        .select(
            *(pl.when(kind=kind).then(name).alias(kind) for kind in _KINDS),
            label=standing.label().replace(written_paths(standing.labels, standing.history.taxonomy)),
            value=pl.col("value").cast(pl.Int8),
            source=pl.when("is_audit").then(pl.lit("audit")).otherwise(at("source").replace("audit", "review")),
            time=standing.time(),
        )
    )
