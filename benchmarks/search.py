"""`search` with the default encoder on 211,000 images with synthetic vectors, from the command and through HTTP.

Every query is new, so its words go through the encoder.
The peer is NumPy on the same vectors, given the query's vector.
"""

import argparse
import random
import tempfile
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.review import served
from benchmarks.review_workspace import write_workspace
from benchmarks.timing import TAGWEAVE, run, seconds
from tagweave.features.encoder import DEFAULT_ENCODER
from tagweave.features.vocabulary import words
from tagweave.workspace.store import Workspace

OUTSIDE = Path(__file__).parents[1] / "examples/site/photos/04.jpg"


def measure(folder: Path, scale: float) -> None:
    if not (folder / "work").exists():
        write_workspace(folder, scale, 1, DEFAULT_ENCODER)
    workspace = Workspace(folder / "work")
    hashes = workspace.catalog.images.select("sha256").collect()["sha256"]
    captions = workspace.catalog.shows.select("caption").head(1000).collect()["caption"]

    def query() -> str:
        return f"{random.choice(words())} and {random.choice(words())} {random.choice(captions).split()[0]}"

    def command(*arguments: object) -> float:
        return run([*TAGWEAVE, "search", "-q", "-w", workspace.path, *arguments])[0]

    print(f"{len(hashes):,} images. The first command, which may index the words: {command(query()):.2f} s")
    print(f"Command, words: {median(command(query()) for _ in range(5)):.2f} s")
    print(f"Command, like one of them: {median(command('--like', hashes[n]) for n in range(3)):.2f} s")
    print(f"Command, like a picture from outside: {median(command('--like', OUTSIDE) for _ in range(3)):.2f} s")
    with served("review", "-w", workspace.path) as client:
        print(f"HTTP, the first search: {seconds(lambda: client.get('search', params={'words': query()})):.2f} s")
        for name, params in ("words", lambda: {"words": query()}), ("like", lambda: {"like": random.choice(hashes)}):
            times = [seconds(lambda new=params: client.get("search", params=new())) for _ in range(40)]
            print("HTTP, {}: {:.0f} ms, 95th percentile {:.0f}".format(name, *1000 * np.percentile(times, [50, 95])))
    vectors = workspace.vectors.matrix()
    print(f"NumPy: {1000 * seconds(lambda: np.argsort(vectors @ vectors[0].astype(np.float32)), 3):.0f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a twentieth of the images")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="make the workspace here, or use the one that is")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure((options.keep or Path(scratch)).absolute(), 0.05 if options.quick else 1)
