"""The graph as the kernels read it: weighted edges, and a smaller core on which the linear systems are solved."""

import numpy as np

from tagweave.arrays import Array
from tagweave.estimators.webgraph.graph import WebGraph
from tagweave.estimators.webgraph.kernels import kernel
from tagweave.estimators.webgraph.model import Options

_UNCONNECTED = 1e18  # The resistance between an image without edges and the core.
_LEAF, _CORE = 1, 2


class Springs:
    """The edges at one `degree_power`: exactly, for the objective, and as symmetric springs, for the preconditioner.

    Most images hang on one page. Such a leaf is eliminated from the linear systems: it has a home in the core, and
    the resistance (one over the stiffness) of its edge. A node of the core is its own home, at no resistance.
    Indices are unsigned, so that Numba does not check for negative ones.
    """

    def __init__(self, web: WebGraph, degree_power: float, options: Options) -> None:
        self.degree_power, self.images, self.nodes = degree_power, web.images, web.nodes
        matrix, discounts = web.matrix, web.discounts(degree_power)
        starts, targets = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)
        sources, weights = np.empty_like(targets), matrix.data * discounts
        stiffness = weights * np.float32((1 + options.alpha) / 2)
        shown_ends, page_weights = starts[:-1].copy(), np.zeros(web.nodes, np.float32)
        self.degrees, kinds = np.zeros(web.nodes, np.float32), np.zeros(web.nodes, np.uint8)
        kinds[web.images :] = _CORE
        found = sources, shown_ends, page_weights, stiffness, self.degrees, kinds
        _survey(starts, targets, discounts, web.images, float(options.gamma2_ratio), *found)
        self.edges = sources, targets, weights, float(options.alpha), starts, shown_ends, page_weights

        in_core = kinds == _CORE
        self.core_size = int(np.count_nonzero(in_core)) + 1  # Node 0 is the home of all images without edges.
        homes, resistances = np.cumsum(in_core, dtype=np.uint32) * in_core, np.float32(_UNCONNECTED) * ~in_core
        core = np.empty_like(sources), np.empty_like(targets), stiffness
        core_degrees = np.full(self.core_size, 1e-20, np.float32)
        count = _fold_leaves(sources, targets, kinds, homes, resistances, *core, core_degrees)
        self.leaves = homes, resistances
        self.core = core[0][:count], core[1][:count], stiffness[:count], core_degrees


@kernel
def _survey(
    starts: Array, targets: Array, discounts: Array, images: int, gamma2_ratio: float,
    sources: Array, shown_ends: Array, page_weights: Array, stiffness: Array, degrees: Array, kinds: Array,
) -> None:  # fmt: skip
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
                stiffness[edge] += page_weights[node] / shown
                kinds[target] = _CORE if kinds[target] else _LEAF
            else:
                kinds[node] = kinds[target] = _CORE
            degrees[node] += stiffness[edge]
            degrees[target] += stiffness[edge]


@kernel
def _fold_leaves(
    sources: Array, targets: Array, kinds: Array, homes: Array, resistances: Array,
    core_sources: Array, core_targets: Array, stiffness: Array, core_degrees: Array,
) -> int:  # fmt: skip
    """Give each leaf its home, and move the core's edges to the front of their arrays. Returns how many they are."""
    count = 0
    for edge in range(len(sources)):
        source, target = sources[edge], targets[edge]
        if source == target:
            continue
        if kinds[target] == _LEAF:
            homes[target], resistances[target] = homes[source], min(1 / stiffness[edge], _UNCONNECTED)
            continue
        core_sources[count], core_targets[count], stiffness[count] = homes[source], homes[target], stiffness[edge]
        core_degrees[homes[source]] += stiffness[count]
        core_degrees[homes[target]] += stiffness[count]
        count += 1
    return count
