"""Which missing pairs are worth scoring as links: a few for each node, never all n² of them."""

import numpy as np

from latentspark.graph.adjacency import Adjacency, degree, find_slot, sampling_step
from latentspark.graph.kernels import inner_kernel, kernel


@kernel
def propose_links(
    graph: Adjacency, nodes: np.ndarray, n_each: int, most_read: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return (n, 2) missing pairs, lower node first, perhaps with repeats, and their allocations.

    A node proposes the `n_each` strangers with most resource allocation from it. It also proposes
    some neighbors of the first of them, since in a bipartite graph no link has a common neighbor.
    Those count as having its allocation. Of each list, `most_read` neighbors are read.
    """
    found = np.empty((len(nodes) * (2 * n_each + 1), 2), np.int64)
    merits = np.empty(len(found))
    count = 0
    allocation = np.zeros(len(graph.indptr) - 1)
    reached = np.empty(most_read**2, np.int64)
    for node in nodes:
        strangers = reached[: _allocate(graph, node, most_read, allocation, reached)]
        shares = allocation[strangers]
        allocation[strangers] = 0
        twin, twin_share, limit = -1, 0.0, count + n_each
        while len(shares) and count < limit:
            best = shares.argmax()
            if shares[best] == 0:
                break
            if twin < 0:
                twin, twin_share = strangers[best], shares[best]
            merits[count], shares[best] = shares[best], 0
            count = _propose(graph, node, strangers[best], found, count)
        if twin >= 0:
            step = sampling_step(graph, twin, n_each)
            for other in graph.neighbors[graph.indptr[twin] : graph.indptr[twin + 1] : step]:
                merits[count] = twin_share
                count = _propose(graph, node, other, found, count)
    return found[:count], merits[:count]


@inner_kernel
def _propose(graph: Adjacency, node: int, other: int, found: np.ndarray, count: int) -> int:
    if other == node or find_slot(graph, node, other) >= 0:
        return count
    found[count, 0], found[count, 1] = min(node, other), max(node, other)
    return count + 1


@inner_kernel
def _allocate(
    graph: Adjacency, node: int, most_read: int, allocation: np.ndarray, reached: np.ndarray
) -> int:
    """Spread a unit from each neighbor over its own; list and count the nodes that get some."""
    count = 0
    step = sampling_step(graph, node, most_read)
    for between in graph.neighbors[graph.indptr[node] : graph.indptr[node + 1] : step]:
        share, onward = 1 / degree(graph, between), sampling_step(graph, between, most_read)
        for other in graph.neighbors[graph.indptr[between] : graph.indptr[between + 1] : onward]:
            if other != node:
                if allocation[other] == 0:
                    reached[count] = other
                    count += 1
                allocation[other] += share
    return count
