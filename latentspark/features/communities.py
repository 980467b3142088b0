"""Communities by the Louvain method (Blondel et al. 2008), in a hashed order that repeats."""

import numpy as np

from latentspark.features.structure import neighbor_sums
from latentspark.graph.adjacency import Lists, offsets
from latentspark.graph.draws import stream_keys
from latentspark.graph.kernels import inner_kernel, kernel

_MOST_SWEEPS = 12
_LEAST_GAIN = 1e-4  # of modularity, for another sweep to be worth it


def louvain(graph: Lists, seed: int = 0) -> np.ndarray:
    """Return each node's community in an undirected graph."""
    labels = np.arange(len(graph.indptr) - 1)
    strengths = neighbor_sums(graph, np.ones(len(labels)))
    while True:
        order = np.argsort(stream_keys(seed, np.arange(len(strengths))))
        kept, groups = np.unique(_move_nodes(graph, strengths, order), return_inverse=True)
        if len(kept) == len(groups):
            return labels
        labels, strengths = groups[labels], np.bincount(groups, strengths)
        members = Lists(offsets(np.bincount(groups)), np.argsort(groups, kind="stable"))
        graph = Lists(*_contract(graph, groups, members))


def modularity(graph: Lists, labels: np.ndarray) -> float:
    """Return the modularity of (n_nodes,) communities that are numbered from 0 or 1."""
    strengths = np.bincount(labels, neighbor_sums(graph, np.ones(len(labels))))
    total = strengths.sum()
    return float(_weight_within(graph, labels) / total - ((strengths / total) ** 2).sum())


@kernel
def _weight_within(graph: Lists, labels: np.ndarray) -> float:
    total = 0.0
    for node, label in enumerate(labels):
        for slot in range(graph.indptr[node], graph.indptr[node + 1]):
            if labels[graph.neighbors[slot]] == label:
                total += graph.weights[slot] if len(graph.weights) else 1.0
    return total


@inner_kernel
def _tally(
    graph: Lists, node: int, groups: np.ndarray, ties: np.ndarray, met: np.ndarray, count: int
) -> int:
    """Add a node's weights to `ties` by group, list the groups newly met, and count all so far."""
    for slot in range(graph.indptr[node], graph.indptr[node + 1]):
        group = groups[graph.neighbors[slot]]
        met[count] = group
        count += ties[group] == 0
        ties[group] += graph.weights[slot] if len(graph.weights) else 1.0
    return count


@kernel
def _move_nodes(graph: Lists, strengths: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Move each node to the neighboring community that gains most, until little is gained."""
    groups, volumes, total = np.arange(len(order)), strengths.copy(), strengths.sum()
    ties, met = np.zeros(len(order)), np.empty(len(order) + 1, np.int64)
    for _ in range(_MOST_SWEEPS):
        gained = 0.0
        for node in order:
            count = _tally(graph, node, groups, ties, met, 0)
            best, share = groups[node], strengths[node] / total
            volumes[best] -= strengths[node]
            staying = most = ties[best] - share * volumes[best]
            for group in met[:count]:
                gain = ties[group] - share * volumes[group]
                ties[group] = 0
                if gain > most + 1e-9 * strengths[node]:  # so that rounding breaks no tie
                    best, most = group, gain
            groups[node] = best
            volumes[best] += strengths[node]
            gained += 2 * (most - staying) / total
        if gained < _LEAST_GAIN:
            break
    return groups


@kernel
def _contract(graph: Lists, groups: np.ndarray, members: Lists) -> tuple[np.ndarray, ...]:
    """Return the lists and weights of the graph between the groups, with no loops."""
    n_groups = len(members.indptr) - 1
    indptr = np.zeros(n_groups + 1, np.int64)
    neighbors, weights = np.empty(len(graph.neighbors), np.int32), np.empty(len(graph.neighbors))
    ties, met = np.zeros(n_groups), np.empty(n_groups + 1, np.int64)
    for group in range(n_groups):
        count, slot = 0, indptr[group]
        for node in members.neighbors[members.indptr[group] : members.indptr[group + 1]]:
            count = _tally(graph, node, groups, ties, met, count)
        for other in met[:count]:
            if other != group:
                neighbors[slot], weights[slot] = other, ties[other]
                slot += 1
            ties[other] = 0
        indptr[group + 1] = slot
    return indptr, neighbors[:slot], weights[:slot]
