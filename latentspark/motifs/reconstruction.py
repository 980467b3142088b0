"""Reconstruction: each pair's weight is the mean of its rebuilt entries over all walks.

Sums are kept for every edge. Pairs that are not edges are far too many, so sums are kept for a
hashed sample of them, which is enough to count those that a threshold would wrongly restore.
All sums are integers, so they add across tasks to the same result in any order.
"""

from typing import NamedTuple

import numpy as np

from latentspark.graph.adjacency import OUTWARD, Adjacency, find_slot
from latentspark.graph.draws import mix
from latentspark.graph.kernels import kernel
from latentspark.graph.walks import Walks
from latentspark.motifs.coding import code_patches
from latentspark.motifs.model import Motifs

ONE = 1 << 20  # a weight of 1
THRESHOLDS = np.linspace(0, 1, 201)
VISITS, TOTAL, CHORD_VISITS, CHORD_TOTAL = range(4)
_TABLE_BITS = 22
_BATCH = 512  # walks at a time, so that their patches stay in the processor's cache


class PairSums(NamedTuple):
    """Additive statistics of a reconstruction.

    Attributes
    ----------
    edges : (n_slots, 4) int64
        VISITS and TOTAL weight of each edge; and the same as a chord, with the chain masked.
        An undirected edge has the slot of its lower end, and a directed edge that of its source.
    others : (table size, 3) int64
        A hash table of the sampled pairs that are not edges: key (or 0), visits and total.
    """

    edges: np.ndarray
    others: np.ndarray


def sampling_stride(n_nodes: int, n_walks: int, motifs: Motifs) -> int:
    """Return m such that one in m of the pairs visited fills at most half of the table."""
    n_pairs = n_nodes * (n_nodes - 1) // (1 if motifs.layout.directed else 2)
    return -(-min(n_pairs, n_walks * len(motifs.layout.chords)) // (1 << _TABLE_BITS - 1))


def empty_sums(graph: Adjacency) -> PairSums:
    return PairSums(
        np.zeros((len(graph.neighbors), 4), np.int64), np.zeros((1 << _TABLE_BITS, 3), np.int64)
    )


def add_walks(sums: PairSums, graph: Adjacency, walks: Walks, motifs: Motifs, stride: int) -> None:
    """Rebuild the patches of some walks, and add them to the sums."""
    layout = motifs.layout
    for start in range(0, len(walks.nodes), _BATCH):
        batch = walks.take(slice(start, start + _BATCH))
        whole = code_patches(layout.unpack(layout.pack(graph, batch)), motifs.both_ways)
        masked = code_patches(whole.patches, motifs.chords_only)
        rebuilt = whole.rebuilt, masked.rebuilt
        _add(
            sums,
            graph,
            batch.nodes,
            layout.entries,
            layout.directed,
            whole.patches,
            *rebuilt,
            stride,
        )


@kernel
def _add(
    sums: PairSums,
    graph: Adjacency,
    walks: np.ndarray,
    entries: tuple[np.ndarray, np.ndarray],
    directed: bool,
    patches: np.ndarray,
    rebuilt: np.ndarray,
    masked: np.ndarray,
    stride: int,
) -> None:
    rows, columns = entries
    most_hash = np.uint64(0xFFFFFFFFFFFFFFFF) // np.uint64(stride)
    for walk, nodes in enumerate(walks):
        for entry in range(len(rows)):
            src, dst = nodes[rows[entry]], nodes[columns[entry]]
            if not directed:
                src, dst = min(src, dst), max(src, dst)
            if patches[walk, entry]:
                edge = sums.edges[find_slot(graph, src, dst)]
                edge[VISITS] += 1
                edge[TOTAL] += int(rebuilt[walk, entry] * ONE)
                if abs(rows[entry] - columns[entry]) > 1:
                    edge[CHORD_VISITS] += 1
                    edge[CHORD_TOTAL] += int(masked[walk, entry] * ONE)
                continue
            key = np.int64(src) << 32 | dst
            hashed = mix(np.uint64(key))
            if hashed > most_hash or src == dst:
                continue
            cell = np.int64(hashed) & (len(sums.others) - 1)
            while sums.others[cell, 0] and sums.others[cell, 0] != key:
                cell = (cell + 1) & (len(sums.others) - 1)
            if sums.others[cell, 0] == 0:
                slot = find_slot(graph, src, dst)
                if slot >= 0 and (graph.arcs[slot] & OUTWARD or not directed):
                    continue  # an edge after all: a chord left out for repeating a step
                sums.others[cell, 0] = key
            sums.others[cell, 1] += 1
            sums.others[cell, 2] += int(rebuilt[walk, entry] * ONE)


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
