"""Arrays that take long to work out from an encoder: shipped for the default one, and otherwise cached."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file

from tagweave.arrays import Array
from tagweave.errors import TagweaveError
from tagweave.features.encoder.spec import EncoderSpec
from tagweave.files import atomic

Arrays = dict[str, Array]


def shipped(file: Path, spec: EncoderSpec, recipe: str) -> Arrays | None:
    """The file's arrays, if it was made by this `recipe` from this very model."""
    with safe_open(file, "numpy") as opened:
        made_from = opened.metadata()["made from"].split("\n", 1)
    return load_file(file) if spec.revision in made_from[0].split() and recipe == made_from[1] else None


def ship(file: Path, spec: EncoderSpec, recipe: str, arrays: Arrays) -> None:
    """They also serve a copy of the model in a folder, whose revision is the hash of its files."""
    save_file(arrays, file, {"made from": f"{spec.revision} {spec.checkpoint().digest()}\n{recipe}"})
    file.chmod(0o644)


def cached(spec: EncoderSpec, name: str, make: Callable[[], Arrays]) -> Arrays:
    """A file that is cut is made again, and a cache that cannot be written only costs time."""
    file = spec.cache / f"{name}.safetensors"
    with suppress(OSError, SafetensorError):
        return load_file(file)
    arrays = make()
    with suppress(OSError, SafetensorError, TagweaveError), atomic(file) as partial:
        save_file(arrays, partial)
    return arrays
