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
    from numpy.typing import NDArray

SIGNALS = ("pixels", "text", "links")
_EXTRA = "arrays."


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


@dataclass
class Fit:
    labels: list[str]
    probabilities: NDArray[Any]  # (images, labels), by image_id.
    thresholds: NDArray[Any]  # (labels,). An image is tagged when its probability is at least this.
    page_probabilities: NDArray[Any] | None = None  # (pages, labels), by page_id.
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)  # What refits, reasons and saved models need.
    details: dict[str, Any] = field(default_factory=dict)  # The same, for JSON values.
    settings: FitSettings = field(default_factory=FitSettings)

    @property
    def is_in_parts(self) -> bool:
        return "parts" in self.details


@dataclass(frozen=True)
class FitHeader:
    labels: list[str]
    settings: FitSettings
    details: dict[str, Any]
    catalog: str
    verdict_revision: int


def write_fit(path: Path, fit: Fit, catalog: str, verdict_revision: int) -> None:
    import numpy as np
    from safetensors.numpy import save_file

    header = FitHeader(fit.labels, fit.settings, fit.details, catalog, verdict_revision)
    own = {name: getattr(fit, name) for name in ("probabilities", "thresholds", "page_probabilities")}
    arrays = own | {_EXTRA + name: array for name, array in fit.arrays.items()}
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
    return FitHeader(**stored | {"settings": settings})


def read_fit(path: Path) -> Fit:
    from safetensors.numpy import load_file

    header, tensors = read_fit_header(path), load_file(path)
    own = {name: array for name, array in tensors.items() if not name.startswith(_EXTRA)}
    arrays = {name.removeprefix(_EXTRA): array for name, array in tensors.items() if name not in own}
    return Fit(header.labels, arrays=arrays, details=header.details, settings=header.settings, **own)
