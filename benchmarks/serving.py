"""`tagweave serve` against the bare encoder for one image, and against `tagweave add` for eight clients.

python -m benchmarks.serving [PHOTOS] [--count 800]
"""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np

import tagweave
from benchmarks.embedding import EXAMPLE_PHOTOS, unseen_photos
from benchmarks.review import served
from benchmarks.timing import TAGWEAVE, run, seconds
from tagweave.features.encoder import load_encoder, resolve_encoder

CLIENTS = 8
NAMES = "person,dog,cat,horse,bicycle,car,bus,pizza,coffee,rocket"
CAPTION = "A dog and its owner in the park, on a sunny day"


def measure(source: Path, count: int, folder: Path) -> None:
    photos = unseen_photos(source, count)
    for number, photo in enumerate(photos):
        (folder / f"{number}.jpg").write_bytes(photo)
    adding = count / run([*TAGWEAVE, "add", "-q", "-w", folder / "work", folder])[0]
    tagweave.Project(folder / "work", verbose=False).fit(NAMES, save=folder / "tags.model")
    encoder, pixels = load_encoder(resolve_encoder(), prompt=True), np.zeros((1, 224, 224, 3), np.uint8)
    print(f"The encoder alone: {1000 * seconds(lambda: encoder.encode(pixels), 40):.0f} ms")
    with served("serve", folder / "tags.model") as client:
        for name, text in ("no caption", ""), ("a caption", CAPTION):

            def ask(photo: bytes, text: str = text) -> float:
                return seconds(lambda: client.post("tag", files={"image": photo}, data={"text": text}))

            alone = median(map(ask, photos[:40]))
            with ThreadPoolExecutor(CLIENTS) as clients:
                rate = count / seconds(lambda: list(clients.map(ask, photos)))
            print(f"With {name}: one image {1000 * alone:.0f} ms; {CLIENTS} clients {rate:.1f} a second, ", end="")
            print(f"{rate / adding:.0%} of the {adding:.1f} of `add`")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="?", type=Path, default=EXAMPLE_PHOTOS)
    parser.add_argument("--count", type=int, default=800)
    parser.add_argument("--quick", action="store_true", help="200 photos")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(options.photos, 200 if options.quick else options.count, Path(scratch))
