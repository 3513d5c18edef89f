"""Three labelled sets from Debian packages, for `benchmarks.constants`.

    python -m benchmarks.debian_sets OUT        (needs `apt-get update` once)

A picture's labels are the folders that the package's authors put it in, or its class in Fashion-MNIST (Xiao et al.
2017). Files are named by their hashes, so only the pixels tell.
"""

import gzip
import hashlib
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

STAMPS = {
    "animals/birds": "bird|animal", "animals/fish": "fish|animal", "animals/insects": "insect|animal",
    "animals/mammals": "mammal|animal", "food/fruit": "fruit|food", "food/vegetables": "vegetable|food",
    "hobbies/music": "musical instrument", "household/tools": "tool", "plants/flowers": "flower",
    "space/planets": "planet", "symbols/alphabets": "letter of the alphabet", "symbols/chess": "chess piece",
    "symbols/money": "money", "town/houses": "house", "town/roadsigns": "road sign", "vehicles": "vehicle",
    "clothes": "clothing", "sports": "", "naturalforces": "",
}  # fmt: skip
CLIP_ART = {
    "animals/birds": "bird", "animals/bugs": "bug", "animals/mammals": "mammal", "buildings": "building",
    "computer/hardware": "computer hardware", "food/beverages": "drink", "food/desserts": "dessert",
    "food/fruit": "fruit", "people/smilies": "smiley", "people/stickmen": "stick figure", "people/clothing": "clothes",
    "recreation/music": "music", "recreation/sports": "sport", "shapes/arrows": "arrow",
    "shapes/jigsaw": "jigsaw piece",
    "signs_and_symbols/flags": "flag", "signs_and_symbols/weather": "weather", "special/patterns": "pattern",
    "transportation/vehicles": "vehicle", "geography": "map", "logos": "logo",
}  # fmt: skip
GARMENTS = "T-shirt", "trousers", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot"
MOST_A_FOLDER, SIDE = 30, 320

Pictures = Iterator[tuple[Image.Image, str]]


def by_folder(root: Path, labels: dict[str, str]) -> Pictures:
    for folder, label in labels.items():
        files = sorted(file for file in (root / folder).rglob("*.png") if not file.is_symlink())
        files = [file for file in files if file.stat().st_size < 1 << 20 and "mirror" not in file.name]
        for file in random.Random(0).sample(files, min(len(files), MOST_A_FOLDER)):
            try:
                image = Image.open(file).convert("RGBA")
            except Image.DecompressionBombError:
                continue
            image.thumbnail((SIDE, SIDE))
            if min(image.size) >= 32:
                yield Image.alpha_composite(Image.new("RGBA", image.size, "white"), image), label


def garments(root: Path) -> Pictures:
    pixels, classes = (
        np.frombuffer(gzip.decompress((root / f"t10k-{name}-ubyte.gz").read_bytes()), np.uint8, offset=offset)
        for name, offset in (("images-idx3", 16), ("labels-idx1", 8))
    )
    for image, kind in zip(pixels.reshape(-1, 28, 28)[:500], classes, strict=False):
        yield Image.fromarray(255 - image).resize((84, 84), Image.Resampling.BICUBIC), GARMENTS[kind]


def write_set(folder: Path, pictures: Pictures) -> None:
    (folder / "images").mkdir(parents=True)
    rows = {}
    for image, labels in pictures:
        name = f"{hashlib.sha256(image.tobytes()).hexdigest()[:12]}.png"
        image.convert("RGB").save(folder / "images" / name)
        rows[name] = labels
    (folder / "labels.csv").write_text("image,labels\n" + "".join(f"{name},{row}\n" for name, row in rows.items()))
    (folder / "names.txt").write_text(
        "\n".join(sorted({name for row in rows.values() for name in row.split("|")} - {""}))
    )


def main(out: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        packages = "tuxpaint-stamps-default", "openclipart-png", "dataset-fashion-mnist"
        subprocess.run(["apt-get", "-qq", "download", *packages], cwd=scratch, check=True)
        for package in Path(scratch).glob("*.deb"):
            subprocess.run(["dpkg", "-x", package, scratch], check=True)
        share = Path(scratch, "usr/share")
        write_set(out / "stamps", by_folder(share / "tuxpaint/stamps", STAMPS))
        write_set(out / "clip-art", by_folder(share / "openclipart/png", CLIP_ART))
        write_set(out / "garments", garments(share / "datasets/fashion-mnist"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
