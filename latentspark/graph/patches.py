"""Patches: the edges among the nodes of a walk, as packed bits.

A patch of k nodes is a k x k matrix whose entry [a, b] says whether an edge runs from the walk's
node a to its node b. Its k(k - 1) entries off the diagonal are kept, row by row.
"""

import numpy as np

from latentspark.graph.adjacency import INWARD, OUTWARD, Adjacency, degree, find_slot, is_alive
from latentspark.graph.kernels import inner_kernel, kernel
from latentspark.graph.walks import Walks


@inner_kernel
def _set_entry(packed: np.ndarray, walk: int, k: int, row: int, column: int) -> None:
    bit = row * (k - 1) + column - (column > row)
    packed[walk, bit >> 3] |= 1 << (bit & 7)


@kernel
def pack_patches(graph: Adjacency, walks: Walks) -> np.ndarray:
    """Return each walk's patch, of the pairs alive in its period, as (n_walks, n_bytes) uint8.

    Rows are padded to whole 64-bit words.
    """
    n_walks, k = walks.nodes.shape
    packed = np.zeros((n_walks, (k * (k - 1) + 63) // 64 * 8), np.uint8)
    for walk in range(n_walks):
        nodes = walks.nodes[walk]
        for later in range(1, k):
            if nodes[later] < 0:
                break
            for earlier in range(later):
                near, far = earlier, later
                if degree(graph, nodes[near]) > degree(graph, nodes[far]):
                    near, far = far, near  # never search a hub's list
                slot = find_slot(graph, nodes[near], nodes[far])
                if slot < 0:
                    continue
                if not is_alive(graph, slot, walks.periods[walk, 0], walks.periods[walk, 1]):
                    continue
                if graph.arcs[slot] & OUTWARD:
                    _set_entry(packed, walk, k, near, far)
                if graph.arcs[slot] & INWARD:
                    _set_entry(packed, walk, k, far, near)
    return packed


def unpack_patches(packed: np.ndarray, k: int) -> np.ndarray:
    """Return packed patches as (n_patches, k(k - 1)) float32 zeros and ones."""
    return np.unpackbits(packed, axis=1, count=k * (k - 1), bitorder="little").astype(np.float32)


def as_matrices(entries: np.ndarray, k: int) -> np.ndarray:
    """Lay (n, k(k - 1)) entries out as (n, k, k) matrices with a zero diagonal."""
    matrices = np.zeros((len(entries), k, k), entries.dtype)
    matrices[:, ~np.eye(k, dtype=bool)] = entries
    return matrices


def chord_entries(k: int) -> np.ndarray:
    """Mark, as (k(k - 1),) bool, the entries between nodes that are not consecutive on the walk."""
    rows, columns = np.nonzero(~np.eye(k, dtype=bool))
    return np.abs(rows - columns) > 1
