"""The samplers, against every walk of a small graph."""

from collections import Counter
from itertools import pairwise, product

import numpy as np
import pytest
from scipy.stats import chisquare

from latentspark.graph.adjacency import adjacency_of, running_sums, slot_owners
from latentspark.motifs.options import SAMPLERS
from latentspark.motifs.sampling import is_path, sample_walks

# A triangle and a square that share an edge, with a tail.
EDGES = np.array([(0, 1), (1, 2), (2, 0), (2, 3), (3, 4), (4, 1), (4, 5)])
K = 4


def small_graph(weighted):
    matrix = np.zeros((6, 6))
    matrix[tuple(EDGES.T)] = [1, 2, 3, 1, 2, 0.5, 4] if weighted else 1
    matrix += matrix.T
    graph = adjacency_of(*EDGES.T, 6)
    if weighted:
        weights = matrix[slot_owners(graph.indptr), graph.neighbors]
        graph = graph._replace(cumulative=running_sums(graph.indptr, weights))
    return matrix, graph


@pytest.mark.parametrize("paths_only", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_walks_follow_their_law(sampler, weighted, paths_only):
    matrix, graph = small_graph(weighted)
    if sampler == "uniform-start":
        matrix = matrix / matrix.sum(axis=1, keepdims=True)
    law = {
        walk: weight
        for walk in product(range(6), repeat=K)
        if (weight := np.prod([matrix[step] for step in pairwise(walk)]))
        and (len(set(walk)) == K or not paths_only)
    }
    thinning = 64 if sampler == "glauber" else 1  # one sample a chain, so that they are independent
    walks = sample_walks(graph, range(20_000 * thinning), K, sampler=sampler, seed=3)
    walks = walks.take(slice(thinning - 1, None, thinning))
    seen = Counter(map(tuple, walks.nodes[is_path(walks) | (not paths_only)].tolist()))
    assert seen.keys() <= law.keys()
    counts, weights = np.array([(seen[walk], weight) for walk, weight in law.items()]).T
    assert chisquare(counts, weights / weights.sum() * counts.sum()).pvalue > 0.001


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_walks_do_not_depend_on_how_they_are_split(sampler):
    _, graph = small_graph(True)
    parts = [range(100), range(100, 101), range(101, 300)]
    apart = [sample_walks(graph, part, 7, sampler=sampler).nodes for part in parts]
    assert np.array_equal(
        np.vstack(apart), sample_walks(graph, range(300), 7, sampler=sampler).nodes
    )
