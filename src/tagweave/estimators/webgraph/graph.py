"""The graph of images and pages, checked, and what follows from it alone."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from tagweave.arrays import Array, Matrix, Sparse
from tagweave.errors import InputError


def checked_graph(graph: Matrix | None, images: int) -> Sparse:
    """`graph` as canonical float32 CSR, without stored zeros. None is a graph without edges."""
    if graph is None:
        return sp.csr_array((images, images), dtype=np.float32)
    graph = sp.csr_array(graph, dtype=np.float32)
    if graph.ndim != 2 or graph.shape[0] != graph.shape[1] or graph.shape[0] < images:
        raise InputError(f"The graph must be square, with a node for each of the {images} images; it is {graph.shape}.")
    least = graph.data.min(initial=1)
    if not (least >= 0 and np.isfinite(graph.data.max(initial=1))):
        raise InputError("The graph's weights must be finite and not negative.")
    if least == 0 or not graph.has_canonical_format:
        graph = graph.copy()
        graph.sum_duplicates()
        graph.eliminate_zeros()
    return graph


class WebGraph:
    """A graph whose first `images` nodes are images, and the rest pages."""

    def __init__(self, matrix: Matrix | None, images: int) -> None:
        self.matrix, self.images = checked_graph(matrix, images), images
        self.nodes: int = self.matrix.shape[0]
        self._totals: dict[float, float] = {}

    @cached_property
    def shown(self) -> Sparse:
        """The edges from pages to images, pages by images."""
        return self.matrix[self.images :, : self.images]

    @cached_property
    def _degrees(self) -> tuple[Array, Array]:
        return self.matrix.sum(axis=1), self.matrix.sum(axis=0)

    def discounts(self, degree_power: float) -> Array:
        """`(out_i in_j) ^ -degree_power` for each edge."""
        if degree_power == 0:
            return np.ones(self.matrix.nnz, np.float32)
        out, into = (np.where(d > 0, d, 1) ** -degree_power for d in self._degrees)
        return np.asarray(np.repeat(out, np.diff(self.matrix.indptr)) * into[self.matrix.indices], np.float32)

    def gamma_units(self, degree_powers: Array) -> Array:
        """For each power, the factor that makes the edge weights sum to half the number of images."""
        for power in set(degree_powers.tolist()) - self._totals.keys():
            self._totals[power] = float((self.matrix.data * self.discounts(power)).sum(dtype=float))
        return np.array([self.images / 2 / (self._totals[power] or 1) for power in degree_powers.tolist()])

    @cached_property
    def lazy_walk(self) -> Sparse:
        """The transition matrix of a random walk that ignores direction, and rests at every second step."""
        matrix = self.matrix
        # Discounted, so that menus and logos do not make everything a neighbour.
        edges = sp.csr_array((matrix.data * self.discounts(0.5), matrix.indices, matrix.indptr), matrix.shape)
        edges = edges + edges.T
        totals = edges.sum(axis=1)
        walk = sp.diags_array(1 / np.where(totals > 0, totals, 1)) @ edges
        return (walk + sp.eye_array(self.nodes, dtype=np.float32)) / 2

    def page_means(self, image_scores: Array) -> Array:
        """Each page's mean over the images that it shows, or 0."""
        totals = self.shown.sum(axis=1)
        means: Array = self.shown @ image_scores
        means /= np.where(totals > 0, totals, 1)[:, None]
        return means

    def isolated_pages(self, labelled: Array) -> Array:
        """The pages whose component holds no image and none of the `labelled` nodes. Nothing decides their score."""
        if self.nodes == self.images:
            return np.empty(0, int)
        count, components = connected_components(self.matrix, directed=False)
        decided = np.zeros(count, bool)
        decided[components[: self.images]] = decided[components[labelled]] = True
        return np.flatnonzero(~decided[components])
