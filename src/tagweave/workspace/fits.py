"""The result of a fit, and its file: arrays as safetensors, the rest as JSON in the header."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tagweave.files import atomic
from tagweave.labels.taxonomy import Taxonomy
from tagweave.workspace.seals import file_sizes, has_sizes

if TYPE_CHECKING:
    from tagweave.arrays import Array
    from tagweave.execution.partitions import Part
    from tagweave.learning.effects import Effects
    from tagweave.workspace.catalog import Catalog

SCORE_FOLDER = "scores"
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
    effects: Effects | None = None
    sample: Part | None = None  # What a fit in parts has learnt on.
    folder: str | None = None  # In the `SCORE_FOLDER`, where a fit in parts has its large arrays.
    catalog: Catalog | None = field(default=None, repr=False)  # Only on the fit that `Project.fit` returns.

    @property
    def images(self) -> list[str]:
        """Each row's first address."""
        return self._names[0]

    @property
    def sha256(self) -> list[str]:
        return self._names[1]

    @cached_property
    def _names(self) -> list[list[str]]:
        if self.catalog is None:
            return [[], []]
        return [column.to_list() for column in self.catalog.first_addresses().select("address", "sha256").collect()]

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
    folder: str | None = None
    sizes: dict[str, int] = field(default_factory=dict)  # Of the files in it.


def large_arrays(fit: Fit) -> dict[str, Array]:
    """Those that a part adds its rows to."""
    arrays = {"probabilities": fit.probabilities, "page_probabilities": fit.page_probabilities}
    if fit.effects:
        arrays |= {"causes": fit.effects.causes.swapaxes(0, 1), "mentions": fit.effects.mentions}
    return {name: array for name, array in arrays.items() if array is not None}


def with_large_arrays(fit: Fit, folder: Path) -> Fit:
    """Those in the folder, memory-mapped."""
    import numpy as np

    found = {file.stem: np.asarray(np.load(file, mmap_mode="r")) for file in folder.glob("*.npy")}
    effects = fit.effects and fit.effects._replace(causes=found["causes"].swapaxes(0, 1), mentions=found["mentions"])
    scores: dict[str, Any] = {name: found.get(name) for name in ("probabilities", "page_probabilities", "held_out")}
    return replace(fit, effects=effects, **scores)


def write_fit(path: Path, fit: Fit, catalog: str, verdict_revision: int) -> None:
    import numpy as np
    from safetensors.numpy import save_file

    sizes = file_sizes(path.parent / SCORE_FOLDER / fit.folder) if fit.folder else {}
    header = FitHeader(fit.labels, fit.settings, catalog, verdict_revision, fit.folder, sizes)
    if fit.folder:
        effects = fit.effects and fit.effects._replace(causes=np.empty(0), mentions=np.empty(0))
        fit = replace(fit, probabilities=np.empty(0), page_probabilities=None, held_out=None, effects=effects)
    arrays = dict(zip(_SCORES, (fit.probabilities, fit.thresholds, fit.page_probabilities, fit.held_out), strict=True))
    for names, group in (_EFFECTS, fit.effects), (_SAMPLE, fit.sample):
        arrays |= zip(names, group, strict=True) if group else ()
    tensors = {name: np.asarray(array, order="C") for name, array in arrays.items() if array is not None}
    with atomic(path) as partial:
        save_file(tensors, partial, metadata={"fit": json.dumps(asdict(header))})


def is_cut(path: Path) -> bool:
    """Whether there is a fit's file that ends before its last array does, or has lost a large one."""
    try:
        with path.open("rb") as file:
            size, length = os.fstat(file.fileno()).st_size, int.from_bytes(file.read(8), "little")
            tensors = json.loads(file.read(min(length, size)))
        ends = [tensor["data_offsets"][1] for name, tensor in tensors.items() if name != "__metadata__"]
    except FileNotFoundError:
        return False
    except ValueError:
        return True
    if size < 8 + length + max(ends):
        return True
    header = read_fit_header(path)
    return bool(header.folder and not has_sizes(path.parent / SCORE_FOLDER / header.folder, header.sizes))


def read_fit_header(path: Path) -> FitHeader:
    # Read by hand because the library would import NumPy, which doubles the time of `status`.
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        stored = json.loads(json.loads(file.read(length))["__metadata__"]["fit"])
    settings, large = FitSettings.from_json(stored["settings"]), (stored.get("folder"), stored.get("sizes", {}))
    return FitHeader(stored["labels"], settings, stored["catalog"], stored["verdict_revision"], *large)


def read_fit(path: Path) -> Fit:
    from safetensors.numpy import load_file

    from tagweave.execution.partitions import Part
    from tagweave.learning.effects import Effects

    header, arrays = read_fit_header(path), load_file(path)
    probabilities, thresholds, of_pages, held_out = _SCORES
    fit = Fit(
        header.labels,
        arrays[probabilities],
        arrays[thresholds],
        arrays.get(of_pages),
        arrays.get(held_out),
        header.settings,
        Effects._make(arrays[name] for name in _EFFECTS) if arrays.keys() >= set(_EFFECTS) else None,
        Part._make(arrays[name] for name in _SAMPLE) if arrays.keys() >= set(_SAMPLE) else None,
        header.folder,
    )
    return with_large_arrays(fit, path.parent / SCORE_FOLDER / header.folder) if header.folder else fit
