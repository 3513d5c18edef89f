"""The graph as the kernels read it: weighted edges, and a smaller core on which the linear systems are solved."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from tagweave.errors import InputError
from tagweave.learning.webgraph.arrays import Array, Matrix, Sparse

_UNCONNECTED = 1e18  # The resistance between an image without edges and the core.


def checked_graph(graph: Matrix | None, images: int) -> Sparse:
    """`graph` as canonical float32 CSR, without self-links or stored zeros. None is a graph without edges."""
    if graph is None:
        return sp.csr_array((images, images), dtype=np.float32)
    graph = sp.csr_array(graph, dtype=np.float32)
    if graph.ndim != 2 or graph.shape[0] != graph.shape[1] or graph.shape[0] < images:
        raise InputError(f"The graph must be square, with a node for each of the {images} images; it is {graph.shape}.")
    least = graph.data.min(initial=1)
    if not (least >= 0 and np.isfinite(graph.data.max(initial=1))):
        raise InputError("The graph's weights must be finite and not negative.")
    if least == 0 or not graph.has_canonical_format or graph.diagonal().any():
        graph = graph.copy()
        graph.sum_duplicates()
        graph.data[graph.indices == _sources(graph)] = 0
        graph.eliminate_zeros()
    return graph


def _sources(graph: Sparse) -> Array:
    return np.repeat(np.arange(graph.shape[0], dtype=graph.indices.dtype), np.diff(graph.indptr))


class Web:
    """A checked graph whose first `images` nodes are images, with the objective's two constants."""

    def __init__(self, matrix: Sparse, images: int, alpha: float, gamma2_ratio: float) -> None:
        self.matrix, self.images, self.alpha, self.gamma2_ratio = matrix, images, alpha, gamma2_ratio
        self.nodes: int = matrix.shape[0]
        self._totals: dict[float, float] = {}
        self._latest: Springs | None = None

    @cached_property
    def shown(self) -> Sparse:
        """The edges from pages to images, pages by images."""
        return self.matrix[self.images :, : self.images]

    def discounts(self, degree_power: float) -> Array:
        """`(out_i in_j) ^ -degree_power` for each edge."""
        if degree_power == 0:
            return np.ones(self.matrix.nnz, np.float32)
        out, into = (np.where(d > 0, d, 1) ** -degree_power for d in (self.matrix.sum(1), self.matrix.sum(0)))
        return np.asarray(np.repeat(out, np.diff(self.matrix.indptr)) * into[self.matrix.indices], np.float32)

    def gamma_unit(self, degree_power: float) -> float:
        """The factor that makes the edge weights sum to half the number of images."""
        if degree_power not in self._totals:
            self._totals[degree_power] = float((self.matrix.data * self.discounts(degree_power)).sum(dtype=float))
        return self.images / 2 / (self._totals[degree_power] or 1)

    def springs(self, degree_power: float) -> "Springs":
        if self._latest is None or self._latest.degree_power != degree_power:
            self._latest = None  # Free it first: it is several times the size of the graph.
            self._latest = Springs(self, degree_power)
        return self._latest

    def page_means(self, image_scores: Array) -> Array:
        """Each page's mean over the images that it shows, or 0."""
        totals = self.shown.sum(axis=1)
        means: Array = self.shown @ image_scores
        means /= np.where(totals > 0, totals, 1)[:, None]
        return means

    @cached_property
    def components(self) -> Array:
        from scipy.sparse.csgraph import connected_components

        return np.asarray(connected_components(self.matrix, directed=False)[1])

    def adrift(self, labelled: Array) -> Array:
        """The pages whose component holds no image and none of the `labelled` nodes. Nothing decides their score."""
        if self.nodes == self.images:
            return np.empty(0, int)
        held = np.zeros(self.nodes, bool)
        held[self.components[: self.images]] = held[self.components[labelled]] = True
        return np.flatnonzero(~held[self.components])


class Springs:
    """The edges at one `degree_power`: exactly, for the objective, and as symmetric springs, for the preconditioner.

    Most images hang on one page. Such a leaf is eliminated from the linear systems: it has a home in the core, and
    the resistance (one over the weight) of its edge. A node of the core is its own home, at no resistance.
    """

    def __init__(self, web: Web, degree_power: float) -> None:
        self.degree_power, self.images, self.nodes = degree_power, web.images, web.nodes
        matrix, discounts = web.matrix, web.discounts(degree_power)
        sources, targets, weights = _sources(matrix), matrix.indices, matrix.data * discounts

        shows = np.flatnonzero((targets < web.images) & (sources >= web.images))
        pages = sources[shows]
        shown_counts = np.bincount(pages, minlength=web.nodes)
        # The page-maximum term is discounted like the page's edges to its images.
        page_weights = web.gamma2_ratio * np.bincount(pages, discounts[shows], web.nodes) / np.maximum(shown_counts, 1)
        starts, shown_ends = matrix.indptr, matrix.indptr[:-1] + shown_counts  # Sorted rows list the images first.
        self.edges = (
            _indices(starts),
            _indices(targets),
            weights,
            _indices(shown_ends),
            _floats(page_weights),
            web.alpha,
        )

        stiffness = weights * np.float32((1 + web.alpha) / 2)
        stiffness[shows] += page_weights[pages] / shown_counts[pages]
        self.degrees = _degrees(sources, targets, stiffness, web.nodes)
        self._eliminate_leaves(sources, targets, stiffness, shows, np.diff(starts))

    def _eliminate_leaves(self, sources: Array, targets: Array, stiffness: Array, shows: Array, out: Array) -> None:
        edge_counts = out + np.bincount(targets, minlength=self.nodes)
        stalks = shows[edge_counts[targets[shows]] == 1]
        leaves = targets[stalks]
        in_core = np.ones(self.nodes, bool)
        in_core[: self.images] = edge_counts[: self.images] > 0
        in_core[leaves] = False
        self.core_size = int(in_core.sum()) + 1  # The last node is the home of all images without edges.

        homes = np.where(in_core, np.cumsum(in_core) - 1, self.core_size - 1)
        homes[leaves] = homes[sources[stalks]]
        resistances = np.where(in_core, 0, _UNCONNECTED)
        resistances[leaves] = 1 / stiffness[stalks]
        self.leaves = _indices(homes), _floats(resistances)

        kept = np.ones(len(targets), bool)
        kept[stalks] = False
        sources, targets, stiffness = homes[sources[kept]], homes[targets[kept]], stiffness[kept]
        starts = np.r_[0, np.cumsum(np.bincount(sources, minlength=self.core_size))]
        degrees = _degrees(sources, targets, stiffness, self.core_size) + 1e-20
        self.core = _indices(starts), _indices(targets), stiffness, _floats(degrees)


def _degrees(sources: Array, targets: Array, weights: Array, nodes: int) -> Array:
    return np.bincount(sources, weights, nodes) + np.bincount(targets, weights, nodes)


def _indices(values: Array) -> Array:
    return values.astype(np.uint32)  # Unsigned, so that Numba does not check for negative indices.


def _floats(values: Array) -> Array:
    return values.astype(np.float32)
