"""Photos embedded a second, against transformers.

On a CPU, the whole `tagweave add` command runs against a plain float32 loop. The loop gets a sample of the photos,
half before and half after, and its imports and model loading are not timed. With --gpu, both sides go from JPEG
bytes to vectors, and the peer is a DataLoader pipeline in float16 with a worker on every core.

--web makes half of the files small pictures, and the rest three sizes of each photo. --sizes and --against compare
`add` with itself: on four sizes of each photo, and with another encoder.
"""

import argparse
import io
import os
import random
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image

from benchmarks.timing import TAGWEAVE, print_ratio, run, seconds
from tagweave.execution.pool import usable_cores
from tagweave.features.embedding import Embedder
from tagweave.features.encoder import DEFAULT_ENCODER, EncoderSpec, load_encoder, resolve_encoder

EXAMPLE_PHOTOS = Path(__file__).parents[1] / "examples" / "site" / "photos"
CPU_BATCH, GPU_BATCH = 16, 128
SCALES = 1, 0.75, 0.5, 0.3


def unseen_photos(folder: Path, count: int, scale: float = 1) -> list[bytes]:
    """Collages of the folder's JPEG files, in the size of one, so that no two are copies and no cache knows them."""
    originals, photos = [Image.open(file).convert("RGB") for file in sorted(folder.glob("*.jpg"))], []
    for number in range(count):
        photo = originals[number % len(originals)].copy()
        inset = random.choice(originals).resize((photo.width // 3, photo.height // 3))
        photo.paste(inset.rotate(random.randrange(360)), [random.randrange(2 * side) for side in inset.size])
        photos.append(jpeg(photo, scale))
    return photos


def jpeg(photo: Image.Image, scale: float) -> bytes:
    photo.resize([round(side * scale) for side in photo.size]).save(content := io.BytesIO(), "JPEG", quality=85)
    return content.getvalue()


def in_sizes(photos: Sequence[bytes], scales: Sequence[float]) -> list[bytes]:
    return [jpeg(Image.open(io.BytesIO(photo)), scale) for photo in photos for scale in scales]


def web_mix(photos: Sequence[bytes]) -> list[bytes]:
    half = len(photos) // 2
    images = (Image.open(io.BytesIO(photo)) for photo in photos[:half])
    files = [jpeg(image, random.randrange(64, 150) / max(image.size)) for image in images]
    files += in_sizes(photos[half : half + half // 3], SCALES[:3])
    return random.sample(files, len(files))


def time_add(spec: EncoderSpec, photos: Sequence[bytes]) -> float:
    options = ["--encoder", spec.name, *(["--full-precision"] if spec.mode == "full" else [])]
    load_encoder(spec)  # Does what is needed only once.
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "photos").mkdir()
        for number, photo in enumerate(photos):
            Path(scratch, "photos", f"{number}.jpg").write_bytes(photo)
        return run([*TAGWEAVE, "add", "--quiet", "photos", *options], cwd=scratch)[0]


def pixel_values(processor, photos: Sequence[bytes]) -> torch.Tensor:
    images = [Image.open(io.BytesIO(photo)).convert("RGB") for photo in photos]
    return processor(images=images, return_tensors="pt")["pixel_values"]


class Peer:
    def __init__(self, spec: EncoderSpec, device: str, precision: torch.dtype) -> None:
        folder = spec.checkpoint().folder
        self.prepare = partial(pixel_values, transformers.AutoImageProcessor.from_pretrained(folder))
        model = transformers.AutoModel.from_pretrained(folder, dtype=precision).to(device).eval()
        self.forward = getattr(model, "get_image_features", model)
        self.device, self.precision = device, precision

    @torch.inference_mode()
    def embed(self, photos: Sequence[bytes], batch_size: int, workers: int = 0) -> np.ndarray:
        loader = torch.utils.data.DataLoader(
            photos, batch_size, num_workers=workers, collate_fn=self.prepare, pin_memory=self.device == "cuda"
        )
        batches = (batch.to(self.device, self.precision, non_blocking=True) for batch in loader)
        vectors = torch.cat([self.forward(pixel_values=batch).pooler_output.flatten(1) for batch in batches])
        return torch.nn.functional.normalize(vectors.float()).cpu().numpy()


def embed(embedder: Embedder, photos: Sequence[bytes]) -> np.ndarray:
    return np.array([result.vector for _, result in embedder.embed(("", photo) for photo in photos)], np.float32)


def print_agreement(ours: np.ndarray, theirs: np.ndarray) -> None:
    cosines = np.sum(ours * theirs, axis=1)
    print(
        f"Cosine to the peer's vectors on {len(cosines)} photos: mean {cosines.mean():.4f}, least {cosines.min():.3f}"
    )


def compare_on_cpu(spec: EncoderSpec, photos: list[bytes], sample: int) -> None:
    os.environ["TAGWEAVE_DEVICE"] = "cpu"
    peer = Peer(spec, "cpu", torch.float32)
    with Embedder(spec) as embedder:  # Also warms the peer.
        print_agreement(embed(embedder, photos[:CPU_BATCH]), peer.embed(photos[:CPU_BATCH], CPU_BATCH))
    before = seconds(lambda: peer.embed(photos[: sample // 2], CPU_BATCH))
    ours = time_add(spec, photos)
    after = seconds(lambda: peer.embed(photos[sample // 2 : sample], CPU_BATCH))
    print(f"Photos a second: {len(photos) / ours:.1f}; transformers: {sample / (before + after):.2f}")
    peer_seconds = (before + after) * len(photos) / sample
    print_ratio(f"add, {len(photos):,} photos", ours, peer_seconds, f"float32 loop, scaled from {sample}")


def compare_on_gpu(spec: EncoderSpec, photos: list[bytes], device: str) -> None:
    os.environ["TAGWEAVE_DEVICE"] = device
    peer = Peer(spec, device, torch.float16)
    with Embedder(spec) as embedder:
        print_agreement(embed(embedder, photos[:GPU_BATCH]), peer.embed(photos[:GPU_BATCH], GPU_BATCH))
        ours = seconds(lambda: embed(embedder, photos))
    theirs = seconds(lambda: peer.embed(photos, GPU_BATCH, usable_cores()))
    print_ratio(f"Embedding {len(photos):,} photos on {device}", ours, theirs, "DataLoader in float16")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="?", type=Path, default=EXAMPLE_PHOTOS, help="a folder of .jpg files")
    parser.add_argument("--count", type=int, default=1600, help="use 20,000 or more on a GPU")
    parser.add_argument("--sample", type=int, default=128, help="how many photos the CPU peer gets")
    parser.add_argument("--encoder", default=DEFAULT_ENCODER)
    parser.add_argument("--full-precision", action="store_true")
    parser.add_argument("--gpu", choices=["cuda", "mps"])
    parser.add_argument("--scale", type=float, default=1, help="enlarges the photos: 8 gives about 12 megapixels")
    parser.add_argument("--web", action="store_true")
    parser.add_argument("--sizes", action="store_true")
    parser.add_argument("--against", metavar="ENCODER")
    parser.add_argument("--quick", action="store_true", help="300 photos, and a sample of 32")
    arguments = parser.parse_args(argv)
    count, sample = (300, 32) if arguments.quick else (arguments.count, min(arguments.sample, arguments.count))
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    spec = resolve_encoder(arguments.encoder, arguments.full_precision)
    photos = unseen_photos(arguments.photos, count, arguments.scale)
    photos = web_mix(photos) if arguments.web else photos
    if arguments.sizes or arguments.against:
        other = resolve_encoder(arguments.against) if arguments.against else spec
        one, more = time_add(spec, photos), time_add(other, in_sizes(photos, SCALES) if arguments.sizes else photos)
        print(f"{len(photos):,} photos: {one:.1f} s. Their comparison: {more:.1f} s, {more / one:.2f} times as long")
    elif arguments.gpu:
        compare_on_gpu(spec, photos, arguments.gpu)
    else:
        compare_on_cpu(spec, photos, sample)


if __name__ == "__main__":
    main()
