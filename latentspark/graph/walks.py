"""Random walks: plain, weighted, self-avoiding, or inside a period of time."""

from typing import NamedTuple

import numpy as np

from latentspark.graph.adjacency import Adjacency, Neighbors, degree, is_alive
from latentspark.graph.draws import below, uniform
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

    def take(self, chosen: np.ndarray | slice) -> "Walks":
        return Walks(self.nodes[chosen], self.periods[chosen])


@kernel
def uniform_starts(n_nodes: int, walkers: np.ndarray, seed: int) -> np.ndarray:
    """Draw a start node for each of the (n_walks,) walker numbers."""
    starts = np.empty(len(walkers), np.int64)
    for index in range(len(walkers)):
        starts[index] = below(n_nodes, seed, walkers[index], 0)
    return starts


def start_walks(*columns: np.ndarray, k: int) -> Walks:
    """Return walks of k places with no period, whose first nodes are given."""
    nodes = np.full((len(columns[0]), k), -1, np.int32)
    given = np.column_stack(columns)
    nodes[:, : given.shape[1]] = given
    return Walks(nodes, np.zeros((len(nodes), 2), np.int64))


@inner_kernel
def draw_slot(graph: Adjacency, node: int, seed: int, walker: int, counter: int) -> int:
    """Draw one of a node's pairs, in proportion to its weight."""
    return slot_at(graph, node, uniform(seed, walker, counter))


@inner_kernel
def slot_at(graph: Neighbors, node: int, fraction: float) -> int:
    """Return the slot that lies this far through a node's weights."""
    low, size = graph.indptr[node], degree(graph, node)
    if len(graph.cumulative) == 0:
        return low + int(fraction * size)
    target = fraction * graph.cumulative[low + size - 1]
    while size > 1:
        half = size >> 1
        low += half * (graph.cumulative[low + half - 1] <= target)
        size -= half
    return low


@kernel
def take_steps(
    graph: Adjacency,
    walks: Walks,
    walkers: np.ndarray,
    places: tuple[int, int],
    self_avoiding: bool,
    seed: int,
) -> None:
    """Fill a range of the walks' places, by steps along pairs in either direction.

    A step is drawn again, up to TRIES times, if its pair is not alive in the walk's period or if
    a self-avoiding walk has been there. `walkers` names each walk's stream of random draws.
    """
    # In lock step, so that the processor overlaps one walker's cache misses with the next one's.
    for place in range(places[0], places[1]):
        for walk in range(len(walkers)):
            here = walks.nodes[walk, place - 1]
            if here < 0 or degree(graph, here) == 0:
                continue
            for attempt in range(TRIES):
                slot = draw_slot(graph, here, seed, walkers[walk], place * TRIES + attempt)
                there = graph.neighbors[slot]
                is_fresh = True
                for earlier in range(place - 1 if self_avoiding else 0):
                    is_fresh &= walks.nodes[walk, earlier] != there
                opens, closes = walks.periods[walk, 0], walks.periods[walk, 1]
                if is_fresh and is_alive(graph, slot, opens, closes):
                    walks.nodes[walk, place] = there
                    break


def walks_from(
    graph: Adjacency, starts: np.ndarray, walkers: np.ndarray, k: int, seed: int
) -> Walks:
    """Take a plain walk of k nodes from each of (n_walks,) starts."""
    walks = start_walks(starts, k=k)
    take_steps(graph, walks, walkers, (1, k), False, seed)
    return walks


def sample_paths(
    graph: Adjacency, starts: np.ndarray, walkers: np.ndarray, k: int, window: int, seed: int
) -> Walks:
    """Grow a self-avoiding walk of up to k nodes from each of (n_walks,) starts.

    In a graph with times, the first step fixes the walk's period: `window` long, and centered on
    a random moment of that pair's lifetime.
    """
    walks = start_walks(starts, k=k)
    is_timed = len(graph.lifetimes) > 0
    if is_timed:
        _open_periods(graph, walks, walkers, window, seed)
    take_steps(graph, walks, walkers, (1 + is_timed, k), True, seed)
    return walks


@kernel
def _open_periods(
    graph: Adjacency, walks: Walks, walkers: np.ndarray, window: int, seed: int
) -> None:
    for walk, walker in enumerate(walkers):
        if degree(graph, walks.nodes[walk, 0]):
            slot = draw_slot(graph, walks.nodes[walk, 0], seed, walker, 1)
            born = graph.lifetimes[slot, 0]
            moment = born + below(graph.lifetimes[slot, 1] - born + 1, seed, walker, 2)
            walks.nodes[walk, 1] = graph.neighbors[slot]
            walks.periods[walk, 0] = moment - window // 2
            walks.periods[walk, 1] = moment + window // 2
