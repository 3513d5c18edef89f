"""Multi-label data sets for `benchmarks.multilabel`: ready features, a Pascal VOC folder, or photos with two lists."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tagweave.errors import InputError, ItemError
from tagweave.files import atomic, cache_folder

ENCODERS = {"ResNet": "microsoft/resnet-50", "SigLIP": "google/siglip2-base-patch16-224"}
VOC_TRAIN, VOC_TEST = 10_000, 1_540
_LEAST_TRAINING_EXAMPLES = 3


@dataclass(frozen=True)
class DataSet:
    name: str
    X_train: np.ndarray
    Y_train: np.ndarray  # 1, 0, or NaN for unknown.
    X_test: np.ndarray
    Y_test: np.ndarray


def load(path: Path, encoders: dict[str, str]) -> Iterator[DataSet]:
    """One data set for a file of features, and one for each encoder for a folder of pictures."""
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            parts = [arrays[name].astype(np.float32) for name in ("X_train", "Y_train", "X_test", "Y_test")]
        yield DataSet(path.stem, *parts)
        return
    pictures, y, is_training = _listed(path) if (path / "train.csv").exists() else _voc(path)
    y = y[:, (y[is_training] == 1).sum(axis=0) >= _LEAST_TRAINING_EXAMPLES]
    for title, encoder in encoders.items():
        X = _features(pictures, encoder)
        name = f"{path.resolve().name}, {title}"
        yield DataSet(name, X[is_training], y[is_training], X[~is_training], y[~is_training])


def synthetic(rows: int = 600, width: int = 64, labels: int = 8) -> DataSet:
    """Unit vectors around topics, each of which has its own few labels."""
    random = np.random.default_rng(0)
    topics = random.integers(40, size=rows)
    X = random.normal(size=(40, width))[topics] + 1.5 * random.normal(size=(rows, width))
    X = (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32)
    Y = (random.random((rows, labels)) < random.beta(0.15, 0.6, size=(40, labels))[topics]).astype(np.float32)
    cut = rows * 2 // 3
    return DataSet("synthetic", X[:cut], Y[:cut], X[cut:], Y[cut:])


def _voc(path: Path) -> tuple[list[Path], np.ndarray, np.ndarray]:
    """The paper does not give its split, so this is a seeded draw of the same sizes, or in the same proportion."""
    root = next((folder for folder in (path, path / "VOC2012") if (folder / "Annotations").is_dir()), None)
    if root is None:
        raise InputError(f"{path}: expected an .npz file, a VOC folder, or images/ with train.csv and test.csv.")
    verdicts = _verdicts(root / "Annotations")
    # VOC2012 has 17,125 annotations. Only the 11,540 of this list are complete for all twenty classes.
    listing = root / "ImageSets" / "Main" / "trainval.txt"
    names = listing.read_text().split() if listing.exists() else sorted(verdicts)
    training = round(len(names) * VOC_TRAIN / (VOC_TRAIN + VOC_TEST))
    is_training = np.random.default_rng(0).permutation(len(names)) < training
    return [root / "JPEGImages" / f"{name}.jpg" for name in names], _matrix([verdicts[n] for n in names]), is_training


def _listed(path: Path) -> tuple[list[Path], np.ndarray, np.ndarray]:
    train, test = _verdicts(path / "train.csv"), _verdicts(path / "test.csv")
    files = {picture.stem: picture for picture in (path / "images").iterdir()}
    pictures = [files[name] for name in (*train, *test)]
    return pictures, _matrix([*train.values(), *test.values()]), np.arange(len(pictures)) < len(train)


def _verdicts(path: Path) -> dict[str, dict[str, bool | None]]:
    from tagweave.labels.files import read_labels

    found = {}
    for name, label, value in read_labels(path).verdicts.select("name", "label", "value").rows():
        found.setdefault(Path(name).stem, {}).update({label: value} if label else {})
    return found


def _matrix(rows: list[dict[str, bool | None]]) -> np.ndarray:
    labels = sorted({label for row in rows for label in row})
    return np.array([[row.get(label, False) for label in labels] for row in rows], dtype=np.float32)


def _features(pictures: list[Path], encoder: str) -> np.ndarray:
    from tagweave.features.embedding import Embedder
    from tagweave.features.encoder import resolve_encoder

    spec = resolve_encoder(encoder)
    identity = repr([spec.key, *((str(path.resolve()), path.stat().st_mtime_ns) for path in pictures)])
    cached = cache_folder() / "benchmarks" / f"{hashlib.sha256(identity.encode()).hexdigest()[:24]}.npy"
    if not cached.exists():
        vectors = []
        with Embedder(spec) as embedder:
            for name, result in embedder.embed((str(path), path.read_bytes()) for path in pictures):
                if isinstance(result, ItemError):
                    raise InputError(f"{name}: {result}")
                vectors.append(result.vector)
        with atomic(cached) as partial:
            np.save(partial, np.array(vectors))
    return np.load(cached).astype(np.float32)
