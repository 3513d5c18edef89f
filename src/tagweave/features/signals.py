"""A workspace's pixels, text, links and names as the arrays that learning takes. Costly ones are cached."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file
from scipy.sparse import csr_array

from tagweave.arrays import Array
from tagweave.features.encoder import EncoderSpec
from tagweave.features.graph import duplicate_sets, link_graph, page_hosts
from tagweave.features.mentions import find_mentions
from tagweave.features.names import NameVectors, match_regions, name_vectors, spoken
from tagweave.features.text import text_batches
from tagweave.features.topics import Topics, fit_topics, topic_vectors
from tagweave.files import atomic
from tagweave.labels.rules import Rules
from tagweave.learning.evidence import Evidence, NameEvidence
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

    def name_vectors(self, descriptions: Sequence[str]) -> NameVectors:
        if any(descriptions) and self.encoder.has_text and self.pixels.size:
            return name_vectors(self.encoder, descriptions)
        return NameVectors.none(len(descriptions), self.pixels.shape[1])

    def names(self, vectors: NameVectors, phrases: Sequence[str], rules: Rules) -> NameEvidence:
        """How each image fits the names' `vectors`, and where its text says each of `phrases`."""
        mentions = self.mentions(phrases)
        if not vectors.directions.any():
            return NameEvidence.of_mentions(mentions)
        competitors = Competitors.of(vectors, rules)
        path = self._path("regions", b"".join(array.tobytes() for array in (*vars(vectors).values(), *competitors.key)))
        if not self._has(path):
            for outdated in self._cache.glob("regions-*"):  # Any change of the names changes all of it.
                with suppress(OSError):
                    outdated.unlink()
            table = np.empty((len(mentions), 3 * len(phrases) + 1), np.float32)
            with task("Matching names", len(table), "images") as advance:
                for ids, pixels, packed in self._vectors.batches():
                    table[ids] = match_regions(vectors, *competitors, pixels, packed)
                    advance(len(ids))
            _store(path, table)
            del table
        return name_evidence(np.load(path, mmap_mode="r"), vectors, competitors, mentions)

    def mentions(self, phrases: Sequence[str]) -> Array:
        """(images, labels), with zeros for a label that has no phrase. Only those not yet cached are looked for."""
        said = {label: phrase for label, phrase in enumerate(phrases) if phrase and "text" in self.use}
        paths = {label: self._path("said", phrase.encode()) for label, phrase in said.items()}
        table = np.zeros((self.catalog.image_count, len(phrases)), np.float32, order="F")
        if new := [label for label, path in paths.items() if not self._has(path)]:
            with task("Finding mentions", len(table), "images") as advance:
                for fields in text_batches(self.catalog):
                    table[np.ix_(fields["image_id"].to_numpy(), np.array(new))] = find_mentions(
                        fields, [said[k] for k in new]
                    )
                    advance(fields.height)
        for label, path in paths.items():
            if label in new:
                _store(path, table[:, label])
            else:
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


class Competitors(NamedTuple):
    """A parent does not compete with the labels below it, nor for them."""

    competes: Array
    below: csr_array

    @classmethod
    def of(cls, vectors: NameVectors, rules: Rules) -> "Competitors":
        pairs = np.array([(above, path[-1]) for path in rules.paths for above in path[:-1]], int).reshape(-1, 2).T
        below = csr_array((np.ones(pairs.shape[1]), pairs), shape=(len(rules.paths),) * 2)
        return cls(vectors.logits.any(axis=1) & (below.sum(axis=1) == 0), below)

    @property
    def key(self) -> tuple[Array, Array]:
        return self.below.indptr, self.below.indices


def name_evidence(regions: Array, vectors: NameVectors, competitors: Competitors, mentions: Array) -> NameEvidence:
    """`regions` is from `match_regions`."""
    similarity, competition, whole = np.split(
        np.asarray(regions), [len(vectors.breadth), 2 * len(vectors.breadth)], axis=1
    )
    return NameEvidence(similarity, competition, whole, competitors.competes, vectors.breadth, mentions)


def wording(labels: Sequence[str], names: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """For each label, the description for the encoder and the phrase to look for in text. Either may be empty."""
    descriptions = [spoken(names.get(label) or label) for label in labels]
    return descriptions, [spoken(label) or words for label, words in zip(labels, descriptions, strict=True)]


def _store(path: Path, array: Array) -> None:
    with atomic(path) as partial:
        np.save(partial, array)
