"""Near-duplicate search: copies found and distinct images merged, beside pHash, and its speed at scale.

python -m benchmarks.duplicates FOLDER_OR_WARC... [--encoder NAME] [--scale 2000000]
"""

import argparse
import io
from collections import Counter
from importlib.util import find_spec

import numpy as np
from PIL import Image, ImageDraw

from benchmarks.timing import seconds
from tagweave.features.duplicates import SIGNATURE_BYTES, duplicate_groups, signature
from tagweave.sources.pictures import decode

ENCODER_SIDE = 224
WORDS = ["Radius", "Opacity", "Threshold", "Blur size", "Angle", "Saturation", "Offset X", "Mode"]


def encoded(image, format, **options):
    stream = io.BytesIO()
    image.save(stream, format, **options)
    return stream.getvalue()


def scaled(image, factor, method=Image.Resampling.LANCZOS):
    factor = min(max(factor, 32 / min(image.size)), 1)  # Smaller images are never added.
    return image.resize((round(image.width * factor), round(image.height * factor)), method)


EDITS = {
    "JPEG 75": lambda image: encoded(image, "JPEG", quality=75),
    "JPEG 30": lambda image: encoded(image, "JPEG", quality=30),
    "WebP 60": lambda image: encoded(image, "WEBP", quality=60, method=0),
    "3/4 size": lambda image: encoded(scaled(image, 0.75, Image.Resampling.BICUBIC), "PNG", compress_level=1),
    "1/2 size, JPEG 80": lambda image: encoded(scaled(image, 0.5), "JPEG", quality=80),
    "150 px, JPEG 70": lambda image: encoded(scaled(image, 150 / max(image.size)), "JPEG", quality=70),
}


def synthetic_photo(seed):
    cells = np.random.default_rng(seed).integers(256, size=(9, 12, 3), dtype=np.uint8)
    return Image.fromarray(cells).resize((400, 300), Image.Resampling.BICUBIC)


def dialog(seed):
    """The same dialog for every seed, but for one word."""
    image = Image.new("RGB", (420, 300), (236, 236, 236))
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, 420, 28), (50, 70, 110))
    for row, word in enumerate(["Preset", WORDS[seed], "Preview", "Clipping"]):
        draw.text((16, 52 + 50 * row), word, "black", font_size=14)
        draw.rectangle((130, 48 + 50 * row, 400, 72 + 50 * row), "white", "grey")
    return image


def as_decoded(image):
    return decode(image, ENCODER_SIDE) if isinstance(image, bytes) else image


def signatures_of(images):
    return np.frombuffer(b"".join(signature(as_decoded(image)) for image in images), np.uint8).reshape(
        -1, SIGNATURE_BYTES
    )


def images_in(source):
    from tagweave.sources.discovery import discover
    from tagweave.sources.reading import read_images
    from tagweave.sources.scanning import scan

    tables = [batch["images"] for piece in discover(source) for batch in scan(piece, 32) if "images" in batch]
    locations = {sha256: location for table in tables for sha256, location in table["sha256", "location"].rows()}
    return list(read_images(locations.values()))


def vectors_of(files, encoder):
    if encoder is None:
        return np.ones((len(files), 1), np.float16)
    from tagweave.features.embedding import Embedder
    from tagweave.features.encoder import resolve_encoder

    with Embedder(resolve_encoder(encoder)) as embedder:
        return np.stack([result.vector for _, result in embedder.embed((str(i), data) for i, data in enumerate(files))])


def phash_groups(files, bits):
    import imagehash
    from scipy.sparse.csgraph import connected_components

    signs = np.array([imagehash.phash(as_decoded(data)).hash.ravel() for data in files]) * 2.0 - 1
    return connected_components(signs @ signs.T >= 64 - 2 * bits)[1]


def accuracy(title, originals, sample, encoder):
    chosen = np.unique(np.linspace(0, len(originals) - 1, sample).astype(int))
    files = originals + [edit(decode(originals[index], 10_000)) for index in chosen for edit in EDITS.values()]
    methods = {"tagweave": duplicate_groups(signatures_of(files), vectors_of(files, encoder))}
    if find_spec("imagehash"):
        methods |= {f"pHash, {bits} bits": phash_groups(files, bits) for bits in (2, 8)}
    print(f"{title}: {len(originals)} images, and {len(EDITS)} copies each of {len(chosen)}")
    for name, groups in methods.items():
        found = groups[len(originals) :].reshape(len(chosen), -1) == groups[chosen, None]
        merged = sum(size * (size - 1) // 2 for size in Counter(groups[: len(originals)]).values())
        by_edit = ", ".join(f"{edit} {share:.2f}" for edit, share in zip(EDITS, found.mean(axis=0), strict=True))
        print(f"  {name}: recall {found.mean():.3f} ({by_edit}); pairs of originals merged: {merged}")


def speed(count):
    """A tenth are noisy copies of other images, and a twentieth are one banner."""
    random = np.random.default_rng(0)
    signatures = np.tile(signatures_of([synthetic_photo(seed) for seed in range(100)]), (count // 100, 1))
    for start in range(0, count, 10_000):
        part = signatures[start : start + 10_000, 4:580].reshape(-1, 4, 6, 4, 6)
        part[:] = part // 2 + random.integers(128, size=(len(part), 4, 1, 4, 1), dtype=np.uint8)
    copies, banners = count // 10, count // 20
    signatures[-copies:] = signatures[:copies]
    signatures[-copies:, 4:] ^= random.integers(2, size=(copies, SIGNATURE_BYTES - 4), dtype=np.uint8)
    signatures[copies : copies + banners] = signatures[copies]
    vectors, results = np.broadcast_to(np.float16(768**-0.5), (count, 768)), []
    took = seconds(lambda: results.append(duplicate_groups(signatures, vectors)))
    recall = np.mean(results[0][-copies:] == np.arange(copies))
    print(f"{count:,} signatures: {took:.1f} s, recall {recall:.4f}")


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*")
    parser.add_argument("--encoder", help="also compare this encoder's vectors, as `add` does")
    parser.add_argument("--sample", type=int, default=200, help="how many images of each source are copied")
    parser.add_argument("--scale", type=int, help="time this many synthetic signatures")
    parser.add_argument("--quick", action="store_true")
    args = parser.parse_args(argv)
    for source in args.sources:
        accuracy(source, images_in(source), args.sample, args.encoder)
    if args.quick:
        accuracy("Dialogs", [encoded(dialog(seed), "PNG") for seed in range(len(WORDS))], len(WORDS), None)
    if args.scale or args.quick:
        speed(args.scale or 20_000)


if __name__ == "__main__":
    main()
