"""The weights that hold before a collection has said anything. `python -m benchmarks.constants` fits them."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from tagweave.arrays import Array

FILE = Path(__file__).with_suffix(".json")
PRIOR_YESES = 10  # With this many yeses, a weight is halfway between its value for "none" and that for "many".

# By step and kind of label, such as "content, visual", and then by input.
Constants = Mapping[str, Mapping[str, float]]


@cache
def fitted() -> Constants:
    table: Constants = json.loads(FILE.read_bytes())
    return table


def by_label(constants: Constants, step: str, inputs: Sequence[str], is_visual: Array) -> Array:
    """(inputs, K). A label whose name the encoder sees in pictures has other weights than one whose name it cannot."""
    visual, other = ([[constants[f"{step}, {kind}"].get(name, 0)] for name in inputs] for kind in ("visual", "other"))
    return np.where(is_visual, visual, other).astype(np.float32)
