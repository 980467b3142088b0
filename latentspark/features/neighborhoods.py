"""What lies around each node: neighbors in common, and attributes within a few hops."""

import numpy as np

from latentspark.graph.adjacency import Lists, degree, sampling_step
from latentspark.graph.kernels import kernel


@kernel
def overlaps(graph: Lists, first: int, stride: int) -> np.ndarray:
    """Return (n_nodes, 2) sums over each node's edges: of common neighbors, and of Jaccard indices.

    Only the edges whose larger end is first, first + stride... count. That end's neighbors are
    marked once and the smaller end's are read, so a hub costs no more than its own list.
    """
    n_nodes = len(graph.indptr) - 1
    sums, marks = np.zeros((n_nodes, 2)), np.zeros(n_nodes, np.uint8)
    for node in range(first, n_nodes, stride):
        own = graph.neighbors[graph.indptr[node] : graph.indptr[node + 1]]
        for other in own:
            marks[other] = 1
        for other in own:
            if (degree(graph, other), other) < (len(own), node):
                common = 0
                for third in graph.neighbors[graph.indptr[other] : graph.indptr[other + 1]]:
                    common += marks[np.uint32(third)]
                for end in (node, np.int64(other)):
                    sums[end, 0] += common
                    sums[end, 1] += common / (len(own) + degree(graph, other) - common)
        for other in own:
            marks[other] = 0
    return sums


@kernel
def gather(
    graph: Lists, first: int, end: int, values: np.ndarray, hops: int, budget: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Aggregate (n_nodes, n_columns) values over the other nodes within 1, 2... hops of some nodes.

    Returns the (hops, n_columns, end - first) counts, sums and maxima of the values that are not
    NaN, and counts the nodes for which a hop after the first would have read more than `budget`
    slots. For those, the lists are sampled at even steps.
    """
    shape = hops, values.shape[1], end - first
    counts, sums, maxima = np.zeros(shape), np.zeros(shape), np.full(shape, -np.inf)
    running = np.empty((3, values.shape[1]))
    seen_by, reached = np.full(len(values), -1, np.int32), np.empty(len(values), np.int32)
    n_sampled = 0
    for node in range(first, end):
        reached[0], seen_by[node], inner, outer, is_sampled = node, node, 0, 1, False
        running[:2], running[2] = 0, -np.inf
        for hop in range(hops):
            n_slots, skip, most = 0, 1, len(values)
            for near in reached[inner:outer]:
                n_slots += degree(graph, near)
            if hop and n_slots > budget:
                is_sampled, skip = True, (outer - inner + budget - 1) // budget
                most = max(budget // (outer - inner), 1)
            count = outer
            for near in reached[inner:outer:skip]:
                step = sampling_step(graph, near, most)
                for far in graph.neighbors[graph.indptr[near] : graph.indptr[near + 1] : step]:
                    if seen_by[far] != node:
                        reached[count], seen_by[far] = far, node
                        count += 1
            inner, outer = outer, count
            for far in reached[inner:outer]:
                for column in range(values.shape[1]):
                    if not np.isnan(values[far, column]):
                        running[0, column] += 1
                        running[1, column] += values[far, column]
                        running[2, column] = max(running[2, column], values[far, column])
            for column in range(values.shape[1]):
                at = hop, column, node - first
                counts[at], sums[at] = running[0, column], running[1, column]
                maxima[at] = running[2, column]
        n_sampled += is_sampled
    return counts, sums, maxima, n_sampled
