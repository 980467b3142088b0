"""Which missing pairs are worth scoring as links: a few for each node, never all n² of them."""

import numpy as np

from latentspark.graph.adjacency import Adjacency, degree, find_slot, sampling_step
from latentspark.graph.kernels import inner_kernel, kernel

_MOST_READ = 128  # of a node's neighbors, and of each of theirs


@kernel
def propose_links(graph: Adjacency, first_node: int, end_node: int, n_each: int) -> np.ndarray:
    """Return (n, 2) missing pairs, lower node first, perhaps with repeats.

    A node proposes the `n_each` strangers with most resource allocation from it. It also proposes
    some neighbors of the first of them, since in a bipartite graph no link has a common neighbor.
    """
    found = np.empty(((end_node - first_node) * 2 * n_each, 2), np.int64)
    count = 0
    allocation = np.zeros(len(graph.indptr) - 1)
    reached = np.empty(_MOST_READ**2, np.int64)
    for node in range(first_node, end_node):
        strangers = reached[: _allocate(graph, node, allocation, reached)]
        shares = allocation[strangers]
        allocation[strangers] = 0
        twin, limit = -1, count + n_each
        while len(shares) and count < limit:
            best = shares.argmax()
            if shares[best] == 0:
                break
            shares[best] = 0
            twin = strangers[best] if twin < 0 else twin
            count = _propose(graph, node, strangers[best], found, count)
        if twin >= 0:
            step = sampling_step(graph, twin, n_each)
            for other in graph.neighbors[graph.indptr[twin] : graph.indptr[twin + 1] : step]:
                count = _propose(graph, node, other, found, count)
    return found[:count]


@inner_kernel
def _propose(graph: Adjacency, node: int, other: int, found: np.ndarray, count: int) -> int:
    if other == node or find_slot(graph, node, other) >= 0:
        return count
    found[count, 0], found[count, 1] = min(node, other), max(node, other)
    return count + 1


@inner_kernel
def _allocate(graph: Adjacency, node: int, allocation: np.ndarray, reached: np.ndarray) -> int:
    """Spread a unit from each neighbor over its own; list and count the nodes that get some."""
    count = 0
    step = sampling_step(graph, node, _MOST_READ)
    for between in graph.neighbors[graph.indptr[node] : graph.indptr[node + 1] : step]:
        share, onward = 1 / degree(graph, between), sampling_step(graph, between, _MOST_READ)
        for other in graph.neighbors[graph.indptr[between] : graph.indptr[between + 1] : onward]:
            if other != node:
                if allocation[other] == 0:
                    reached[count] = other
                    count += 1
                allocation[other] += share
    return count
