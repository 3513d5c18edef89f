"""A label's name as a direction among the image vectors, and how well each image's best region fits it."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagweave.features.background import BACKGROUND
from tagweave.features.encoder import EncoderSpec, embed_texts
from tagweave.features.encoder.windows import unpack_windows

_PROMPTS = ("a photo of a {}.", "there is a {} in the scene.")
_PLACEHOLDER = re.compile(
    r"(class|label|category|cat|tag|group|type|cluster|set|topic|[a-z])? ?[0-9][0-9 .]*"
    r"|((class|label|category|tag|group|type) )?[a-z]"
    r"|labels?|tags?|class|positives?|negatives?|pos|neg|yes|no|true|false|target|keep|others?|misc|none|unknown"
    r"|good|bad|best|important|interesting|relevant|favou?rites?|stuff|things?|selected|rejected"
)
_SYNONYM = 0.5  # Above this cosine, a background word is the name itself in other words.
_RIVALRY = 8.0  # How much more the background words close to a name count than the far ones.
_SPECIFIC, _MOST_BREADTH = 0.41, 1.4  # A usual name's distance from the background's centre.
_IMAGES_AT_ONCE = 256


def spoken(name: str) -> str:
    """`potted_plant` and `pottedPlant` as "potted plant". Empty for a name that describes nothing, like `class_3`."""
    words = " ".join(re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])|[_/|-]", " ", name).lower().split())
    return "" if _PLACEHOLDER.fullmatch(words) or (not any(map(str.isalnum, words)) and words.isascii()) else words


def name_directions(spec: EncoderSpec, descriptions: Sequence[str]) -> NDArray[np.float32]:
    """(names, d): from the background words that an image might show instead, towards each name.

    A broad name such as "person" lies near the middle of all words, and no image fits it as closely as one of a
    zebra fits "zebra". Its direction is longer than 1, to make up for that.
    """
    nouns = [re.sub(r"^(an?|the) ", "", description).rstrip(".") for description in descriptions]
    prompts = embed_texts(spec, [prompt.format(noun) for noun in nouns for prompt in _PROMPTS])
    names = _unit(prompts.reshape(len(nouns), len(_PROMPTS), -1).sum(axis=1))
    background = embed_texts(spec, [_PROMPTS[0].format(word) for word in BACKGROUND])
    centre = background.mean(axis=0)
    words = _unit(background - centre)
    directions = []
    for name in names:  # One at a time, so that not even rounding depends on the other names.
        closeness = words @ _unit(name - centre)
        weights = np.exp(_RIVALRY * np.where(closeness < _SYNONYM, closeness, -1))
        breadth = np.clip((_SPECIFIC / np.linalg.norm(name - centre)) ** 3, 1, _MOST_BREADTH)
        directions.append(breadth * _unit(name - weights @ background / weights.sum()))
    return np.array(directions, np.float32)


def best_region(directions: NDArray[Any], vectors: NDArray[Any], packed: NDArray[np.uint8]) -> NDArray[np.float32]:
    """(images, names): the highest product with a direction among an image's whole vector and its windows."""
    best = np.empty((len(vectors), len(directions)), np.float32)
    # In double precision, then rounded: the result must not depend on how BLAS tiles a batch.
    columns = directions.T.astype(np.float64)
    for start in range(0, len(vectors), _IMAGES_AT_ONCE):
        rows = slice(start, start + _IMAGES_AT_ONCE)
        regions = np.concatenate([vectors[rows, None], unpack_windows(packed[rows], vectors[rows])], 1, dtype=float)
        best[rows] = (regions.reshape(-1, len(columns)) @ columns).reshape(*regions.shape[:2], -1).max(axis=1)
    return best


def _unit(vectors: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))
