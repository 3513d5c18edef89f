"""The tags of the latest whole export, by which the next one tells what is new or has changed."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from tagweave.arrays import Array, row_blocks
from tagweave.errors import TagweaveError
from tagweave.files import atomic
from tagweave.progress import abridged, counted
from tagweave.workspace.store import Workspace

_FILE = "exported.safetensors"
_LABELS_NAMED = 8


class TagChanges(NamedTuple):
    is_new: NDArray[np.bool_]  # By image.
    has_changed: NDArray[np.bool_]
    gained: Mapping[str, int]  # By label, among the images that are not new.
    lost: Mapping[str, int]

    def __str__(self) -> str:
        labels = sorted(self.gained, key=lambda label: (-self.gained[label] - self.lost[label], label))
        moves = [f"{k} +{self.gained[k]:,} -{self.lost[k]:,}" for k in labels if self.gained[k] or self.lost[k]]
        which = f" ({', '.join(abridged(moves, _LABELS_NAMED))})" if moves else ""
        new = counted(int(self.is_new.sum()), "new image")
        return f"Since the last export: {new}, and {self.has_changed.sum():,} with other tags{which}."


def remember_tags(workspace: Workspace, labels: list[str], tagged: NDArray[np.bool_]) -> None:
    with suppress(OSError, SafetensorError, TagweaveError), atomic(workspace.path / _FILE) as partial:  # Read-only.
        arrays = {"keys": _keys(workspace), "tags": np.ascontiguousarray(np.packbits(tagged, axis=1))}
        save_file(arrays, partial, {"labels": json.dumps(labels)})


def tag_changes(workspace: Workspace, labels: list[str], tagged: NDArray[np.bool_]) -> TagChanges | None:
    """None if no export is remembered."""
    try:
        with safe_open(workspace.path / _FILE, "numpy") as file:
            old_keys, packed, named = file.get_tensor("keys"), file.get_tensor("tags"), file.metadata()["labels"]
    except (OSError, SafetensorError):
        return None
    former, keys = workspace.verdicts.history().former, _keys(workspace)
    old_labels = [former.get(label) or label for label in json.loads(named)]
    every = list(dict.fromkeys([*labels, *old_labels]))
    places = np.searchsorted(old_keys, keys).clip(max=len(old_keys) - 1)
    is_new, has_changed, counts = old_keys[places] != keys, np.zeros(len(keys), bool), np.zeros((2, len(every)), int)
    for rows in row_blocks(len(keys), len(every)):
        now, before = np.zeros((2, len(keys[rows]), len(every)), bool)
        now[:, : len(labels)] = tagged[rows]
        for label, column in zip(old_labels, np.unpackbits(packed[places[rows]], axis=1).T, strict=False):
            before[:, every.index(label)] |= column.view(bool)
        differs = (now != before) & ~is_new[rows, None]
        has_changed[rows] = differs.any(axis=1)
        counts += (differs & now).sum(axis=0), (differs & before).sum(axis=0)
    return TagChanges(is_new, has_changed, *(dict(zip(every, row, strict=True)) for row in counts.tolist()))


def _keys(workspace: Workspace) -> Array:
    """The start of each image's hash. They ascend, as ids follow the hashes."""
    start = pl.col("sha256").str.head(15).str.to_integer(base=16)
    return workspace.catalog.images.select(start).collect().to_series().to_numpy()
