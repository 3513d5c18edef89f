"""`export --unique` on photos and edited copies of them: copies found, and distinct photos merged.

python -m benchmarks.edited_copies PHOTOS [--count 100] [--work DIR]
"""

import argparse
import random
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from benchmarks.timing import seconds
from tagweave import Project


def watermarked(image, rng):
    layer = Image.new("RGBA", image.size)
    place, anchor, share = rng.choice(
        [((0.97, 0.97), "rd", 0.07), ((0.5, 0.5), "mm", 0.13), ((0.03, 0.03), "la", 0.09)]
    )
    at, ink = tuple(np.multiply(place, image.size)), (255, 255, 255, rng.randint(110, 255))
    ImageDraw.Draw(layer).text(at, "(c) example.org", ink, anchor=anchor, font_size=share * min(image.size))
    return Image.alpha_composite(image.convert("RGBA"), layer).convert("RGB")


def captioned(image, rng):
    image, top = image.copy(), image.height * rng.uniform(0.86, 0.92)
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, top, *image.size), rng.choice(["black", "white"]))
    draw.text((8, top + 2), "example.org, picture 1234", "grey", font_size=0.7 * (image.height - top))
    return image


def cropped(image, rng):
    left, top, right, bottom = (rng.uniform(0, 0.1) for _ in range(4))
    return image.crop(tuple(np.multiply((left, top, 1 - right, 1 - bottom), image.size * 2).round()))


def brightened(image, rng):
    return ImageEnhance.Brightness(image).enhance(rng.choice([0.75, 1.15, 1.3, 1.45]))


def stretched(image, rng):
    return image.resize(rng.choice([(300, 300), (round(0.75 * image.width), image.height), (480, 270)]))


def squared(image, rng):
    return ImageOps.fit(image, (300, 300))


def all_at_once(image, rng):
    return watermarked(brightened(stretched(cropped(image, rng), rng), rng), rng)


EDITS = [watermarked, captioned, cropped, brightened, stretched, squared, all_at_once]


def write_copies(photos, folder, edits=EDITS):
    folder.mkdir(parents=True, exist_ok=True)
    for photo in photos:
        image = Image.open(photo).convert("RGB")
        for edit in edits:
            copy = edit(image, random.Random(photo.stem + edit.__name__))
            copy.save(folder / f"{photo.stem}.{edit.__name__}.jpg", quality=80)


def measure(photos, count, work):
    files = sorted(Path(photos).glob("*.jpg"))
    chosen = random.Random(0).sample(files, min(count, len(files)))
    write_copies(chosen, work / "copies")
    project = Project(work / "workspace", verbose=False)
    project.add(photos, work / "copies")

    def kept(where=None):
        return Counter(Path(name).name.split(".")[0] for name in project.table(unique=True, where=where)["image"])

    for edit in EDITS:
        left = kept(f"image NOT LIKE '%/copies/%' OR image LIKE '%.{edit.__name__}.jpg'")
        print(f"{edit.__name__}: {np.mean([left[photo.stem] == 1 for photo in chosen]):.2f} found")
    left = kept()
    found = 1 - (left.total() - len(left)) / (len(chosen) * len(EDITS))
    print(
        f"All together: {found:.3f} found, {len(files) - len(left)} of {len(files)} photos lost, {seconds(kept):.1f} s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--work", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        measure(options.photos, options.count, options.work or Path(temporary))
