"""A broad list of things that a picture may show, with their vectors for the default encoder."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tagweave.arrays import Singles
from tagweave.features.encoder import EncoderSpec, embed_texts
from tagweave.features.encoder.stored import ship, shipped
from tagweave.features.names import PROMPTS, unit

_WORDS = Path(__file__).with_name("words.txt")
_VECTORS = Path(__file__).with_name("vectors.safetensors")


def words() -> list[str]:
    return [word for _, listed in _themes() for word in listed]


def kinds() -> dict[str, list[str]]:
    """Each broad word, with the words that imply it."""
    found: dict[str, list[str]] = {}
    for broad, listed in _themes():
        found.setdefault(broad, []).extend(listed)
    return {broad: listed for broad, listed in found.items() if broad}


def _themes() -> Iterator[tuple[str, list[str]]]:
    for paragraph in _WORDS.read_text(encoding="utf-8").strip().split("\n\n"):
        heading, *lines = (line for line in paragraph.splitlines() if not line.startswith("##"))
        yield heading.partition(": ")[2], [word for line in lines for word in line.split(", ")]


def word_vectors(spec: EncoderSpec, words: list[str]) -> Singles:
    return embed_texts(spec, [PROMPTS[0].format(word) for word in words])


def vocabulary_vectors(spec: EncoderSpec) -> Singles:
    """(words, d). Another encoder reads the words itself, which takes minutes once."""
    if found := shipped(_VECTORS, spec, _recipe()):
        return unit(found["centre"] + found["steps"] * found["codes"])
    return word_vectors(spec, words())


def ship_vocabulary(spec: EncoderSpec) -> None:
    """In a byte a value, as differences from the words' centre."""
    vectors = word_vectors(spec, words())
    centre = vectors.mean(axis=0)
    steps = np.abs(vectors - centre).max(axis=0) / 127
    codes = np.rint((vectors - centre) / steps).astype(np.int8)
    ship(_VECTORS, spec, _recipe(), {"centre": centre, "steps": steps, "codes": codes})


def _recipe() -> str:
    return "\n".join([PROMPTS[0], *words()])
