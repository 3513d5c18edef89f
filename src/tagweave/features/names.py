"""A label's name among the image vectors, and how well each image's regions fit it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagweave.arrays import Array
from tagweave.features.background import background_vectors
from tagweave.features.encoder import EncoderSpec, embed_texts
from tagweave.features.encoder.windows import unpack_windows

PROMPTS = ("a photo of a {}.", "there is a {} in the scene.", "{}")
_PLACEHOLDER = re.compile(
    r"(class|label|category|cat|tag|group|type|cluster|set|topic) ?[0-9][0-9 .]*|[a-z]?[0-9]|[0-9]{2}"
    r"|((class|label|category|tag|group|type) )?[a-z]"
    r"|labels?|tags?|class|positives?|negatives?|pos|neg|yes|no|true|false|keep|others?|misc|none|unknown"
    r"|good|bad|best|important|interesting|relevant|favou?rites?|stuff|things?|selected|rejected"
)
_SYNONYM = 0.5  # Above this cosine, a background word is the name itself in other words.
_NEARNESS = 8.0  # How much more the background words close to a name count than the far ones.
_SPECIFIC, _MOST_BREADTH = 0.41, 1.4  # A usual name's distance from the background's centre.
_SOFTENING = 0.5  # Of the encoder's own logits, which are too sure of a winner where several things are in view.
# The user's names are likelier than any other word, in log odds. For the whole image they are likelier still.
_REGION_HEAD_START, _WHOLE_HEAD_START = 2, 6
_IMAGES_AT_ONCE = 256


@dataclass(frozen=True)
class NameVectors:
    """A name that cannot be compared with pixels has rows of zeros."""

    directions: NDArray[np.float32]  # (K, d): from the background words that an image might show instead to the name.
    logits: NDArray[np.float32]  # (K, d): their product with a region is the name's logit.
    background: NDArray[np.float32]  # (B, d): likewise, for the background words that are none of the names.
    breadth: NDArray[np.float32]  # (K,)

    @classmethod
    def none(cls, labels: int, dimensions: int) -> "NameVectors":
        nothing = np.zeros((labels, dimensions), np.float32)
        return cls(nothing, nothing, nothing[:0], np.zeros(labels, np.float32))


def spoken(name: str) -> str:
    """`potted_plant` and `pottedPlant` as "potted plant". Empty for a name that describes nothing, like `class_3`."""
    words = " ".join(re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])|[_/|]|-(?![0-9])", " ", name).lower().split())
    is_placeholder = _PLACEHOLDER.fullmatch(words) or _PLACEHOLDER.fullmatch(words.replace("-", " "))
    return "" if is_placeholder or (not any(map(str.isalnum, words)) and words.isascii()) else words


def name_vectors(spec: EncoderSpec, descriptions: Sequence[str]) -> NameVectors:
    """A broad name such as "person" lies near the middle of all words, and no image fits it as closely as one of a
    zebra fits "zebra". Its direction is longer than 1, to make up for that.
    """
    background = background_vectors(spec)
    found, centre = NameVectors.none(len(descriptions), background.shape[1]), background.mean(axis=0)
    directions, logits, words = found.directions.copy(), found.logits.copy(), unit(background - centre)
    is_other, scale = np.ones(len(background), bool), np.float32(_SOFTENING * spec.logit_scale)
    nouns = {label: re.sub(r"^(an?|the) ", "", text).rstrip(".") for label, text in enumerate(descriptions) if text}
    prompts = embed_texts(spec, [prompt.format(noun) for noun in nouns.values() for prompt in PROMPTS])
    for label, vectors in zip(nouns, prompts.reshape(len(nouns), len(PROMPTS), background.shape[1]), strict=True):
        name = unit(vectors.sum(axis=0))
        closeness, distance = words @ unit(name - centre), np.linalg.norm(name - centre)
        weights = np.exp(_NEARNESS * np.where(closeness < _SYNONYM, closeness, -1))
        length = np.clip((_SPECIFIC / distance) ** 3, 1, _MOST_BREADTH)
        directions[label] = length * unit(name - weights @ background / weights.sum())
        logits[label], found.breadth[label] = scale * name, np.clip(1 - distance / _SPECIFIC, -1, 1)
        is_other &= closeness < _SYNONYM
    # Very many names leave no word over, and then the middle of all words stands in.
    return NameVectors(directions, logits, scale * np.vstack([background[is_other], centre]), found.breadth)


def match_regions(
    names: NameVectors, competes: NDArray[np.bool_], below: Any, vectors: Array, packed: NDArray[np.uint8]
) -> NDArray[np.float32]:
    """(images, 3 K + 1): `similarity`, `competition` and `logits`, as in `NameEvidence`.

    `below` (K, K) marks each row's descendants.
    """
    labels, is_visual = len(names.logits), names.logits.any(axis=1)
    result = np.empty((len(vectors), 3 * labels + 1), np.float32)
    # In double precision, then rounded: the result must not depend on how BLAS tiles a batch.
    columns = np.vstack([names.directions, names.logits]).T.astype(np.float64)
    for start in range(0, len(vectors), _IMAGES_AT_ONCE):
        rows = slice(start, start + _IMAGES_AT_ONCE)
        regions = np.concatenate([vectors[rows, None], unpack_windows(packed[rows], vectors[rows])], 1, dtype=float)
        similarities, logits = np.split(regions.reshape(-1, len(columns)) @ columns, 2, axis=1)
        background = np.exp(regions[:, 0] @ names.background.T).sum(axis=1)
        elsewhere = np.repeat(background * np.exp(-_REGION_HEAD_START), regions.shape[1])[:, None]
        powers = np.exp(logits) * competes
        others = np.maximum(powers.sum(axis=1, keepdims=True) - powers - powers @ below.T, 0)
        competition = logits - np.log(others + elsewhere + 1e-300)
        similarities, competition, logits = (
            table.reshape(*regions.shape[:2], labels) for table in (similarities, competition, logits)
        )
        whole = logits[:, 0], np.log(background + 1e-300) - _WHOLE_HEAD_START
        result[rows] = np.column_stack([similarities.max(axis=1), competition.max(axis=1) * is_visual, *whole])
    return result


def unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))
