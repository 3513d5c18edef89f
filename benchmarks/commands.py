"""Each command as a whole process, with its vectors cached, beside a plain script that does a simpler job."""

import argparse
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from benchmarks.synthetic_crawl import IMAGE_SIDE, write_crawl
from benchmarks.timing import TAGWEAVE, print_ratio, run
from benchmarks.tiny_encoder import write_tiny_encoder

EXAMPLE = Path(__file__).parents[1] / "examples" / "site"
NAMES = "cat,horse,rocket,astronaut,coffee,coins,camera"

ZERO_SHOT = f"""
from glob import glob
from transformers import pipeline
classify = pipeline("zero-shot-image-classification", "google/siglip2-base-patch16-224")
print(classify(glob({str(EXAMPLE / "photos/*.jpg")!r}), candidate_labels={NAMES.split(",")!r}))
"""
PROBE = """
import numpy as np, pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
table, train = pd.read_parquet("vectors.parquet").set_index("image"), pd.read_csv("train.csv")
x, y = np.stack(table.loc[train["image"], "vector"]), train["labels"]
"""
PEERS = {
    "fit": ("a tuned logistic probe on pixels alone", PROBE + (
        "from sklearn.linear_model import LogisticRegressionCV\nfrom sklearn.multiclass import OneVsRestClassifier\n"
        "model = OneVsRestClassifier(LogisticRegressionCV()).fit(x, y)\nmodel.predict_proba(np.stack(table['vector']))"
    )),
    "export": ("pandas", "import pandas as pd\npd.read_parquet('tags.parquet').to_csv('peer.csv')"),
    "evaluate": ("an untuned probe", PROBE + "cross_val_predict(LogisticRegression(), x, y, method='predict_proba')"),
}  # fmt: skip


def timed(command: Sequence[object], repeats: int, **options) -> float:
    run(command, **options)
    return median(run(command, **options)[0] for _ in range(repeats))


def example(folder: Path, repeats: int) -> None:
    options = {"env": os.environ | {"TAGWEAVE_SHARED_VECTORS": str(folder / "shared")}}
    print(f"--help: {timed([*TAGWEAVE, '--help'], repeats):.2f} s")
    ours = timed([*TAGWEAVE, "tag", EXAMPLE, "--names", NAMES, "-q"], repeats, **options)
    peer = timed([sys.executable, "-c", ZERO_SHOT], 1)
    print_ratio("tag, the example site", ours, peer, "a transformers pipeline, which caches no vectors")


def crawl(folder: Path, pages: int, encoder: Path, repeats: int) -> None:
    write_crawl(folder, pages)
    commands = {
        "add, nothing new": ["add", "archives", "--encoder", encoder, "--min-size", IMAGE_SIDE],
        "label": ["label", "train.csv"],
        "fit": ["fit"],
        "fit --save": ["fit", "--save", "model"],
        "export Parquet": ["export", "-o", "tags.parquet"],
        "export vectors": ["export", "--vectors", "-o", "vectors.parquet"],
        "export": ["export", "-o", "tags.csv"],
        "predict": ["predict", "model", "archives", "-w", "tagweave-workspace", "-o", "predicted.parquet"],
        "evaluate": ["evaluate"],
        "status": ["status"],
        "inspect": ["inspect", "https://site0.example/0-0.png"],
    }
    ours = {name: timed([*TAGWEAVE, *words, "-q"], repeats, cwd=folder) for name, words in commands.items()}
    for name, seconds in ours.items():
        if name in PEERS:
            peer = timed([sys.executable, "-W", "ignore", "-c", PEERS[name][1]], repeats, cwd=folder)
            print_ratio(f"{name}, {2 * pages:,} images", seconds, peer, PEERS[name][0])
        else:
            print(f"{name}, {2 * pages:,} images: {seconds:.2f} s", flush=True)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="the small crawl only, once")
    quick = parser.parse_args(argv).quick
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        example(folder, 1 if quick else 5)
        for pages, repeats in [(4000, 1)] if quick else [(4000, 3), (50_000, 1)]:
            crawl(folder / str(pages), pages, write_tiny_encoder(folder / "encoder"), repeats)


if __name__ == "__main__":
    main()
