"""A saved model's file: safetensors, with all that is not an array as JSON in the header."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file

from tagweave.arrays import Array
from tagweave.errors import InputError
from tagweave.files import atomic
from tagweave.workspace.format_1.models import migrated
from tagweave.workspace.models.schema import FORMAT, check

Arrays = Mapping[str, Array]
Built = TypeVar("Built")

_HEADER = "tagweave-model"


def write_model_file(path: Path, header: Mapping[str, Any], arrays: Arrays) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file for the model, such as {path / 'tags.model'}.")
    tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    check(tensors, len(header["labels"]))
    with atomic(path) as partial:
        save_file(tensors, partial, metadata={_HEADER: json.dumps({"format": FORMAT, **header})})


def read_model_file(path: Path, build: Callable[[Mapping[str, Any], Arrays], Built]) -> Built:
    """What `build` makes of the header and the arrays, which are in the present format."""
    if not path.is_file():
        raise InputError(f"There is no model file {path}. Make one with `tagweave fit --save {path}`.")
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()[_HEADER])
        if (found := header["format"]) <= FORMAT:
            arrays = migrated(load_file(path)) if found == 1 else load_file(path)
            check(arrays, len(header["labels"]))
            return build(header, arrays)
    except (SafetensorError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is not a model from `tagweave fit --save`, or is damaged ({error}).") from error
    raise InputError(f"{path} has model format {found}, and this tagweave reads up to {FORMAT}. Upgrade tagweave.")
