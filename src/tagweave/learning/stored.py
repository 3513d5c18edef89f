"""Frozen dataclasses of arrays, to and from one flat dictionary that safetensors can hold."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_args, get_type_hints

import numpy as np

from tagweave.learning.webgraph.arrays import Array

Record = TypeVar("Record")


def to_arrays(record: Any, prefix: str = "") -> dict[str, Array]:
    """Each field is an array, a number, None or another such record."""
    arrays: dict[str, Array] = {}
    for field in fields(record):
        value = getattr(record, field.name)
        if is_dataclass(value):
            arrays |= to_arrays(value, f"{prefix}{field.name}.")
        elif value is not None:
            arrays[prefix + field.name] = np.ascontiguousarray(value)
    return arrays


def from_arrays(kind: type[Record], arrays: Mapping[str, Array], prefix: str = "") -> Record:
    """Raises KeyError if an array is missing."""
    values: dict[str, Any] = {}
    for name, hint in get_type_hints(kind).items():
        key, optional = prefix + name, type(None) in get_args(hint)
        hint = get_args(hint)[0] if optional else hint
        if optional and not any(stored == key or stored.startswith(f"{key}.") for stored in arrays):
            values[name] = None
        elif isinstance(hint, type) and is_dataclass(hint):
            values[name] = from_arrays(hint, arrays, f"{key}.")
        else:
            values[name] = arrays[key].item() if hint in (int, float) else arrays[key]
    return kind(**values)


def narrowed(record: Any, kind: type[Record]) -> Record:
    """The fields of `record` that its base class `kind` has."""
    return kind(**{name: getattr(record, name) for name in get_type_hints(kind)})
