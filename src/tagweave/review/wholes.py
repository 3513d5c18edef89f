"""The verdicts that count for the pages and hosts of an image's details."""

import polars as pl

from tagweave.review import schemas
from tagweave.steps.truth import Standing


def with_effective_verdicts(details: schemas.Details, standing: Standing, label: str | None) -> schemas.Details:
    """`details` comes with each subject's own verdict as its `verdict`."""
    wholes: list[schemas.Page | schemas.Host] = [*details.pages, *details.hosts]
    for whole in wholes:
        whole.own = whole.verdict
    for page in details.pages:
        page.verdict = page.inherited if page.own is None else page.own
    if label in standing.labels:
        verdicts = standing.pages.lazy().filter(column=standing.labels.index(label))
        for host in details.hosts:
            within = (pl.col("host") == host.host) | pl.col("host").str.ends_with(f".{host.host}")
            pages = standing.catalog.pages.filter(within).join(verdicts, how="left", left_on="page_id", right_on="node")
            values = pages.select("value").unique().collect()["value"]
            host.verdict = values.item() if len(values) == 1 else None
    return details
