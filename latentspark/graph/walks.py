"""Self-avoiding random walks that stay inside a period of time."""

from typing import NamedTuple

import numpy as np

from latentspark.graph.adjacency import Adjacency, degree, is_alive
from latentspark.graph.draws import below
from latentspark.graph.kernels import inner_kernel, kernel

TRIES = 8  # draws for one step, before the walk is taken to be stuck


class Walks(NamedTuple):
    """Walks on a graph.

    Attributes
    ----------
    nodes : (n_walks, k) int32
        The nodes in order. A walk that got stuck ends in -1s.
    periods : (n_walks, 2) int64
        The period in which each walk's pairs are alive.
    """

    nodes: np.ndarray
    periods: np.ndarray


@kernel
def uniform_starts(n_nodes: int, walkers: np.ndarray, seed: int) -> np.ndarray:
    """Draw a start node for each of the (n_walks,) walker numbers."""
    starts = np.empty(len(walkers), np.int64)
    for index in range(len(walkers)):
        starts[index] = below(n_nodes, seed, walkers[index], 0)
    return starts


@inner_kernel
def _step(graph: Adjacency, walks: Walks, walk: int, place: int, seed: int, walker: int) -> int:
    """Draw the node for one place of a walk by rejection, or return -1."""
    here = walks.nodes[walk, place - 1]
    for attempt in range(TRIES):
        slot = graph.indptr[here] + below(
            degree(graph, here), seed, walker, place * TRIES + attempt
        )
        there = graph.neighbors[slot]
        is_fresh = True
        for earlier in range(place - 1):
            is_fresh &= walks.nodes[walk, earlier] != there
        if is_fresh and is_alive(graph, slot, walks.periods[walk, 0], walks.periods[walk, 1]):
            return there
    return -1


@kernel
def sample_paths(
    graph: Adjacency, starts: np.ndarray, walkers: np.ndarray, k: int, window: int, seed: int
) -> Walks:
    """Grow a path of up to k nodes from each start, along pairs in either direction.

    The first step is uniform over the start's pairs. It fixes the walk's period, `window` long
    and centered on a random moment of that pair's lifetime. Each later step is uniform over the
    pairs alive in the period that lead to a node not yet visited.

    Parameters
    ----------
    starts, walkers : (n_walks,) int64
        Each walk's first node, and the number that names its stream of random draws.
    """
    walks = Walks(np.full((len(starts), k), -1, np.int32), np.zeros((len(starts), 2), np.int64))
    for walk in range(len(starts)):
        start = starts[walk]
        walks.nodes[walk, 0] = start
        if degree(graph, start) == 0:
            continue
        slot = graph.indptr[start] + below(degree(graph, start), seed, walkers[walk], 1)
        born = graph.lifetimes[slot, 0]
        moment = born + below(graph.lifetimes[slot, 1] - born + 1, seed, walkers[walk], 2)
        walks.nodes[walk, 1] = graph.neighbors[slot]
        walks.periods[walk, 0] = moment - window // 2
        walks.periods[walk, 1] = moment + window // 2
    # In lock step, so that the processor overlaps one walker's cache misses with the next one's.
    for place in range(2, k):
        for walk in range(len(starts)):
            if walks.nodes[walk, place - 1] >= 0:
                walks.nodes[walk, place] = _step(graph, walks, walk, place, seed, walkers[walk])
    return walks
