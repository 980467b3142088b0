"""A graph as sorted neighbor lists, in which every pair of nodes is listed from both ends."""

from typing import NamedTuple

import numpy as np

from latentspark.graph.kernels import inner_kernel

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
        The times of the pair's first and last edge.
    """

    indptr: np.ndarray
    neighbors: np.ndarray
    arcs: np.ndarray
    lifetimes: np.ndarray


class HalfEdges(NamedTuple):
    """Every edge that touches a range of nodes, as seen from that node.

    The arrays have one length and are sorted by (node, neighbor).
    """

    nodes: range
    node: np.ndarray
    neighbor: np.ndarray
    outward: np.ndarray
    values: dict[str, np.ndarray]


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


@inner_kernel
def degree(graph: Adjacency, node: int) -> int:
    return graph.indptr[node + 1] - graph.indptr[node]


@inner_kernel
def find_slot(graph: Adjacency, node: int, neighbor: int) -> int:
    """Return the slot of `neighbor` in the list of `node`, or -1."""
    low = graph.indptr[node]
    size = graph.indptr[node + 1] - low
    while size > 1:
        half = size >> 1
        low += half * (graph.neighbors[low + half] <= neighbor)
        size -= half
    return low if size and graph.neighbors[low] == neighbor else -1


@inner_kernel
def pair_slot(graph: Adjacency, one: int, other: int) -> int:
    """Return either slot of a pair, or -1, without searching a hub's list."""
    if degree(graph, one) > degree(graph, other):
        return find_slot(graph, other, one)
    return find_slot(graph, one, other)


@inner_kernel
def is_alive(graph: Adjacency, slot: int, opens: int, closes: int) -> bool:
    """Say whether a pair's lifetime meets the period from `opens` to `closes`."""
    return graph.lifetimes[slot, 0] <= closes and graph.lifetimes[slot, 1] >= opens
