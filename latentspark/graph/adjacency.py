"""A graph as sorted neighbor lists, in which every pair of nodes is listed from both ends."""

from typing import NamedTuple

import numpy as np

from latentspark.graph.kernels import inner_kernel, kernel
from latentspark.graph.sieve import make_sieve

OUTWARD = 1
INWARD = 2


class Adjacency(NamedTuple):
    """The undirected skeleton of a graph, with each pair's directions and lifetime.

    Attributes
    ----------
    indptr : (n_nodes + 1,) int64
        Node u's pairs are the slots indptr[u]:indptr[u + 1].
    neighbors : (n_slots,) int32
        The other end of each pair, ascending within a node.
    arcs : (n_slots,) uint8
        OUTWARD if an edge runs from the node to the neighbor, plus INWARD if one runs back.
    lifetimes : (n_slots, 2) int64
        The times of the pair's first and last edge. Empty if the graph has no times.
    cumulative : (n_slots,) float64
        The running sum of the weights within each node's list. Empty if they are all equal.
    sieve : (n_slots,) uint16
        Speeds up the reading of patches, and may be empty.
    """

    indptr: np.ndarray
    neighbors: np.ndarray
    arcs: np.ndarray
    lifetimes: np.ndarray = np.empty((0, 2), np.int64)
    cumulative: np.ndarray = np.empty(0)
    sieve: np.ndarray = np.empty(0, np.uint16)


class Lists(NamedTuple):
    """The nodes that each node leads to, along edges of some one type and direction.

    Attributes
    ----------
    indptr, neighbors
        As in an Adjacency. But if there are times, a list is in their order, and has a slot for
        each time of a pair.
    weights, cumulative : (n_slots,) float64
        The weights, and their running sums within each list. Empty if the graph has none.
    times : (n_slots,) float64
        Empty if the graph has none.
    """

    indptr: np.ndarray
    neighbors: np.ndarray
    weights: np.ndarray = np.empty(0)
    cumulative: np.ndarray = np.empty(0)
    times: np.ndarray = np.empty(0)


type Neighbors = Adjacency | Lists


class HalfEdges(NamedTuple):
    """Every edge that touches a range of nodes, as seen from that node.

    The arrays have one length and are sorted by (node, neighbor).
    """

    nodes: range
    node: np.ndarray
    neighbor: np.ndarray
    outward: np.ndarray
    values: dict[str, np.ndarray]

    def take(self, chosen: np.ndarray) -> "HalfEdges":
        values = {name: array[chosen] for name, array in self.values.items()}
        ends = self.node[chosen], self.neighbor[chosen]
        return HalfEdges(self.nodes, *ends, self.outward[chosen], values)

    def bounds(self, starts: np.ndarray) -> np.ndarray:
        """Return the boundaries of the nodes' lists, if only the edges at `starts` are listed."""
        return offsets(np.bincount(self.node[starts] - self.nodes.start, minlength=len(self.nodes)))


def offsets(counts: np.ndarray) -> np.ndarray:
    """Turn the lengths of n lists into their (n + 1,) boundaries."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def take_lists(indptr: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the boundaries of the chosen lists on their own, and their items' old places."""
    lengths = indptr[chosen + 1] - indptr[chosen]
    bounds = offsets(lengths)
    return bounds, np.repeat(indptr[chosen] - bounds[:-1], lengths) + np.arange(bounds[-1])


def run_starts(*keys: np.ndarray) -> np.ndarray:
    """Return the positions at which any of some equally long, sorted arrays changes value."""
    changes = np.zeros(len(keys[0]), bool)
    changes[:1] = True
    for key in keys:
        changes[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(changes)


def adjacency_of(src: np.ndarray, dst: np.ndarray, n_nodes: int) -> Adjacency:
    """Build the graph of some numbered edges in memory. Loops and repeats are ignored."""
    src, dst = src[src != dst].astype(np.int64), dst[src != dst].astype(np.int64)
    pairs, slots = np.unique(np.r_[src << 32 | dst, dst << 32 | src], return_inverse=True)
    arcs = np.zeros(len(pairs), np.uint8)
    arcs[slots[: len(src)]] = OUTWARD
    arcs[slots[len(src) :]] |= INWARD
    indptr = offsets(np.bincount(pairs >> 32, minlength=n_nodes))
    return Adjacency(indptr, pairs.astype(np.int32), arcs)


def merge_pairs(edges: HalfEdges) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return where each pair's edges begin, and the pairs' `indptr`, `neighbors` and `arcs`."""
    starts = run_starts(edges.node, edges.neighbor)
    directions = np.where(edges.outward, np.uint8(OUTWARD), np.uint8(INWARD))
    return starts, {
        "indptr": edges.bounds(starts),
        "neighbors": edges.neighbor[starts],
        "arcs": np.bitwise_or.reduceat(directions, starts),
    }


def reduce_to_adjacency(edges: HalfEdges) -> tuple[dict[str, np.ndarray], tuple[int, int]]:
    """Return a shard's part of an untimed Adjacency, and count its slots and its outward arcs.

    The weights of all edges between two nodes are added.
    """
    starts, arrays = merge_pairs(edges)
    arrays["sieve"] = make_sieve(arrays["indptr"], arrays["neighbors"])
    arrays["cumulative"] = np.empty(0)
    if "weight" in edges.values:
        weights = np.add.reduceat(edges.values["weight"], starts)
        arrays["cumulative"] = running_sums(arrays["indptr"], weights)
    return arrays, (len(starts), int(np.count_nonzero(arrays["arcs"] & OUTWARD)))


def slot_owners(indptr: np.ndarray) -> np.ndarray:
    """Return, for each item of some lists, the number of its list."""
    return np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))


@kernel
def running_sums(indptr: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the running sums of (n_slots,) weights, starting afresh in each list."""
    sums = np.empty(len(weights))
    for node in range(len(indptr) - 1):
        total = 0.0
        for slot in range(indptr[node], indptr[node + 1]):
            total += weights[slot]
            sums[slot] = total
    return sums


@inner_kernel
def degree(graph: Neighbors, node: int) -> int:
    return graph.indptr[node + 1] - graph.indptr[node]


@inner_kernel
def is_larger(graph: Neighbors, one: int, other: int) -> bool:
    """Say whether a node has more neighbors than another, or as many and a higher number."""
    return degree(graph, one) << 32 | one > degree(graph, other) << 32 | other


@kernel
def pairs_at_larger_ends(graph: Adjacency, first: int, end: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the slots and the (n, 2) pairs in which a range of nodes are the larger ends."""
    slots = np.empty(graph.indptr[end] - graph.indptr[first], np.int64)
    pairs, count = np.empty((len(slots), 2), np.int64), 0
    for node in range(first, end):
        for slot in range(graph.indptr[node], graph.indptr[node + 1]):
            slots[count], pairs[count, 0], pairs[count, 1] = slot, node, graph.neighbors[slot]
            count += is_larger(graph, node, graph.neighbors[slot])
    return slots[:count], pairs[:count]


@inner_kernel
def sampling_step(graph: Neighbors, node: int, most: int) -> int:
    """Return the step at which to read a node's list, so as to read at most `most` of it."""
    return max((degree(graph, node) + most - 1) // most, 1)


@inner_kernel
def find_slot(graph: Neighbors, node: int, neighbor: int) -> int:
    """Return the slot of `neighbor` in the list of `node`, or -1."""
    low = graph.indptr[node]
    size = graph.indptr[node + 1] - low
    while size > 1:
        half = size >> 1
        low += half * (graph.neighbors[low + half] <= neighbor)
        size -= half
    return low if size and graph.neighbors[low] == neighbor else -1


@inner_kernel
def pair_slot(graph: Neighbors, one: int, other: int) -> int:
    """Return either slot of a pair, or -1, without searching a hub's list."""
    if degree(graph, one) > degree(graph, other):
        return find_slot(graph, other, one)
    return find_slot(graph, one, other)


@kernel
def are_adjacent(graph: Neighbors, pairs: np.ndarray) -> np.ndarray:
    """Say whether each of (n, 2) pairs has an edge in either direction."""
    return np.array([pair_slot(graph, pair[0], pair[1]) >= 0 for pair in pairs], np.bool_)


@inner_kernel
def is_alive(graph: Adjacency, slot: int, opens: int, closes: int) -> bool:
    """Say whether a pair's lifetime meets the period from `opens` to `closes`."""
    if len(graph.lifetimes) == 0:
        return True
    return graph.lifetimes[slot, 0] <= closes and graph.lifetimes[slot, 1] >= opens
