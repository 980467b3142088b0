"""Reconstruction: each pair's weight is the mean of its rebuilt entries over all walks.

Sums are kept for every edge. Pairs that are not edges are far too many, so sums are kept for a
hashed sample of them, which is enough to count those that a threshold would wrongly restore.
All sums are integers, so they add across tasks to the same result in any order.
"""

from typing import NamedTuple

import numpy as np

from latentspark.graph.adjacency import OUTWARD, Adjacency, find_slot, is_larger
from latentspark.graph.draws import mix
from latentspark.graph.kernels import inner_kernel, kernel, with_room
from latentspark.graph.walks import Walks
from latentspark.motifs.coding import code_patches
from latentspark.motifs.model import Motifs

ONE = 1 << 20  # a weight of 1
THRESHOLDS = np.linspace(0, 1, 201)
_TABLE_BITS = 22
_CACHE_BITS = 21
_VISIT_BITS = 20  # a tally is a total weight, above this many bits that count its visits
_BATCH = 512  # walks at a time, so that their patches stay in the processor's cache


class PairSums:
    """Additive statistics of a reconstruction, in memory that does not grow with the graph.

    An edge's key is 31 bits for its larger end, 31 for the other, one that is set if it is directed
    and points at the larger end, and one that is set for its visits as a chord, with the chain
    masked. A key's tally grows in a cache until another key needs the cell, and then joins a log.

    Attributes
    ----------
    others : (table size, 3) int64
        A hash table of the sampled pairs that are not edges: key (or 0), visits and total.
    """

    def __init__(self) -> None:
        self.others = np.zeros((1 << _TABLE_BITS, 3), np.int64)
        self._cache = np.zeros((1 << _CACHE_BITS, 2), np.int64)
        self._log = np.empty(0, np.int64)
        self.n_logged = 0

    def add_walks(self, graph: Adjacency, walks: Walks, motifs: Motifs, stride: int) -> None:
        """Rebuild the patches of some walks, and add them to the sums."""
        layout = motifs.layout
        for start in range(0, len(walks.nodes), _BATCH):
            batch = walks.take(slice(start, start + _BATCH))
            whole = code_patches(layout.unpack(layout.pack(graph, batch)), motifs.both_ways)
            masked = code_patches(whole.patches, motifs.chords_only)
            entries = _Entries(*layout.entries, whole.patches, whole.rebuilt, masked.rebuilt)
            _add_others(self.others, graph, batch.nodes, entries, layout.directed, stride)
            self._log, self.n_logged = _add_edges(
                self._cache, self._log, self.n_logged, graph, batch.nodes, entries, layout.directed
            )

    def take_edges(self) -> np.ndarray:
        """Remove and return the edges' (n, 2) keys and tallies. A key may repeat."""
        logged = self._log[: 2 * self.n_logged].reshape(-1, 2)
        tallies = np.vstack([logged, self._cache[self._cache[:, 1] != 0]])
        self._cache[:] = self.n_logged = 0
        return tallies


class _Entries(NamedTuple):
    rows: np.ndarray
    columns: np.ndarray
    patches: np.ndarray
    rebuilt: np.ndarray
    masked: np.ndarray


def sampling_stride(n_nodes: int, n_walks: int, motifs: Motifs) -> int:
    """Return m such that one in m of the pairs visited fills at most half of the table."""
    n_pairs = n_nodes * (n_nodes - 1) // (1 if motifs.layout.directed else 2)
    return -(-min(n_pairs, n_walks * len(motifs.layout.chords)) // (1 << _TABLE_BITS - 1))


@kernel
def _add_edges(
    cache: np.ndarray,
    log: np.ndarray,
    n_logged: int,
    graph: Adjacency,
    walks: np.ndarray,
    entries: _Entries,
    directed: bool,
) -> tuple[np.ndarray, int]:
    # The visits are listed first, so that the cache's cells are then fetched side by side.
    visits, count = np.empty((2 * np.count_nonzero(entries.patches), 2), np.int64), 0
    for walk, nodes in enumerate(walks):
        for entry in range(len(entries.rows)):
            if not entries.patches[walk, entry]:
                continue
            row, column = entries.rows[entry], entries.columns[entry]
            src, dst = nodes[row], nodes[column]
            key = src << 33 | dst << 2
            if is_larger(graph, dst, src):
                key = dst << 33 | src << 2 | directed << 1
            for is_chord in range(1 + (abs(row - column) > 1)):
                weight = (entries.masked if is_chord else entries.rebuilt)[walk, entry]
                visits[count, 0] = key | is_chord
                visits[count, 1] = int(weight * ONE) << _VISIT_BITS | 1
                count += 1
    log = with_room(log, 2 * (n_logged + count))
    for index in range(count):
        key = visits[index, 0]
        cell = np.int64(mix(np.uint64(key))) & (len(cache) - 1)
        held, tally = cache[cell, 0], cache[cell, 1]
        leaves = (held != key) | (tally >> _VISIT_BITS - 1 & 1 == 1)
        log[2 * n_logged], log[2 * n_logged + 1] = held, tally
        n_logged += leaves & (tally != 0)
        cache[cell, 0], cache[cell, 1] = key, tally * (not leaves) + visits[index, 1]
    return log, n_logged


@kernel
def _add_others(
    others: np.ndarray,
    graph: Adjacency,
    walks: np.ndarray,
    entries: _Entries,
    directed: bool,
    stride: int,
) -> None:
    most_hash = np.uint64(0xFFFFFFFFFFFFFFFF) // np.uint64(stride)
    for walk, nodes in enumerate(walks):
        for entry in range(len(entries.rows)):
            src, dst = nodes[entries.rows[entry]], nodes[entries.columns[entry]]
            if not directed:
                src, dst = min(src, dst), max(src, dst)
            key = np.int64(src) << 32 | dst
            hashed = mix(np.uint64(key))
            if hashed > most_hash or src == dst or entries.patches[walk, entry]:
                continue
            cell = np.int64(hashed) & (len(others) - 1)
            while others[cell, 0] and others[cell, 0] != key:
                cell = (cell + 1) & (len(others) - 1)
            if others[cell, 0] == 0:
                slot = find_slot(graph, src, dst)
                if slot >= 0 and (graph.arcs[slot] & OUTWARD or not directed):
                    continue  # an edge after all: a chord left out for repeating a step
                others[cell, 0] = key
            others[cell, 1] += 1
            others[cell, 2] += int(entries.rebuilt[walk, entry] * ONE)


@inner_kernel
def _larger_end(key: int) -> int:
    return key >> 33 & 0x7FFFFFFF


@kernel
def by_shard(tallies: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gather tallies by the shard of their larger end. Return them, and the shards' boundaries."""
    shards = np.empty(len(tallies), np.uint16)
    bounds = np.zeros(len(stops) + 1, np.int64)
    for index in range(len(tallies)):
        shard, size, node = 0, len(stops), _larger_end(tallies[index, 0])
        while size > 1:
            half = size >> 1
            shard += half * (stops[shard + half - 1] <= node)
            size -= half
        shards[index] = shard
        bounds[shard + 1] += 1
    bounds = np.cumsum(bounds)
    gathered, cursors = np.empty_like(tallies), bounds.copy()
    for index in range(len(tallies)):
        shard = shards[index]
        gathered[cursors[shard], 0] = tallies[index, 0]
        gathered[cursors[shard], 1] = tallies[index, 1]
        cursors[shard] += 1
    return gathered, bounds


@kernel
def add_tallies(sums: np.ndarray, graph: Adjacency, first_slot: int, tallies: np.ndarray) -> None:
    """Add tallies to the sums of the slots at their larger ends.

    `sums` is (n_slots, n_ways, 4) int64, from `first_slot` on: for the edge that leaves the larger
    end and, if directed, the one that points at it; its visits and total, and the same as a chord.
    """
    for index in range(len(tallies)):
        key, tally = tallies[index, 0], tallies[index, 1]
        slot = find_slot(graph, _larger_end(key), key >> 2 & 0x7FFFFFFF) - first_slot
        way, place = key >> 1 & 1, 2 * (key & 1)
        sums[slot, way, place] += tally & (1 << _VISIT_BITS) - 1
        sums[slot, way, place + 1] += tally >> _VISIT_BITS


def mean_weight(totals: np.ndarray, visits: np.ndarray) -> np.ndarray:
    """Return each pair's mean weight, or NaN if it was never visited."""
    return np.where(visits > 0, totals / ONE / np.maximum(visits, 1), np.nan)


def count_above(weights: np.ndarray) -> np.ndarray:
    """Count, for each of THRESHOLDS, the weights above it. NaN is above none."""
    weights = np.sort(weights[~np.isnan(weights)])
    return len(weights) - np.searchsorted(weights, THRESHOLDS, side="right")


def count_others(tables: list[np.ndarray]) -> np.ndarray:
    """Add up rows of `others` from several tasks, and count their weights above each threshold."""
    keys, visits, totals = np.concatenate(tables).T
    _, pair = np.unique(keys, return_inverse=True)
    return count_above(mean_weight(np.bincount(pair, totals), np.bincount(pair, visits)))
