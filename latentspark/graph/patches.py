"""Patches: the edges among the nodes of a walk, as packed bits.

A patch of k nodes is a k x k matrix whose entry [a, b] says whether an edge runs from the walk's
node a to its node b. Entries for consecutive nodes are the *chain*, and the others are *chords*.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from latentspark.graph.adjacency import INWARD, OUTWARD, Adjacency, degree, find_slot, is_alive
from latentspark.graph.kernels import inner_kernel, kernel
from latentspark.graph.lanes import prefetch
from latentspark.graph.sieve import may_hold, sieve_key
from latentspark.graph.walks import Walks

_FILTER = 4096


@dataclass(frozen=True)
class Layout:
    """Which entries of a patch are kept: all off the diagonal, or if undirected, those above.

    k is at most 63, since a node's places on a walk are held as the bits of one word.
    """

    k: int
    directed: bool

    @cached_property
    def entries(self) -> tuple[np.ndarray, np.ndarray]:
        """The (n_entries,) rows and columns."""
        kept = ~np.eye(self.k, dtype=bool)
        rows, columns = np.nonzero(kept if self.directed else np.triu(kept))
        return rows.copy(), columns.copy()

    @cached_property
    def index(self) -> np.ndarray:
        """The (k, k) place of each entry in a row of entries."""
        rows, columns = self.entries
        index = np.zeros((self.k, self.k), np.int64)
        index[columns, rows] = np.arange(len(rows))
        index[rows, columns] = np.arange(len(rows))
        return index

    @cached_property
    def chords(self) -> np.ndarray:
        """Marks the (n_entries,) entries that are not on the chain."""
        return np.abs(np.subtract(*self.entries)) > 1

    def pack(self, graph: Adjacency, walks: Walks) -> np.ndarray:
        """Return each walk's patch as (n_walks, n_bytes) uint8.

        Only pairs alive in the walk's period count. A chord that merely repeats one of the walk's
        own steps is left out, or every return through a hub would look like a triangle.
        """
        packed = np.zeros((len(walks.nodes), (len(self.chords) + 7) // 8), np.uint8)
        (_pack_sieved if len(graph.sieve) else _pack)(graph, walks, self.index, packed)
        return packed

    def unpack(self, packed: np.ndarray) -> np.ndarray:
        """Return packed patches as (n_patches, n_entries) float32 zeros and ones."""
        bits = np.unpackbits(packed, axis=1, count=len(self.chords), bitorder="little")
        return bits.astype(np.float32)

    def matrices(self, entries: np.ndarray) -> np.ndarray:
        """Lay (n, n_entries) entries out as (n, k, k) matrices."""
        return entries[:, self.index] * ~np.eye(self.k, dtype=bool)

    def reverse(self, entries: np.ndarray) -> np.ndarray:
        """Return (n, n_entries) entries as they would be if each walk ran backwards."""
        return entries[:, self.index[::-1, ::-1][self.entries]]


@inner_kernel
def _is_step(near: int, far: int) -> bool:
    return (near << 1 | near >> 1) & far != 0


@inner_kernel
def _set_pair(packed: np.ndarray, index: np.ndarray, near: int, far: int, arcs: int) -> None:
    """Set the entries between two nodes, given the bits of their places on the walk."""
    is_step = _is_step(near, far)
    while near:
        own = near & -near
        near -= own
        row = trailing_zeros(own)
        columns = far & (own << 1 | own >> 1) if is_step else far
        while columns:
            column = trailing_zeros(columns)
            columns &= columns - 1
            if arcs & OUTWARD:
                packed[index[row, column] >> 3] |= 1 << (index[row, column] & 7)
            if arcs & INWARD:
                packed[index[column, row] >> 3] |= 1 << (index[column, row] & 7)


@kernel
def _pack(graph: Adjacency, walks: Walks, index: np.ndarray, packed: np.ndarray) -> None:
    """Look each pair up from its end with fewer neighbors, so that no hub's list is ever read.

    A short list is read whole, against a small hash filter of the walk's nodes. A long one is
    searched for each node.
    """
    k = len(index)
    distinct, places = np.empty(k, np.int64), np.empty(k, np.int64)
    seen = np.zeros(_FILTER, np.uint8)
    for walk, nodes in enumerate(walks.nodes):
        opens, closes = walks.periods[walk, 0], walks.periods[walk, 1]
        count = _by_degree(graph, nodes, distinct, places)
        for near in range(count - 2, -1, -1):
            seen[distinct[near + 1] % _FILTER] = 1
            node = distinct[near]
            is_short = degree(graph, node) <= 12 * (count - near)
            for item in range(degree(graph, node) if is_short else count - near - 1):
                if is_short:
                    slot, far = graph.indptr[node] + item, near + 1
                    if not seen[graph.neighbors[slot] & (_FILTER - 1)]:
                        continue
                    while far < count and distinct[far] != graph.neighbors[slot]:
                        far += 1
                else:
                    far = near + 1 + item
                    slot = find_slot(graph, node, distinct[far])
                if slot >= 0 and far < count and is_alive(graph, slot, opens, closes):
                    _set_pair(packed[walk], index, places[near], places[far], graph.arcs[slot])
        for node in distinct[:count]:
            seen[node % _FILTER] = 0


@kernel
def _pack_sieved(graph: Adjacency, walks: Walks, index: np.ndarray, packed: np.ndarray) -> None:
    """Search only for the pairs that pass the sieve, in a graph with no times.

    If directions do not count, a step that passes needs no search either.
    """
    k = len(index)
    distinct, places, keys = np.empty((3, k), np.int64)
    passed = np.empty(k * k, np.int64)
    is_undirected = index[0, 1] == index[1, 0]
    indptr, sieve = graph.indptr.reshape(-1, 1), graph.sieve.reshape(-1, 1)
    last = len(walks.nodes) - 1
    for walk, nodes in enumerate(walks.nodes):
        for place in range(k):
            prefetch(indptr, max(walks.nodes[min(walk + 2, last), place], 0), 0)
            prefetch(sieve, graph.indptr[max(walks.nodes[min(walk + 1, last), place], 0)], 0)
        count, n_passed = _by_degree(graph, nodes, distinct, places), 0
        for far in range(count):
            keys[far] = sieve_key(distinct[far])
        for near in range(count - 1):
            first, size = graph.indptr[distinct[near]], degree(graph, distinct[near])
            for far in range(near + 1, count if size else 0):
                passed[n_passed] = near << 8 | far
                n_passed += may_hold(graph.sieve, first, size, keys[far])
        for pair in passed[:n_passed]:
            near, far = pair >> 8, pair & 255
            arcs = OUTWARD
            if not (is_undirected and _is_step(places[near], places[far])):
                slot = find_slot(graph, distinct[near], distinct[far])
                if slot < 0:
                    continue
                arcs = graph.arcs[slot]
            _set_pair(packed[walk], index, places[near], places[far], arcs)


@inner_kernel
def _by_degree(
    graph: Adjacency, nodes: np.ndarray, distinct: np.ndarray, places: np.ndarray
) -> int:
    """List a walk's distinct nodes by rising degree, with the bits of their places; count them."""
    count = 0
    for place, node in enumerate(nodes):
        if node < 0:
            continue
        at = 0
        while at < count and distinct[at] != node:
            at += 1
        if at == count:
            while at and degree(graph, distinct[at - 1]) > degree(graph, node):
                distinct[at], places[at] = distinct[at - 1], places[at - 1]
                at -= 1
            distinct[at], places[at] = node, 0
            count += 1
        places[at] |= 1 << place
    return count
