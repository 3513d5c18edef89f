"""Reading a label file and matching its names at scale.

python -m benchmarks.label_files [--addresses 2000000]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.timing import seconds
from tagweave.labels.files import read_labels
from tagweave.labels.files.matching import match_images

NUMBER = pl.col("number")
SPELLINGS = {
    "addresses": pl.col("address"),
    "bare names": pl.format("IMG_{}", NUMBER),
    "Windows paths": pl.format("C:\\Users\\jo\\{}\\img_{}.JPG", NUMBER % 1000, NUMBER),
    "names that match nothing": pl.format("other/{}.png", NUMBER),
}


def matching(count):
    """A tenth of the images are labelled."""
    table = pl.select(number=pl.int_range(count)).with_columns(
        address=pl.format("photos/{}/IMG_{}.jpg", NUMBER % 1000, NUMBER), sha256=NUMBER.cast(pl.String).str.zfill(64)
    )
    table = table.with_columns(path="/home/jo/" + pl.col("address"))
    labelled = table.gather_every(10)
    with tempfile.TemporaryDirectory() as folder:
        labelled.select(image="address", labels=pl.format("a{}|b", NUMBER % 70)).write_csv(
            path := Path(folder, "a.csv")
        )
        print(f"Reading {labelled.height:,} rows: {seconds(partial(read_labels, path)):.2f} s")
    for title, spelling in SPELLINGS.items():
        names, found = labelled.select(spelling).to_series(), []
        took = seconds(lambda: found.append(match_images(names, table)))  # noqa: B023
        right = (found[0]["sha256"] == labelled["sha256"]).sum()
        print(f"Matching {len(names):,} {title} to {count:,} images: {took:.2f} s, {right:,} found", flush=True)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--addresses", type=int, default=2_000_000)
    parser.add_argument("--quick", action="store_true")
    args = parser.parse_args(argv)
    matching(20_000 if args.quick else args.addresses)


if __name__ == "__main__":
    main()
