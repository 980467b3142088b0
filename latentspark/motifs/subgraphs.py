"""Anomalous subgraphs: the places where suspect edges crowd together."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

SUSPECT = 3.0  # the block score from which an edge may be part of a subgraph
MOST_SUSPECTS = 200_000


def assemble(pairs: np.ndarray, strength: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Group (n_edges, 2) suspect edges into subgraphs, densest first.

    With c the deepest core of the suspect edges, the components of their core at depth 2c / 3 are
    taken out, and so on until only trees are left, which are no subgraph. Returns each edge's
    subgraph, numbered from 1 by falling score or 0 for none; and that subgraph's score, its
    edges' strength per node.
    """
    # The two directions of a pair count once.
    pairs, first, pair = np.unique(np.sort(pairs), axis=0, return_index=True, return_inverse=True)
    nodes, ends = np.unique(pairs, return_inverse=True)
    ends, strength = ends.reshape(-1, 2), strength[first]
    labels = np.zeros(len(ends), np.int64)
    left, taken = np.arange(len(ends)), 1
    while True:
        cores = [left]
        while len(deeper := _core(ends, cores[-1], len(cores) + 1)):
            cores.append(deeper)
        if len(cores) == 1:
            break
        core = cores[max((2 * len(cores) + 1) // 3, 2) - 1]
        graph = coo_array((np.ones(len(core)), tuple(ends[core].T)), (len(nodes),) * 2)
        labels[core] = taken + connected_components(graph, directed=False)[1][ends[core, 0]]
        left, taken = np.setdiff1d(left, core), taken + len(nodes)
    kinds, labels = np.unique(labels, return_inverse=True)
    members = np.unique(np.repeat(labels, 2) * len(nodes) + ends.ravel()) // max(len(nodes), 1)
    scores = np.bincount(labels, strength) / np.bincount(members)
    order = np.argsort(-scores, kind="stable")
    order = order[kinds[order] > 0]
    numbers = np.zeros(len(scores), np.int32)
    numbers[order] = np.arange(1, len(order) + 1)
    return numbers[labels[pair]], scores[labels[pair]]


def _core(ends: np.ndarray, edges: np.ndarray, depth: int) -> np.ndarray:
    """Peel edges until every node that is left has at least `depth` of them."""
    while len(edges):
        kept = np.bincount(ends[edges].ravel())[ends[edges]].min(axis=1) >= depth
        if kept.all():
            break
        edges = edges[kept]
    return edges
