"""The joined tables of all sources. A catalog never changes; adding or removing a source makes a new one."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl


@dataclass(frozen=True)
class Catalog:
    """Each id is the row's number in its own table."""

    folder: Path
    summary: Mapping[str, Any]

    @property
    def version(self) -> str:
        return self.folder.name

    @property
    def cache(self) -> Path:
        """For what is derived from the catalog, and goes when it does."""
        return self.folder / "cache"

    @property
    def image_count(self) -> int:
        return int(self.summary["images"])

    @property
    def page_count(self) -> int:
        return int(self.summary["pages"])

    @property
    def images(self) -> pl.LazyFrame:
        """image_id, sha256, width, height, location, content_id, and group: the lowest id among near-duplicates."""
        return self._table("images")

    @property
    def addresses(self) -> pl.LazyFrame:
        """address_id, address, image_id, captured, archive, offset, path, caption."""
        return self._table("addresses")

    @property
    def captures(self) -> pl.LazyFrame:
        """address_id, captured, archive, offset, length, digest, type, size, is_revisit, is_first."""
        return self._table("captures")

    @property
    def pages(self) -> pl.LazyFrame:
        """page_id, address, host, title, description, is_folder."""
        return self._table("pages")

    @property
    def links(self) -> pl.LazyFrame:
        """source, target, count."""
        return self._table("links")

    @property
    def shows(self) -> pl.LazyFrame:
        """page_id, address_id, image_id, caption, nearby."""
        return self._table("shows")

    @property
    def missing(self) -> pl.LazyFrame:
        """url: images that pages show and no source holds."""
        return self._table("missing")

    @property
    def skipped(self) -> pl.LazyFrame:
        """address, reason, detail."""
        return self._table("skipped")

    @property
    def failures(self) -> pl.LazyFrame:
        """sha256, reason, detail, retry: images that got no vector."""
        return self._table("failures")

    def named_images(self) -> pl.LazyFrame:
        """Each address with its image's columns, in the order of the addresses."""
        return self.addresses.join(self.images, on="image_id", maintain_order="left")

    def first_addresses(self) -> pl.LazyFrame:
        """Each image with the first of its addresses, by image_id."""
        return self.named_images().unique("image_id", keep="first").sort("image_id")

    def domains(self) -> pl.LazyFrame:
        """host, domain: each page's host beside itself and each domain above it."""
        hosts = self.pages.select("host").unique().drop_nulls().collect()["host"]
        pairs = [(host, host.split(".", depth)[-1]) for host in hosts for depth in range(host.count(".") + 1)]
        return pl.LazyFrame(pairs, schema={"host": pl.String, "domain": pl.String}, orient="row")

    def _table(self, name: str) -> pl.LazyFrame:
        return pl.scan_parquet(table_file(self.folder, name), glob=False)


def table_file(catalog_folder: Path, name: str) -> Path:
    return catalog_folder / f"{name}.parquet"
