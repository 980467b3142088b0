"""What the graph says about a pair of nodes, leaving the pair's own edge out.

An edge and a missing edge are thus described alike, and one model can compare them.
"""

import math

import numpy as np

from latentspark.graph.adjacency import Adjacency, degree, find_slot, sampling_step
from latentspark.graph.kernels import inner_kernel, kernel
from latentspark.graph.walks import start_walks, take_steps
from latentspark.motifs.coding import code_patches, row_sums
from latentspark.motifs.effort import FULL, Effort
from latentspark.motifs.model import Motifs

# Each heuristic, in order, and the least value that differs from zero to any purpose.
HEURISTICS = {
    "larger_degree": 0.5,
    "smaller_degree": 0.5,
    "common_neighbors": 0.5,
    "adamic_adar": 0.01,
    "resource_allocation": 0.01,
    "common_cohesion": 0.5,  # how many neighbors of a common neighbor are common too
    "larger_share": 0.01,  # the share of a common neighbor's list that only the larger end knows
    "smaller_share": 0.01,
    "bridges": 0.5,  # paths of three steps that pass through no common neighbor
    "weighted_bridges": 0.01,
    "bridge_ends": 0.5,
    "larger_onward": 0.5,  # the mean log degree of the end's other neighbors
    "smaller_onward": 0.5,
    "common_spread": 0.01,  # the variance of the common neighbors' log degrees
}
LARGER, SMALLER, COMMON, ADAMIC_ADAR, ALLOCATION, COHESION, LARGER_SHARE = range(7)
SMALLER_SHARE, BRIDGES, WEIGHTED_BRIDGES, BRIDGE_ENDS, LARGER_ONWARD, SMALLER_ONWARD = range(7, 13)
SPREAD = 13

_BATCH = 512  # walks


def pair_features(
    graph: Adjacency, pairs: np.ndarray, motifs: Motifs | None, seed: int, effort: Effort = FULL
) -> np.ndarray:
    """Describe (n_pairs, 2) pairs: the HEURISTICS, then what the motifs make of walks through each.

    The result does not depend on the order of a pair's ends, or on the other pairs.
    """
    degrees = graph.indptr[pairs + 1] - graph.indptr[pairs]
    ranks = degrees << 32 | pairs
    pairs = np.column_stack([ranks.max(axis=1), ranks.min(axis=1)]) & 0xFFFFFFFF
    order = np.argsort(pairs[:, 0], kind="stable")
    heuristics = np.empty((len(pairs), len(HEURISTICS)), np.float32)
    heuristics[order] = _heuristics(graph, pairs[order], effort)
    if motifs is None or not effort.pair_walks:
        return heuristics
    batches = np.array_split(pairs, len(pairs) * effort.pair_walks // _BATCH + 1)
    anchored = [_anchored(graph, batch, motifs, seed, effort.pair_walks) for batch in batches]
    return np.hstack([heuristics, np.vstack(anchored)])


def _anchored(
    graph: Adjacency, pairs: np.ndarray, motifs: Motifs, seed: int, n_walks: int
) -> np.ndarray:
    """Put each pair at the center of some walks, and sum their rebuilt chords by region."""
    layout = motifs.layout
    center = layout.k // 2
    larger, smaller = np.repeat(pairs, n_walks, axis=0).T
    walkers = (larger << 32 | smaller) * n_walks + np.arange(len(larger)) % n_walks
    walks = start_walks(smaller, larger, k=layout.k)
    take_steps(graph, walks, walkers, (2, center + 1), True, seed)
    walks.nodes[:, : center + 1] = walks.nodes[:, center::-1].copy()
    take_steps(graph, walks, walkers, (center + 1, layout.k), True, seed)
    coded = code_patches(layout.unpack(layout.pack(graph, walks)), motifs.chords_only)
    low, high = np.sort(layout.entries, axis=0)
    across = (low < center) & (high >= center)
    regions = [across & (high - low <= 4), across & (high - low > 4), high < center, low >= center]
    sums = [row_sums(coded.rebuilt, region) for region in regions]
    sums.append(coded.squared_error(across & layout.chords))
    return np.column_stack(sums).reshape(len(pairs), n_walks, len(sums)).mean(axis=1)


@inner_kernel
def _onward(graph: Adjacency, node: int, without: int, effort: Effort) -> float:
    total = count = 0.0
    step = sampling_step(graph, node, 2 * effort.most_followed // 3)
    for slot in range(graph.indptr[node], graph.indptr[node + 1], step):
        if graph.neighbors[slot] != without:
            total += math.log(degree(graph, graph.neighbors[slot]))
            count += 1
    return total / max(count, 1.0)


@inner_kernel
def _mark(graph: Adjacency, node: int, stride: int, marks: np.ndarray, bit: int) -> None:
    """Flip a bit of the marks of a node's neighbors."""
    for slot in range(graph.indptr[node], graph.indptr[node + 1], stride):
        marks[graph.neighbors[slot]] ^= bit


@kernel
def _heuristics(graph: Adjacency, pairs: np.ndarray, effort: Effort) -> np.ndarray:
    """Compute the HEURISTICS for (larger end, smaller end) pairs, sorted by their larger end.

    That end's neighbors are marked once for all its pairs, so a hub's list is read only once.
    """
    features = np.zeros((len(pairs), SPREAD + 1), np.float32)
    marks = np.zeros(len(graph.indptr) - 1, np.uint8)  # 1: beside the larger end; 2: the smaller
    for index in range(len(pairs)):
        large, small = pairs[index, 0], pairs[index, 1]
        if index == 0 or pairs[index - 1, 0] != large:
            if index:
                _mark(graph, pairs[index - 1, 0], 1, marks, 1)
            _mark(graph, large, 1, marks, 1)
        stride = sampling_step(graph, small, effort.most_read)
        _mark(graph, small, stride, marks, 2)
        held = marks[large], marks[small]
        marks[large] = marks[small] = 0
        is_edge = find_slot(graph, small, large) >= 0
        row = features[index]
        row[LARGER], row[SMALLER] = degree(graph, large) - is_edge, degree(graph, small) - is_edge
        _read_around(graph, large, small, stride, marks, row, effort)
        row[LARGER_ONWARD] = _onward(graph, large, small, effort)
        row[SMALLER_ONWARD] = _onward(graph, small, large, effort)
        marks[large], marks[small] = held
        _mark(graph, small, stride, marks, 2)
    return features


@inner_kernel
def _read_around(
    graph: Adjacency,
    large: int,
    small: int,
    stride: int,
    marks: np.ndarray,
    row: np.ndarray,
    effort: Effort,
) -> None:
    """Fill in the features that come from the smaller end's neighbors, and from theirs."""
    skip = (degree(graph, small) // stride + effort.most_followed) // effort.most_followed
    n_common = n_own = followed = 0
    log_sum = log_squares = 0.0
    for slot in range(graph.indptr[small], graph.indptr[small + 1], stride):
        node = graph.neighbors[slot]
        if node == large:
            continue
        size, is_common = degree(graph, node), marks[node] == 3
        if is_common:
            log_sum += math.log(size)
            log_squares += math.log(size) ** 2
            row[ADAMIC_ADAR] += stride / math.log(size)
            row[ALLOCATION] += stride / size
        n_common += is_common
        n_own += not is_common
        if ((n_common if is_common else n_own) - 1) % skip:
            continue
        step = sampling_step(graph, node, effort.most_read)
        by_larger = by_smaller = by_both = 0
        for onward in range(graph.indptr[node], graph.indptr[node + 1], step):
            mark = marks[graph.neighbors[onward]]
            by_larger += mark == 1
            by_smaller += mark == 2
            by_both += mark == 3
        if is_common:
            followed += 1
            row[COHESION] += by_both * step * stride
            row[LARGER_SHARE] += by_larger * step / size
            row[SMALLER_SHARE] += by_smaller * step * stride / size
        else:
            row[BRIDGES] += by_larger * step * skip * stride
            row[WEIGHTED_BRIDGES] += by_larger * step * skip * stride / size
            row[BRIDGE_ENDS] += (by_larger > 0) * skip * stride
    row[COMMON] = n_common * stride
    for mean in (COHESION, LARGER_SHARE, SMALLER_SHARE):
        row[mean] /= max(followed, 1)
    if n_common:
        row[SPREAD] = max(log_squares / n_common - (log_sum / n_common) ** 2, 0.0)
