"""Cutting a graph that is too large for one solve into parts by host, and choosing a sample to learn from."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tagweave.arrays import Array
from tagweave.execution.shuffling import row_count

_LEAST_UNITS_A_PART = 4  # A larger host is cut, in the order of its addresses.


class Part(NamedTuple):
    """Ids in ascending order. In the excerpt, an id becomes its place in these arrays."""

    images: Array
    pages: Array


class Partitioning:
    """Nodes stay together in units: a host's pages, each with the images that it is the first to show."""

    def __init__(self, images: pl.LazyFrame, pages: pl.LazyFrame, shows: pl.LazyFrame, max_nodes: int) -> None:
        """The tables are a catalog's."""
        self._images, self._max_nodes = row_count(images), max_nodes
        first_page = shows.group_by("image_id").agg(pl.col("page_id").min())
        images = images.select("image_id", "group").join(first_page, "image_id", "left", maintain_order="left")
        # Near-duplicates follow one page, since they share their scores.
        images = images.select("group", pl.col("page_id").min().over("group"))
        hosts = pages.select("page_id", pl.col("host").rank("dense"))
        nodes = pl.concat([images, hosts.select("page_id")], how="diagonal").with_row_index("node")
        ordered = nodes.join(hosts, "page_id", "left").sort("host", "page_id", "group", "node")
        run = pl.int_range(pl.len()).over("host") // max(max_nodes // _LEAST_UNITS_A_PART, 1)
        units = ordered.with_columns(run=run).select("node", unit=pl.struct("host", "run").rle_id()).collect()
        self._unit = units.sort("node")["unit"].to_numpy()
        self._sizes = np.bincount(self._unit)
        self._shown = shows.select("image_id", "page_id")

    def parts(self) -> list[Part]:
        """Every node is in exactly one."""
        part_of_unit, part, filled = np.empty(len(self._sizes), np.intp), 0, 0
        for unit, size in enumerate(self._sizes.tolist()):
            if filled + size > self._max_nodes:
                part, filled = part + 1, 0
            part_of_unit[unit], filled = part, filled + size
        numbers = part_of_unit[self._unit]
        nodes = np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers))[:-1])
        return [self._part(each) for each in nodes]

    def sample(self, labelled: Array) -> Part:
        """The `labelled` nodes, units around them for up to half the room, and random units for the rest."""
        random, chosen = np.random.default_rng(0), np.zeros(len(self._unit), bool)
        near = random.permutation(np.unique(self._unit[labelled]))
        labelled = random.permutation(labelled)[: self._max_nodes // 4]
        pages = self._shown.filter(pl.col("image_id").is_in(pl.Series(labelled, dtype=pl.UInt32).implode()))
        own_pages = pages.group_by("image_id").agg(pl.col("page_id").min()).collect()["page_id"].to_numpy()
        chosen[labelled] = chosen[self._images + own_pages] = True
        room = self._max_nodes - chosen.sum()
        near = near[np.cumsum(self._sizes[near]) <= room / 2]
        order = np.r_[near, random.permutation(np.setdiff1d(np.arange(len(self._sizes)), near))]
        chosen |= np.isin(self._unit, order[np.cumsum(self._sizes[order]) <= room])
        return self._part(np.flatnonzero(chosen))

    def _part(self, nodes: Array) -> Part:
        return Part(nodes[nodes < self._images], nodes[nodes >= self._images] - self._images)
