"""Scans and joins sources in memory, and reads the result back in plain terms."""

import hashlib
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from builders import write_warc
from polars.testing import assert_frame_equal

from tagweave.execution.shuffling import Shuffler
from tagweave.sources.discovery import discover
from tagweave.sources.joining import join
from tagweave.sources.reading import read_images
from tagweave.sources.scanning import scan


def sha(data):
    return hashlib.sha256(data).hexdigest()


class Scanned:
    """Also checks that every image can be read back from its location."""

    tests_buckets = False  # Whether a join in several buckets must give the same tables.

    def __init__(self, *sources):
        batches = [batch for source in sources for piece in discover(str(source)) for batch in scan(piece, 32)]
        self.scans = {name: pl.concat(batch[name] for batch in batches) for name in batches[0]}
        self.tables = self._joined(Shuffler())
        with TemporaryDirectory() as folder:
            for name, table in self._joined(Shuffler(3, Path(folder))).items() if self.tests_buckets else ():
                assert_frame_equal(table, self.tables[name], check_row_order=name != "skipped")
        stored = self.scans["images"]
        assert list(map(sha, read_images(stored["location"]))) == stored["sha256"].to_list()

    def _joined(self, shuffler):
        joined = join({name: shuffler.sliced(table.lazy()) for name, table in self.scans.items()})
        return {name: pl.concat(table.collect()) for name, table in joined.items()}

    @property
    def images(self):
        """Pairs of address and SHA-256."""
        return set(self._addresses.select("address", "sha256").rows())

    @property
    def addresses(self):
        return self.tables["addresses"]["address"].to_list()

    @property
    def pages(self):
        return self.tables["pages"]["address"].to_list()

    @property
    def links(self):
        return {
            (self.pages[source], self.pages[target]): count for source, target, count in self.tables["links"].rows()
        }

    @property
    def shows(self):
        """The caption, by page and image address, for pages that are not folders."""
        rows = self.tables["shows"].join(self.tables["pages"].filter(~pl.col("is_folder")), on="page_id")
        captions = rows.select("address", "address_id", "caption").rows()
        return {(page, self.addresses[address]): caption for page, address, caption in captions}

    @property
    def skipped(self):
        return sorted(pl.concat([self.scans["skipped"], self.tables["skipped"]]).select("address", "reason").rows())

    @property
    def reasons(self):
        return [reason for _, reason in self.skipped]

    @property
    def counts(self):
        return sum((Counter({outcome: count}) for outcome, count in self.scans["counts"].rows()), Counter())

    @property
    def _addresses(self):
        return self.tables["addresses"].join(self.tables["images"], on="image_id")


def crawl(folder, *records):
    return Scanned(write_warc(folder / "crawl.warc.gz", records))
