"""Text to dense vectors: TF-IDF, then latent semantic indexing fitted on a sample. No label is used."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array

from tagweave.arrays import Array, Singles
from tagweave.features.text import FIELDS, text_batches, text_of
from tagweave.features.words import count_terms, terms
from tagweave.progress import task
from tagweave.workspace.catalog import Catalog

_DIMENSIONS = 128
_SAMPLE_SIZE = 30_000
_MOST_TERMS = 30_000
_POWER_STEPS = 3


@dataclass(frozen=True)
class Topics:
    vocabulary: pl.Series
    idf: Singles  # (terms,)
    components: NDArray[np.float16]  # (terms, dimensions)

    @classmethod
    def fit(cls, fields: pl.DataFrame) -> Self:
        found = _terms_by_field(fields)
        seen = pl.concat(found.values()).group_by("term").agg(images=pl.col("row").n_unique())
        # A term of one image links it to no other, and a term of all images tells none apart.
        seen = seen.filter(pl.col("images").is_between(2, fields.height - 1))
        seen = seen.sort("images", "term", descending=[True, False]).head(_MOST_TERMS)
        idf = np.log((1 + fields.height) / seen["images"].to_numpy()).astype(np.float32)
        weighted = _tf_idf(found, fields.height, seen["term"], idf)
        return cls(seen["term"], idf, _leading_directions(weighted).astype(np.float16))

    def transform(self, fields: pl.DataFrame) -> Singles:
        """(images, dimensions): unit rows, or zeros for an image with no known word."""
        return self._project(_terms_by_field(fields), fields.height)[1]

    def word_shares(self, fields: pl.DataFrame, weights: Array) -> list[tuple[list[str], Array]]:
        """For each image: its words, and what each adds to `transform(fields) @ weights.T`, as (words, labels)."""
        found = _terms_by_field(fields)
        weighted, _ = self._project(found, fields.height)
        spelt = pl.concat(found.values()).group_by("row", "term").agg(pl.col("word").min())
        word_of = {(row, term): word for row, term, word in spelt.iter_rows()}
        shares = []
        for row in range(fields.height):
            cells = slice(*weighted.indptr[row : row + 2])
            columns = weighted.indices[cells]
            parts = weighted.data[cells, None] * self.components[columns].astype(np.float32)
            shares.append(([word_of[row, term] for term in self.vocabulary[columns]], parts @ weights.T))
        return shares

    def to_arrays(self) -> dict[str, Array]:
        vocabulary = np.frombuffer("\n".join(self.vocabulary).encode(), np.uint8)
        return {"topics.vocabulary": vocabulary, "topics.idf": self.idf, "topics.components": self.components}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        words = [word.decode() for word in arrays["topics.vocabulary"].tobytes().splitlines()]
        return cls(pl.Series("term", words, pl.String), arrays["topics.idf"], arrays["topics.components"])

    @cached_property
    def _wide_components(self) -> Singles:
        return self.components.astype(np.float32)

    def _project(self, found: Mapping[str, pl.DataFrame], rows: int) -> tuple[csr_array, Singles]:
        """Term weights scaled so that their projections have unit length, and those projections."""
        weighted = _tf_idf(found, rows, self.vocabulary, self.idf)
        vectors = weighted @ self._wide_components
        scale = 1 / np.maximum(np.linalg.norm(vectors, axis=1), np.float32(1e-6))
        return csr_array(diags_array(scale) @ weighted), vectors * scale[:, None]


def fit_topics(catalog: Catalog) -> Topics:
    # Ids follow the images' hashes, so evenly spaced ids are a random sample.
    step = -(-catalog.image_count // _SAMPLE_SIZE)
    return Topics.fit(text_of(catalog, range(0, catalog.image_count, step)))


def topic_vectors(catalog: Catalog, topics: Topics) -> NDArray[np.float16]:
    """The vectors of all images, by image_id."""
    vectors = np.zeros((catalog.image_count, topics.components.shape[1]), np.float16)
    if vectors.size:
        with task("Reading text", catalog.image_count, "images") as advance:
            for fields in text_batches(catalog):
                vectors[fields["image_id"].to_numpy()] = topics.transform(fields)
                advance(fields.height)
    return vectors


def _terms_by_field(fields: pl.DataFrame) -> dict[str, pl.DataFrame]:
    return {field: terms(fields[field]) for field in FIELDS}


def _tf_idf(found: Mapping[str, pl.DataFrame], rows: int, vocabulary: pl.Series, idf: Array) -> csr_array:
    """Each field counts the same however long it is, or a page's prose would drown a short caption."""
    total = csr_array((rows, len(vocabulary)), dtype=np.float32)
    for field in FIELDS:
        counts = count_terms(found[field], rows, vocabulary)
        counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
        total = total + _unit_rows(counts)
    return _unit_rows(total)


def _unit_rows(matrix: csr_array) -> csr_array:
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    matrix.data /= np.repeat(lengths, np.diff(matrix.indptr))
    return matrix


def _leading_directions(matrix: csr_array) -> Singles:
    """(terms, dimensions): the leading right singular vectors, by Halko, Martinsson and Tropp's randomised method."""
    # scikit-learn's is no faster, and importing it would add over a second to every fit.
    width = min(_DIMENSIONS + 16, *matrix.shape)
    if not width:
        return np.zeros((matrix.shape[1], 0), np.float32)
    basis = np.random.default_rng(0).standard_normal((matrix.shape[1], width), np.float32)
    for _ in range(_POWER_STEPS):
        basis = _principal_axes(matrix.T @ _principal_axes(matrix @ basis))
    return basis[:, :_DIMENSIONS]


def _principal_axes(tall: Singles) -> Singles:
    """The left singular vectors that are more than rounding, largest first. Several times as fast as a QR or SVD."""
    precise = tall.astype(np.float64)
    energy, rotation = np.linalg.eigh(precise.T @ precise)
    kept = np.flatnonzero(energy > 1e-7 * energy[-1])[::-1]
    return np.asarray(tall @ (rotation[:, kept] / np.sqrt(energy[kept])).astype(np.float32))
