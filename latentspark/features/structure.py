"""Measures of the whole graph. Each streams the lists, and holds a few numbers a node."""

import numpy as np

from latentspark.graph.adjacency import Lists
from latentspark.graph.kernels import kernel

DAMPING = 0.85
_TOLERANCE = 1e-9


def pagerank(graph: Lists) -> np.ndarray:
    """Return the (n_nodes,) ranks, which add up to 1. A dead end's is spread over all nodes."""
    n_nodes = len(graph.indptr) - 1
    strengths = neighbor_sums(graph, np.ones(n_nodes))
    shares = DAMPING / np.where(strengths > 0, strengths, np.inf)
    ranks, change = np.full(n_nodes, 1 / n_nodes), 1.0
    while change > _TOLERANCE:
        passed = _pass_on(graph, ranks * shares)
        passed += (1 - passed.sum()) / n_nodes
        ranks, change = passed, np.abs(passed - ranks).sum()
    return ranks


@kernel
def _pass_on(graph: Lists, amounts: np.ndarray) -> np.ndarray:
    received = np.zeros(len(amounts))
    for node, amount in enumerate(amounts):
        for slot in range(graph.indptr[node], graph.indptr[node + 1]):
            weight = graph.weights[slot] if len(graph.weights) else 1.0
            received[graph.neighbors[slot]] += weight * amount
    return received


@kernel
def neighbor_sums(graph: Lists, values: np.ndarray) -> np.ndarray:
    """Return the adjacency matrix times (n_nodes,) values."""
    sums = np.zeros(len(values))
    for node in range(len(values)):
        for slot in range(graph.indptr[node], graph.indptr[node + 1]):
            weight = graph.weights[slot] if len(graph.weights) else 1.0
            sums[node] += weight * values[graph.neighbors[slot]]
    return sums


@kernel
def components(graph: Lists) -> np.ndarray:
    """Return, for each node of an undirected graph, the first node of its component."""
    n_nodes = len(graph.indptr) - 1
    labels, waiting = np.full(n_nodes, -1), np.empty(n_nodes, np.int32)
    for first in range(n_nodes):
        if labels[first] >= 0:
            continue
        labels[first], waiting[0], count = first, first, 1
        while count:
            count -= 1
            node = waiting[count]
            for other in graph.neighbors[graph.indptr[node] : graph.indptr[node + 1]]:
                if labels[other] < 0:
                    labels[other], waiting[count] = first, other
                    count += 1
    return labels


def core_numbers(graph: Lists) -> np.ndarray:
    """Return each node's core number in an undirected graph, by peeling it."""
    degrees = np.diff(graph.indptr)
    order = np.argsort(degrees, kind="stable")
    firsts = np.searchsorted(degrees[order], np.arange(degrees.max() + 1))
    _peel(graph, degrees, order, np.argsort(order), firsts)
    return degrees


@kernel
def _peel(
    graph: Lists, left: np.ndarray, order: np.ndarray, places: np.ndarray, firsts: np.ndarray
) -> None:
    """Remove nodes in `order`, which is kept sorted by the degree that each has `left`."""
    for index in range(len(order)):
        node = order[index]
        for slot in range(graph.indptr[node], graph.indptr[node + 1]):
            other = graph.neighbors[slot]
            if left[other] > left[node]:
                front = firsts[left[other]]
                ahead = order[front]
                order[front], order[places[other]] = other, ahead
                places[ahead], places[other] = places[other], front
                firsts[left[other]] += 1
                left[other] -= 1


def by_size(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number groups from 1 for the largest; return each node's group and that group's size."""
    _, first, group, sizes = np.unique(labels, True, True, True)
    return np.argsort(np.lexsort((first, -sizes)))[group] + 1, sizes[group]


@kernel
def dependencies(graph: Lists, sources: np.ndarray) -> np.ndarray:
    """Add up each node's share of the shortest paths from some sources (Brandes 2001)."""
    n_nodes = len(graph.indptr) - 1
    totals, paths, onward = np.zeros(n_nodes), np.zeros(n_nodes), np.zeros(n_nodes)
    distances, reached = np.full(n_nodes, -1, np.int32), np.empty(n_nodes, np.int32)
    for source in sources:
        # Only the ratios of the counts matter, and on a grid they need all of a float's range.
        reached[0], distances[source], paths[source] = source, 0, 1e-290
        n_done, count = 0, 1
        while n_done < count:
            node = reached[n_done]
            n_done += 1
            for other in graph.neighbors[graph.indptr[node] : graph.indptr[node + 1]]:
                if distances[other] < 0:
                    reached[count], distances[other], paths[other] = other, distances[node] + 1, 0
                    count += 1
                if distances[other] > distances[node]:
                    paths[other] += paths[node]
        for node in reached[count - 1 : 0 : -1]:
            share = 0.0
            for other in graph.neighbors[graph.indptr[node] : graph.indptr[node + 1]]:
                if distances[other] > distances[node]:
                    share += float(onward[other])
            totals[node] += paths[node] * share
            onward[node] = 1 / paths[node] + share
        for node in reached[:count]:
            distances[node] = -1
    return totals
