"""Pairs of known kinds, drawn from the graph itself, from which the edge model learns.

Nobody says what false edges look like, so several kinds are made up: pairs drawn at random, and
two kinds of block, in which nodes drawn at random are wired to each other.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np

from latentspark.graph.adjacency import Adjacency, adjacency_of, are_adjacent, slot_owners
from latentspark.motifs.sampling import sample_walks

Kind = Literal["edges", "random", "near", "webs", "cliques"]
Describe = Callable[[Adjacency, np.ndarray], np.ndarray]  # the features of some pairs in a graph
BLOCK_KINDS: tuple[Kind, ...] = ("webs", "cliques")

N_PARTS = 6  # of each kind; fixed, so that the examples do not depend on the number of tasks
N_DRAWS = 4000  # for one part
_BLOCKS = 12  # for one part
_FEWEST_NODES = 30  # a smaller graph has no room for a block


def draw_examples(
    graph: Adjacency, describe: Describe, seed: int, kind: Kind, part: int
) -> np.ndarray:
    """Return the features of one part of the pairs of a kind.

    "near" pairs are the two ends of a walk of two steps. Like "random" ones, they are not edges.
    """
    random = np.random.default_rng([seed, part, *kind.encode()])
    n_nodes = len(graph.indptr) - 1
    if kind == "edges":
        slots = random.integers(len(graph.neighbors), size=N_DRAWS)
        owners = np.searchsorted(graph.indptr, slots, side="right") - 1
        return describe(graph, np.column_stack([owners, graph.neighbors[slots]]))
    if kind == "random":
        pairs = random.integers(n_nodes, size=(N_DRAWS, 2))
    elif kind == "near":
        pairs = sample_walks(graph, range(N_DRAWS), 3, seed=int(random.integers(2**62))).nodes
        pairs = pairs[:, ::2].astype(np.int64)
    elif n_nodes >= _FEWEST_NODES:
        draw = _web if kind == "webs" else _clique
        blocks = [_missing(graph, draw(n_nodes, random)) for _ in range(_BLOCKS)]
        return _block_examples(graph, blocks, describe, random)
    else:
        pairs = np.empty((0, 2), np.int64)
    return describe(graph, _missing(graph, pairs))


def _missing(graph: Adjacency, pairs: np.ndarray) -> np.ndarray:
    return pairs[(pairs[:, 0] != pairs[:, 1]) & ~are_adjacent(graph, pairs)]


def _block_examples(
    graph: Adjacency,
    blocks: list[np.ndarray],
    describe: Describe,
    random: np.random.Generator,
) -> np.ndarray:
    """Plant blocks, on a twentieth of the nodes at a time, and describe their edges."""
    n_nodes = len(graph.indptr) - 1
    rounds = np.cumsum([len(np.unique(block)) for block in blocks]) * 20 // n_nodes
    features = []
    for number in np.unique(rounds):
        planted = [blocks[index] for index in np.flatnonzero(rounds == number)]
        some = np.concatenate([random.permutation(block)[:200] for block in planted])
        features.append(describe(_with_pairs(graph, np.vstack(planted)), some))
    return np.vstack(features)


def _web(n_nodes: int, random: np.random.Generator) -> np.ndarray:
    """Draw a ring lattice on 12 to 250 random nodes, with any share of its edges rewired."""
    size = int(min(12 * (250 / 12) ** random.random(), n_nodes / 5))
    reach = int(min(2 * 8 ** random.random(), (size - 1) / 2))
    one = np.repeat(np.arange(size), reach)
    other = (one + np.tile(np.arange(1, reach + 1), size)) % size
    is_rewired = random.random(len(one)) < random.random()
    other[is_rewired] = random.integers(size, size=is_rewired.sum())
    return random.choice(n_nodes, size, replace=False)[np.column_stack([one, other])]


def _clique(n_nodes: int, random: np.random.Generator) -> np.ndarray:
    """Draw most pairs among 6 to 40 random nodes, or now and then between two halves of them."""
    size = int(min(6 * (40 / 6) ** random.random(), n_nodes / 5))
    one, other = np.triu_indices(size, 1)
    kept = random.random(len(one)) < random.uniform(0.6, 1.4)
    if random.random() < 0.25:
        kept &= (one + other) % 2 == 1
    return random.choice(n_nodes, size, replace=False)[np.column_stack([one, other])[kept]]


def _with_pairs(graph: Adjacency, pairs: np.ndarray) -> Adjacency:
    """Return a copy of a graph with some more pairs, each with an edge one way."""
    added = adjacency_of(pairs[:, 0], pairs[:, 1], len(graph.indptr) - 1)
    ends = zip(slot_owners(added.indptr).tolist(), added.neighbors.tolist(), strict=True)
    lists, indptr = graph.neighbors, graph.indptr
    places = [indptr[u] + lists[indptr[u] : indptr[u + 1]].searchsorted(v) for u, v in ends]
    return Adjacency(
        indptr + added.indptr,
        np.insert(lists, places, added.neighbors),
        np.insert(graph.arcs, places, added.arcs),
    )
