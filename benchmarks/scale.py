"""Time and memory of add, label, fit, export and predict on synthetic crawls, with a tiny encoder."""

import argparse
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import polars as pl
from sklearn.metrics import average_precision_score

from benchmarks.synthetic_crawl import IMAGE_SIDE, LABELS, write_crawl
from benchmarks.timing import TAGWEAVE, run
from benchmarks.tiny_encoder import write_tiny_encoder


def mean_average_precision(tags: Path, truth: Path) -> float:
    rows = pl.scan_csv(truth).join(pl.scan_parquet(tags), on="image").collect()
    present = [label for label in LABELS if label in rows["labels"]]
    return sum(average_precision_score(rows["labels"] == name, rows[f"p_{name}"]) for name in present) / len(present)


def measure(folder: Path, pages: int, encoder: Path) -> dict[str, tuple[float, float]]:
    """Each command's seconds and peak GiB."""
    if not (folder / "test.csv").exists():
        write_crawl(folder, pages)
    shutil.rmtree(folder / "tagweave-workspace", ignore_errors=True)
    commands = {
        "add": ["archives", "--encoder", encoder, "--min-size", IMAGE_SIDE],
        "label": ["train.csv"],
        "fit": ["--save", "model"],
        "export": ["-o", "tags.parquet"],
        "predict": ["model", "archives", "-w", "tagweave-workspace", "-o", "predicted.parquet"],
    }
    return {name: run([*TAGWEAVE, name, *options, "--quiet"], cwd=folder) for name, options in commands.items()}


def compare_parts(folder: Path, nodes: int) -> None:
    """What fitting in parts costs, with room for a quarter of the graph."""
    seconds, peak = run([*TAGWEAVE, "fit", "--max-nodes", nodes // 4, "--quiet"], cwd=folder)
    run([*TAGWEAVE, "export", "-o", "parts.parquet", "--quiet"], cwd=folder)
    accuracy = mean_average_precision(folder / "parts.parquet", folder / "test.csv")
    print(f"The first crawl, fitted in parts of a quarter: {seconds:.1f} s, {peak:.2f} GiB; mAP {accuracy:.3f}")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, nargs="+", default=[100_000, 1_000_000], help="each shows two images")
    parser.add_argument("--quick", action="store_true", help="2,000 and 20,000 pages")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the crawls here, and use them again")
    options = parser.parse_args(argv)
    sizes = [2_000, 20_000] if options.quick else options.pages
    with tempfile.TemporaryDirectory() as scratch:
        root = (options.keep or Path(scratch)).absolute()
        encoder, totals = write_tiny_encoder(root / "encoder"), []
        measure(root / "warm-up", 400, encoder)
        for size in sizes:
            folder = root / str(size)
            results = measure(folder, size, encoder)
            totals.append(sum(seconds for seconds, _ in results.values()))
            steps = "; ".join(f"{name} {seconds:.1f} s, {peak:.2f} GiB" for name, (seconds, peak) in results.items())
            accuracy = mean_average_precision(folder / "tags.parquet", folder / "test.csv")
            print(f"{size:,} pages: {steps}; mAP {accuracy:.3f}", flush=True)
        compare_parts(root / str(sizes[0]), 3 * sizes[0])
    print(f"{sizes[-1] / sizes[0]:g} times the crawl takes {totals[-1] / totals[0]:.1f} times as long")


if __name__ == "__main__":
    main()
