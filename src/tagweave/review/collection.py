"""One catalog's images in memory, for look-ups that must not wait for the disk."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from tagweave.errors import InputError
from tagweave.review.queues import Whereabouts
from tagweave.scoring.ranking import Ids
from tagweave.workspace.store import Workspace


class UnknownError(InputError):
    """A request names an image, page, host or label that the workspace does not have."""


class Collection:
    def __init__(self, workspace: Workspace) -> None:
        self.catalog = catalog = workspace.catalog
        self.size = catalog.image_count
        first_address = catalog.addresses.group_by("image_id").agg(pl.col("address").first(), addresses=pl.len())
        self.images = (
            catalog.images.join(first_address, on="image_id", how="left", maintain_order="left")
            .join(self._homes(), on="image_id", how="left", maintain_order="left")
            .with_columns(pl.col("page_id", "host_id").cast(pl.Int64).fill_null(-1))
            .with_columns(has_twin=pl.col("content_id").is_duplicated())
            .collect()
            .rechunk()
        )
        places = (self.images[name].to_numpy() for name in ("group", "page_id", "host_id"))
        self.where = Whereabouts(workspace.vectors.matrix(), *places)

    def _homes(self) -> pl.LazyFrame:
        """For each image, the page most about it: the one with the fewest images."""
        hosts = self.catalog.pages.select("page_id", host_id=pl.col("host").replace("", None).rank("dense"))
        shows = self.catalog.shows.select("image_id", "page_id").with_columns(crowd=pl.len().over("page_id"))
        homes = shows.group_by("image_id").agg(pl.col("page_id").sort_by("crowd", "page_id").first())
        return homes.join(hosts, on="page_id")

    @cached_property
    def _addresses(self) -> pl.DataFrame:
        return self.catalog.addresses.select("address", "image_id").collect().rechunk()

    def find(self, names: Sequence[str]) -> Ids:
        """The image that each SHA-256 or address names."""
        wanted = pl.Series(names, dtype=pl.String)
        ids, counts = _look_up(self.images["sha256"], wanted.str.to_lowercase())
        if len(others := np.flatnonzero(counts == 0)):
            rows, counts[others] = _look_up(self._addresses["address"], wanted.gather(others))
            if len(wrong := np.flatnonzero(counts != 1)):
                name, count = names[wrong[0]], counts[wrong[0]]
                if count:
                    raise InputError(f"{name} held {count} different images. Name one by its SHA-256.")
                raise UnknownError(f"No image has the SHA-256 or address {name}.")
            ids[others] = self._addresses["image_id"].gather(rows).to_numpy()
        return ids

    def present(self, hashes: Sequence[str]) -> Ids:
        """Those of these images that the catalog still has."""
        ids, counts = _look_up(self.images["sha256"], pl.Series(hashes, dtype=pl.String))
        return ids[counts > 0]

    def check_known(self, kind: str, names: Sequence[str]) -> None:
        """Refuse a page's address or a host that the catalog lacks."""
        known = self.catalog.pages.select("address") if kind == "page" else self.catalog.domains().select("domain")
        found = known.filter(pl.first().is_in(names)).collect().to_series()
        if missing := set(names) - set(found):
            raise UnknownError(f"The workspace has no {kind} {min(missing)}.")


def _look_up(ordered: pl.Series, wanted: pl.Series) -> tuple[Ids, Ids]:
    """Each wanted value's first row in a sorted column, and how many rows hold it."""
    first, end = (ordered.search_sorted(wanted, side).to_numpy().astype(np.intp) for side in ("left", "right"))
    return first, end - first
