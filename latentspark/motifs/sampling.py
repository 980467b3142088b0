"""Three laws for k-walks. A k-path is a k-walk with no repeated node, and is got by rejection.

- "uniform-start": a uniform first node, then steps in proportion to weight. It covers the graph.
- "uniform": every k-walk in proportion to the product of its weights, exactly. On a graph with
  no weights that is uniform over walks, which pile up in the densest part.
- "glauber": the same law, from Markov chains that redraw one node at a time. Such chains mix
  slowly, and never on a bipartite graph, so each starts from an exact draw.
"""

import numpy as np
from scipy.sparse import csr_array

from latentspark.graph.adjacency import Adjacency, degree, find_slot, running_sums
from latentspark.graph.draws import below, uniform
from latentspark.graph.kernels import inner_kernel, kernel
from latentspark.graph.walks import (
    Walks,
    draw_slot,
    start_walks,
    take_steps,
    uniform_starts,
    walks_from,
)

_CHAIN = 64  # samples from one Glauber chain, with a sweep of k updates before each
_PROPOSALS = 32


def sample_walks(
    graph: Adjacency, walkers: range, k: int, *, sampler: str = "uniform-start", seed: int = 0
) -> Walks:
    """Return the walks with the given numbers. Each depends on its number and the seed alone."""
    if sampler == "glauber":
        chains = range(walkers.start // _CHAIN, -(-walkers.stop // _CHAIN))
        states = sample_walks(graph, chains, k, sampler="uniform", seed=seed).nodes
        nodes = _run_chains(graph, states, chains.start, seed)
        return start_walks(nodes[walkers.start % _CHAIN :][: len(walkers)], k=k)
    numbers = np.arange(walkers.start, walkers.stop)
    if sampler == "uniform":
        return _uniform_walks(graph, numbers, k, seed)
    return walks_from(graph, uniform_starts(len(graph.indptr) - 1, numbers, seed), numbers, k, seed)


def is_path(walks: Walks) -> np.ndarray:
    """Mark the (n_walks,) walks that repeat no node."""
    return np.diff(np.sort(walks.nodes, axis=1), axis=1).min(axis=1) > 0


def _uniform_walks(graph: Adjacency, walkers: np.ndarray, k: int, seed: int) -> Walks:
    """Weigh each step by the total weight of the walks that can follow it."""
    n_nodes = len(graph.indptr) - 1
    weights = _weights(graph)
    matrix = csr_array((weights, graph.neighbors, graph.indptr), (n_nodes, n_nodes))
    onward = [np.ones(n_nodes)]  # by the number of steps still to go, up to a factor
    for _ in range(k - 1):
        total = matrix @ onward[-1]
        onward.append(total / total.max())
    shares = np.cumsum(onward.pop())
    starts = np.searchsorted(shares, _draws(walkers, seed) * shares[-1], side="right")
    walks = start_walks(starts, k=k)
    for place in range(1, k):
        cumulative = running_sums(graph.indptr, weights * onward.pop()[graph.neighbors])
        tilted = graph._replace(cumulative=cumulative)
        take_steps(tilted, walks, walkers, (place, place + 1), False, seed)
    return walks


@kernel
def _draws(walkers: np.ndarray, seed: int) -> np.ndarray:
    return np.array([uniform(seed, walker, 0) for walker in walkers])


@inner_kernel
def _weight(graph: Adjacency, node: int, slot: int) -> float:
    if len(graph.cumulative) == 0:
        return 1.0
    return graph.cumulative[slot] - (graph.cumulative[slot - 1] if slot > graph.indptr[node] else 0)


@kernel
def _weights(graph: Adjacency) -> np.ndarray:
    weights = np.empty(len(graph.neighbors))
    for node in range(len(graph.indptr) - 1):
        for slot in range(graph.indptr[node], graph.indptr[node + 1]):
            weights[slot] = _weight(graph, node, slot)
    return weights


@kernel
def _run_chains(graph: Adjacency, states: np.ndarray, first_chain: int, seed: int) -> np.ndarray:
    """Run a chain from each of (n_chains, k) walks, and return _CHAIN samples of each."""
    n_chains, k = states.shape
    samples = np.empty((n_chains * _CHAIN, k), np.int32)
    for chain, walk in enumerate(states):
        counter = 1 << 20  # past the draws that made the first state
        for sweep in range(_CHAIN):
            for _ in range(k):
                _redraw(graph, walk, seed, first_chain + chain, counter)
                counter += _PROPOSALS + 2
            for place in range(k):
                samples[chain * _CHAIN + sweep, place] = walk[place]
    return samples


@inner_kernel
def _redraw(graph: Adjacency, walk: np.ndarray, seed: int, chain: int, counter: int) -> None:
    """Redraw one node, in proportion to the weights of its pairs with the nodes beside it.

    A common neighbor is found by rejection, so that two hubs cost no more than any other pair.
    The second weight enters by a Metropolis test, which always passes if there are no weights.
    """
    k = len(walk)
    place = below(k, seed, chain, counter)
    if place == 0 or place == k - 1:
        beside = walk[1 if place == 0 else k - 2]
        walk[place] = graph.neighbors[draw_slot(graph, beside, seed, chain, counter + 1)]
        return
    near, far = walk[place - 1], walk[place + 1]
    if degree(graph, near) > degree(graph, far):
        near, far = far, near
    for attempt in range(_PROPOSALS):
        node = graph.neighbors[draw_slot(graph, near, seed, chain, counter + 2 + attempt)]
        slot = find_slot(graph, far, node)
        if slot >= 0:
            held = _weight(graph, far, find_slot(graph, far, walk[place]))
            if uniform(seed, chain, counter + 1) * held <= _weight(graph, far, slot):
                walk[place] = node
            return
