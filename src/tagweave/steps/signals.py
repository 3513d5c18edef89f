"""A workspace's pixels, text, links and names as the arrays that learning takes. Costly ones are cached."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from tagweave.features.encoder import EncoderSpec
from tagweave.features.graph import duplicate_sets, link_graph, page_hosts
from tagweave.features.mentions import find_mentions
from tagweave.features.names import best_region, name_directions, spoken
from tagweave.features.text import text_batches
from tagweave.features.topics import Topics, fit_topics, topic_vectors
from tagweave.files import atomic
from tagweave.learning.evidence import Evidence, NameEvidence
from tagweave.learning.webgraph.arrays import Array
from tagweave.progress import say, task
from tagweave.workspace.store import Workspace

_RECIPE = b"2"  # Part of every cached file's name. Raise it when a feature's definition changes.


class Signals:
    """Only the signals in `use`. `topics` is a saved model's text transform; without it one is fitted."""

    def __init__(self, workspace: Workspace, use: Sequence[str], topics: Topics | None = None) -> None:
        self.workspace, self.catalog, self.use, self._given_topics = workspace, workspace.catalog, use, topics
        self.encoder = EncoderSpec.from_json(workspace.encoder)
        self._cache, self._vectors = workspace.cache, workspace.vectors
        self._has_met_damage = False

    @cached_property
    def topics(self) -> Topics:
        if self._given_topics is not None:
            return self._given_topics
        path = self._path("topics", b"").with_suffix(".safetensors")
        if not self._has(path):
            with atomic(path) as partial:
                save_file(fit_topics(self.catalog).to_arrays(), partial)
        return Topics.from_arrays(load_file(path))

    @cached_property
    def text_vectors(self) -> Array:
        arrays = self.topics.to_arrays().values()
        path = self._path("text", b"".join(array.tobytes() for array in arrays))
        if not self._has(path):
            _store(path, topic_vectors(self.catalog, self.topics))
        return np.asarray(np.load(path, mmap_mode="r"))

    @cached_property
    def pixels(self) -> Array:
        return self._vectors.matrix() if "pixels" in self.use else np.empty((self.catalog.image_count, 0), np.float16)

    def evidence(self, with_text: bool = True, with_graph: bool = True) -> Evidence:
        """Names alone need no text vectors, which are the slowest part to make."""
        text = self.text_vectors if with_text and "text" in self.use else None
        graph = link_graph(self.catalog) if with_graph and "links" in self.use else None
        hosts = None if graph is None else page_hosts(self.catalog)
        return Evidence(self.pixels, text, graph, duplicate_sets(self.catalog), hosts)

    def directions(self, descriptions: Sequence[str]) -> Array:
        """(K, d), with a row of zeros for a name that cannot be compared with pixels."""
        directions = np.zeros((len(descriptions), self.pixels.shape[1]), np.float32)
        readable = [place for place, description in enumerate(descriptions) if description]
        if readable and self.encoder.has_text and directions.size:
            directions[readable] = name_directions(self.encoder, [descriptions[place] for place in readable])
        return directions

    def names(self, directions: Array, phrases: Sequence[str]) -> NameEvidence:
        """How each image fits each of `directions`, and where its text says each of `phrases`."""

        def look(labels: list[int], out: Array) -> None:
            with task("Matching names", len(out), "images") as advance:
                for ids, vectors, packed in self._vectors.batches():
                    out[ids] = best_region(directions[labels], vectors, packed)
                    advance(len(ids))

        def read(labels: list[int], out: Array) -> None:
            with task("Finding mentions", len(out), "images") as advance:
                for fields in text_batches(self.catalog):
                    out[fields["image_id"].to_numpy()] = find_mentions(fields, [phrases[label] for label in labels])
                    advance(fields.height)

        seen = {label: row.tobytes() for label, row in enumerate(directions) if row.any()}
        said = {label: phrase.encode() for label, phrase in enumerate(phrases) if phrase and "text" in self.use}
        return NameEvidence(
            self._columns("look", seen, len(phrases), look), self._columns("said", said, len(phrases), read)
        )

    def _columns(
        self, kind: str, keys: Mapping[int, bytes], labels: int, compute: Callable[[list[int], Array], None]
    ) -> Array:
        """(images, labels), with zeros for a label that has no key. Only the columns not yet cached are computed."""
        paths = {label: self._path(kind, key) for label, key in keys.items()}
        if new := [label for label, path in paths.items() if not self._has(path)]:
            compute(new, fresh := np.empty((self.catalog.image_count, len(new)), np.float32))
            for label, column in zip(new, fresh.T, strict=True):
                _store(paths[label], column)
            del fresh, column
        table = np.zeros((self.catalog.image_count, labels), np.float32, order="F")
        for label, path in paths.items():
            table[:, label] = np.load(path)
        return table

    def _has(self, path: Path) -> bool:
        """Whether the cached file is there and whole."""
        try:
            np.load(path, mmap_mode="r") if path.suffix == ".npy" else load_file(path)
        except FileNotFoundError:
            return False
        except (ValueError, EOFError, SafetensorError):
            if not self._has_met_damage:
                say("Cached features of the workspace are cut. Making them again.")
            self._has_met_damage = True
            return False
        return True

    def _path(self, kind: str, key: bytes) -> Path:
        return self._cache / f"{kind}-{hashlib.sha256(_RECIPE + key).hexdigest()[:24]}.npy"


def wording(labels: Sequence[str], names: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """For each label, the description for the encoder and the phrase to look for in text. Either may be empty."""
    descriptions = [spoken(names.get(label) or label) for label in labels]
    return descriptions, [spoken(label) or words for label, words in zip(labels, descriptions, strict=True)]


def _store(path: Path, array: Array) -> None:
    with atomic(path) as partial:
        np.save(partial, array)
