"""The graph as the kernels read it: weighted edges, and a smaller core on which the linear systems are solved."""

import numpy as np

from tagweave.arrays import Array
from tagweave.estimators.webgraph.graph import WebGraph
from tagweave.estimators.webgraph.options import GraphOptions
from tagweave.estimators.webgraph.solver.kernels import kernel

_UNCONNECTED = 1e18  # The resistance between an image without edges and the core.
_LEAF, _CORE = 1, 2


class Laplacian:
    """The edges at one `degree_power`: directed, for the objective, and symmetric, for the Newton step.

    Most images are on one page. Such a leaf is eliminated from the linear systems: it has a parent in the core, and
    the resistance (one over the conductance) of its edge. A node of the core is its own parent, at no resistance.
    Indices are unsigned, so that Numba does not check for negative ones.
    """

    def __init__(self, graph: WebGraph, degree_power: float, options: GraphOptions) -> None:
        self.degree_power, self.images, self.nodes = degree_power, graph.images, graph.nodes
        matrix, discounts = graph.matrix, graph.discounts(degree_power)
        starts, targets = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)
        sources, weights = np.empty_like(targets), matrix.data * discounts
        conductances = weights * np.float32((1 + options.alpha) / 2)
        shown_ends, page_weights = starts[:-1].copy(), np.zeros(graph.nodes, np.float32)
        self.degrees, kinds = np.zeros(graph.nodes, np.float32), np.zeros(graph.nodes, np.uint8)
        kinds[graph.images :] = _CORE
        found = sources, shown_ends, page_weights, conductances, self.degrees, kinds
        _find_leaves(starts, targets, discounts, graph.images, float(options.gamma2_ratio), *found)
        self.edges = sources, targets, weights, float(options.alpha), starts, shown_ends, page_weights

        in_core = kinds == _CORE
        self.core_size = int(np.count_nonzero(in_core)) + 1  # Node 0 is the parent of all images without edges.
        parents, resistances = np.cumsum(in_core, dtype=np.uint32) * in_core, np.float32(_UNCONNECTED) * ~in_core
        core = np.empty_like(sources), np.empty_like(targets), conductances
        core_degrees = np.full(self.core_size, 1e-20, np.float32)
        count = _eliminate_leaves(sources, targets, kinds, parents, resistances, *core, core_degrees)
        self.leaves = parents, resistances
        self.core = core[0][:count], core[1][:count], conductances[:count], core_degrees


@kernel
def _find_leaves(
    starts: Array, targets: Array, discounts: Array, images: int, gamma2_ratio: float,
    sources: Array, shown_ends: Array, page_weights: Array, conductances: Array, degrees: Array, kinds: Array,
) -> None:  # fmt: skip
    """Mark each node's kind and sum its degree. A page's maximum term is shared among the edges to its images."""
    for node in range(len(degrees)):
        shown, discount = 0, 0.0
        for edge in range(starts[node], starts[node + 1] if node >= images else 0):
            if targets[edge] >= images:  # A sorted row lists the images first.
                break
            shown, discount = shown + 1, discount + discounts[edge]
        if shown:
            shown_ends[node] += shown
            page_weights[node] = gamma2_ratio * discount / shown  # Discounted like the edges to the page's images.
        for edge in range(starts[node], starts[node + 1]):
            target, sources[edge] = targets[edge], node
            if target == node:
                continue
            if edge < shown_ends[node]:
                conductances[edge] += page_weights[node] / shown
                kinds[target] = _CORE if kinds[target] else _LEAF
            else:
                kinds[node] = kinds[target] = _CORE
            degrees[node] += conductances[edge]
            degrees[target] += conductances[edge]


@kernel
def _eliminate_leaves(
    sources: Array, targets: Array, kinds: Array, parents: Array, resistances: Array,
    core_sources: Array, core_targets: Array, conductances: Array, core_degrees: Array,
) -> int:  # fmt: skip
    """Give each leaf its parent, and move the core's edges to the front of their arrays. Returns how many they are."""
    count = 0
    for edge in range(len(sources)):
        source, target = sources[edge], targets[edge]
        if source == target:
            continue
        if kinds[target] == _LEAF:
            parents[target], resistances[target] = parents[source], min(1 / conductances[edge], _UNCONNECTED)
            continue
        core_sources[count], core_targets[count], conductances[count] = (
            parents[source],
            parents[target],
            conductances[edge],
        )
        core_degrees[parents[source]] += conductances[count]
        core_degrees[parents[target]] += conductances[count]
        count += 1
    return count
