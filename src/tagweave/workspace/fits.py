"""The result of a fit, and its file: arrays as safetensors, the rest as JSON in the header."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tagweave.files import atomic
from tagweave.labels.taxonomy import Taxonomy

if TYPE_CHECKING:
    from tagweave.arrays import Array
    from tagweave.execution.partitions import Part
    from tagweave.learning.effects import Effects

SIGNALS = ("pixels", "text", "links")
# The names of the arrays in the file.
_SCORES = "probabilities", "thresholds", "page_probabilities", "arrays.held_out"
_EFFECTS = "arrays.start", "arrays.effects", "arrays.mention_effects", "arrays.topic_effects"
_SAMPLE = "arrays.sample.images", "arrays.sample.pages"


@dataclass(frozen=True)
class FitSettings:
    names: dict[str, str] = field(default_factory=dict)  # Label to description.
    use: tuple[str, ...] = SIGNALS
    precision: float | None = None
    max_nodes: int | None = None  # A larger graph is fitted in parts. None is what the machine's memory allows.
    taxonomy: Taxonomy = field(default_factory=Taxonomy)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> FitSettings:
        taxonomy = Taxonomy.from_json(stored.get("taxonomy", {}))
        return cls(stored["names"], tuple(stored["use"]), stored["precision"], stored.get("max_nodes"), taxonomy)


@dataclass(frozen=True)
class Fit:
    """A model's scores for the images of one catalog."""

    labels: list[str]
    probabilities: Array  # (images, labels), by image_id.
    thresholds: Array  # (labels,). An image is tagged when its probability is at least this.
    page_probabilities: Array | None = None  # (pages, labels), by page_id.
    held_out: Array | None = None  # Like `probabilities`: a judged image's without its verdict, and NaN elsewhere.
    settings: FitSettings = field(default_factory=FitSettings)
    effects: Effects | None = None  # A fit in parts has no room for them.
    sample: Part | None = None  # What a fit in parts has learnt on.
    # Only on the fit that `Project.fit` returns: each row's first address, and its hash.
    images: list[str] = field(default_factory=list, repr=False)
    sha256: list[str] = field(default_factory=list, repr=False)

    @classmethod
    def empty(cls, images: int) -> Fit:
        """For a workspace without labels."""
        import numpy as np

        return cls([], np.empty((images, 0)), np.empty(0))

    def unaided(self, images: Any = slice(None), columns: Any = slice(None)) -> Array:
        """Each image's probabilities without its own verdict. One that is newer than the fit has had no effect yet."""
        import numpy as np

        scores = self.probabilities[:, columns][images]
        held_out = scores if self.held_out is None else self.held_out[:, columns][images]
        return np.asarray(np.where(np.isnan(held_out), scores, held_out))


@dataclass(frozen=True)
class FitHeader:
    labels: list[str]
    settings: FitSettings
    catalog: str
    verdict_revision: int


def write_fit(path: Path, fit: Fit, catalog: str, verdict_revision: int) -> None:
    import numpy as np
    from safetensors.numpy import save_file

    header = FitHeader(fit.labels, fit.settings, catalog, verdict_revision)
    arrays = dict(zip(_SCORES, (fit.probabilities, fit.thresholds, fit.page_probabilities, fit.held_out), strict=True))
    for names, group in (_EFFECTS, fit.effects), (_SAMPLE, fit.sample):
        arrays |= zip(names, group, strict=True) if group else ()
    tensors = {name: np.asarray(array, order="C") for name, array in arrays.items() if array is not None}
    with atomic(path) as partial:
        save_file(tensors, partial, metadata={"fit": json.dumps(asdict(header))})


def is_cut(path: Path) -> bool:
    """Whether there is a fit's file that ends before its last array does."""
    try:
        with path.open("rb") as file:
            size, length = os.fstat(file.fileno()).st_size, int.from_bytes(file.read(8), "little")
            tensors = json.loads(file.read(min(length, size)))
        ends = [tensor["data_offsets"][1] for name, tensor in tensors.items() if name != "__metadata__"]
    except FileNotFoundError:
        return False
    except ValueError:
        return True
    return bool(size < 8 + length + max(ends))


def read_fit_header(path: Path) -> FitHeader:
    # Read by hand because the library would import NumPy, which doubles the time of `status`.
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        stored = json.loads(json.loads(file.read(length))["__metadata__"]["fit"])
    settings = FitSettings.from_json(stored["settings"])
    return FitHeader(stored["labels"], settings, stored["catalog"], stored["verdict_revision"])


def read_fit(path: Path) -> Fit:
    from safetensors.numpy import load_file

    from tagweave.execution.partitions import Part
    from tagweave.learning.effects import Effects

    header, arrays = read_fit_header(path), load_file(path)
    probabilities, thresholds, of_pages, held_out = _SCORES
    return Fit(
        header.labels,
        arrays[probabilities],
        arrays[thresholds],
        arrays.get(of_pages),
        arrays.get(held_out),
        header.settings,
        Effects._make(arrays[name] for name in _EFFECTS) if arrays.keys() >= set(_EFFECTS) else None,
        Part._make(arrays[name] for name in _SAMPLE) if arrays.keys() >= set(_SAMPLE) else None,
    )
