"""The short paths between pairs of nodes, and the nodes that such paths lead to."""

import math

import numpy as np

from latentspark.graph.adjacency import OUTWARD, Adjacency, degree, find_slot, sampling_step
from latentspark.graph.kernels import inner_kernel, kernel

COUNT, ADAMIC_ADAR, ALLOCATION = range(3)
_MOST_READ = 128  # of a list, on the way to a third step; a longer one is sampled at even steps
_N_ALIKE = 16  # neighbors whose attributes are compared


@kernel
def path_sums(graph: Adjacency, pairs: np.ndarray, with_three: bool) -> np.ndarray:
    """Return (n_pairs, 2, 3) sums over the paths of two and of three steps that join each pair.

    A path counts as 1, as 1 / log(degree) and as 1 / degree for each node inside it. Those of two
    steps are exact. The pairs are (larger end, smaller end), sorted by the larger.
    """
    sums = np.zeros((len(pairs), 2, 3))
    marks = np.zeros((len(graph.indptr) - 1, 3), np.float32)  # what a path through a node counts
    for index in range(len(pairs)):
        large, small = pairs[index, 0], pairs[index, 1]
        if index == 0 or pairs[index - 1, 0] != large:
            for near in graph.neighbors[graph.indptr[large] : graph.indptr[large + 1]]:
                size = max(degree(graph, near), 2)
                marks[near, 0], marks[near, 1], marks[near, 2] = 1, 1 / math.log(size), 1 / size
        stride = sampling_step(graph, small, _MOST_READ)
        for slot in range(graph.indptr[small], graph.indptr[small + 1]):
            near = graph.neighbors[slot]
            for kind in range(3):
                sums[index, 0, kind] += marks[near, kind]
            if not with_three or near == large or (slot - graph.indptr[small]) % stride:
                continue
            size, step = max(degree(graph, near), 2), sampling_step(graph, near, 2 * _MOST_READ)
            count = by_log = by_degree = np.float32(0)
            for far in graph.neighbors[graph.indptr[near] : graph.indptr[near + 1] : step]:
                if far != small:
                    count += marks[far, 0]
                    by_log += marks[far, 1]
                    by_degree += marks[far, 2]
            sums[index, 1, COUNT] += stride * step * count
            sums[index, 1, ADAMIC_ADAR] += stride * step * by_log / math.log(size)
            sums[index, 1, ALLOCATION] += stride * step * by_degree / size
        if index + 1 == len(pairs) or pairs[index + 1, 0] != large:
            for near in graph.neighbors[graph.indptr[large] : graph.indptr[large + 1]]:
                marks[near, 0] = marks[near, 1] = marks[near, 2] = 0
    return sums


@kernel
def arcs_between(graph: Adjacency, pairs: np.ndarray) -> np.ndarray:
    """Return the `arcs` of each of (n, 2) pairs as its first node sees them, or 0."""
    arcs = np.zeros(len(pairs), np.uint8)
    for index in range(len(pairs)):
        slot = find_slot(graph, pairs[index, 0], pairs[index, 1])
        if slot >= 0:
            arcs[index] = graph.arcs[slot]
    return arcs


@kernel
def likeness(graph: Adjacency, rows: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return (n_pairs, 5) cosines of unit rows: between the ends, and for each end its mean and
    greatest with the other's neighbors."""
    cosines = np.zeros((len(pairs), 5), np.float32)
    for index in range(len(pairs)):
        cosines[index, 0] = _dot(rows, pairs[index, 0], pairs[index, 1])
        for side in range(2):
            end, other = pairs[index, side], pairs[index, 1 - side]
            # The pair's own edge is stepped over, so that the sample is the same without it.
            own = find_slot(graph, other, end)
            size = degree(graph, other) - (own >= 0)
            count = min(size, _N_ALIKE)
            for turn in range(count):
                slot = graph.indptr[other] + turn * size // count
                cosine = _dot(rows, end, graph.neighbors[slot + (0 <= own <= slot)])
                cosines[index, 1 + side] += cosine / count
                cosines[index, 3 + side] = max(cosines[index, 3 + side], cosine)
    return cosines


@inner_kernel
def _dot(rows: np.ndarray, one: int, other: int) -> float:
    total = 0.0
    for column in range(rows.shape[1]):
        total += rows[one, column] * rows[other, column]
    return total


@kernel
def propose(
    graph: Adjacency,
    sources: np.ndarray,
    is_target: np.ndarray,
    popular: np.ndarray,
    n_each: int,
    directed: bool,
) -> np.ndarray:
    """Return (n, 2) pairs worth scoring, some of them repeats and edges.

    A source proposes the `n_each` new targets that a walk is likeliest to be at after one step
    (against an edge), two steps and three, and half as many of the `popular` ones.
    """
    found, count = np.empty((len(sources) * 4 * n_each, 2), np.int64), 0
    chances, reached = np.zeros(len(is_target)), np.empty(_MOST_READ**2 + 1, np.int64)
    is_known = np.zeros(len(is_target), np.bool_)
    best = np.empty(n_each, np.int64), np.empty(n_each)
    front = np.empty(_MOST_READ, np.int64), np.empty(_MOST_READ)
    for source in sources:
        slots = range(graph.indptr[source], graph.indptr[source + 1])
        for slot in slots:
            is_known[graph.neighbors[slot]] = not directed or graph.arcs[slot] & OUTWARD > 0
        is_known[source], front[0][0], front[1][0], n_front = True, source, 1.0, 1
        for _ in range(3):
            n_reached = _spread(graph, front[0][:n_front], front[1], chances, reached)
            n_best = n_front = 0
            for node in reached[:n_reached]:
                if node != source:
                    n_front = _keep_best(front, n_front, node, chances[node])
                if is_target[node] and not is_known[node]:
                    n_best = _keep_best(best, n_best, node, chances[node])
                chances[node] = 0
            for node in best[0][:n_best]:
                found[count, 0], found[count, 1] = source, node
                count += 1
        limit = count + n_each // 2
        for node in popular:
            if count == limit:
                break
            found[count, 0], found[count, 1] = source, node
            count += not is_known[node]
        is_known[source] = False
        for slot in slots:
            is_known[graph.neighbors[slot]] = False
    return found[:count]


@inner_kernel
def _spread(
    graph: Adjacency,
    nodes: np.ndarray,
    shares: np.ndarray,
    chances: np.ndarray,
    reached: np.ndarray,
) -> int:
    """Pass some nodes' shares on to their neighbors; list and count those that get some."""
    count = 0
    for index, node in enumerate(nodes):
        step = sampling_step(graph, node, _MOST_READ)
        share = shares[index] * step / max(degree(graph, node), 1)
        # Each list is sampled from its own place, or all would favor the same nodes.
        for slot in range(graph.indptr[node] + node % step, graph.indptr[node + 1], step):
            other = graph.neighbors[slot]
            reached[count] = other
            count += chances[other] == 0
            chances[other] += share
    return count


@inner_kernel
def _keep_best(best: tuple[np.ndarray, np.ndarray], count: int, node: int, value: float) -> int:
    """Insert a node among those with the highest values, in order; count them."""
    nodes, values = best
    if count == len(nodes) and value <= values[count - 1]:
        return count
    place = min(count, len(nodes) - 1)
    while place and values[place - 1] < value:
        nodes[place], values[place] = nodes[place - 1], values[place - 1]
        place -= 1
    nodes[place], values[place] = node, value
    return min(count + 1, len(nodes))
