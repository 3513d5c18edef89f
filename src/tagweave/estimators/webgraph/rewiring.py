"""The paper's two changes to the graph: consolidation, and nearest neighbours in place of links."""

import numpy as np
import scipy.sparse as sp
from sklearn.neighbors import kneighbors_graph

from tagweave.arrays import Array, Matrix, Sparse
from tagweave.estimators.webgraph.graph import checked_graph


def nearest_neighbour_graph(X: Matrix, neighbours: int) -> Sparse:
    """Each image points, with weight 1, to the images nearest to it."""
    count = X.shape[0]
    return checked_graph(kneighbors_graph(X, min(neighbours, count - 1)) if count > 1 else None, count)


def consolidate(graph: Matrix, images: int, keep: Array | None = None) -> tuple[Sparse, Sparse]:
    """Remove each page with no image, one edge in and one edge out, and join its neighbours.

    The joined edge has the weight of the chain's edges in series, which leaves the objective's minimum where it was.
    A cycle of such pages vanishes. The nodes in `keep`, such as pages with a verdict, stay.

    Returns the graph, numbered as before, and a matrix that gives each removed page its score from the others'.
    """
    graph = _without_loops(graph, images)
    restore = sp.eye_array(graph.shape[0], dtype=np.float32, format="csr")
    while True:  # Joining can merge two edges or close a loop, and so free another page.
        edges = graph.tocoo()
        passing = (np.diff(graph.indptr) == 1) & (np.bincount(edges.col, minlength=graph.shape[0]) == 1)
        passing[:images] = passing[edges.row[edges.col < images]] = False
        passing[[] if keep is None else keep] = False
        if not passing.any():
            return graph, restore
        graph, interpolation = _bypass(edges, passing, images)
        restore = restore @ interpolation


def _without_loops(graph: Matrix, images: int) -> Sparse:
    graph = checked_graph(graph, images)
    return checked_graph(graph - sp.diags_array(graph.diagonal()), images)


def _bypass(edges: Sparse, passing: Array, images: int) -> tuple[Sparse, Sparse]:
    first, before = _chain_ends(edges.col, edges.row, edges.data, passing)
    last, after = _chain_ends(edges.row, edges.col, edges.data, passing)
    kept = ~passing[edges.row]
    weights = 1 / (1 / edges.data[kept] + after[edges.col[kept]])
    joined = sp.coo_array((weights, (edges.row[kept], last[edges.col[kept]])), edges.shape)

    nodes = np.flatnonzero(~passing[last])  # A page on a cycle has no ends, and scores 0.
    along = before[nodes] / np.maximum(before[nodes] + after[nodes], 1e-300)
    ends = np.r_[nodes, nodes], np.r_[first[nodes], last[nodes]]
    return _without_loops(joined, images), sp.csr_array((np.r_[1 - along, along], ends), edges.shape, np.float32)


def _chain_ends(near: Array, far: Array, weights: Array, passing: Array) -> tuple[Array, Array]:
    """For each node: the first one that stays, going from `near` to `far`, and the resistance on the way."""
    ends, resistances = np.arange(len(passing)), np.zeros(len(passing))
    used = passing[near]
    ends[near[used]], resistances[near[used]] = far[used], 1 / weights[used]
    for _ in range(int(passing.sum()).bit_length()):  # Each round doubles the reach.
        ends, resistances = ends[ends], resistances + resistances[ends]
    return ends, resistances
