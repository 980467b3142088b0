from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare, kstest

from latentspark.graph import draws
from latentspark.graph.adjacency import INWARD, OUTWARD, Adjacency, find_slot, offsets
from latentspark.graph.kernels import kernel
from latentspark.graph.patches import Layout
from latentspark.graph.sieve import make_sieve
from latentspark.graph.walks import TRIES, sample_paths, walks_from


def random_graph(n, density, seed):
    """Return a directed matrix, each pair's one moment, and the same graph as an Adjacency."""
    random = np.random.default_rng(seed)
    matrix = (random.random((n, n)) < density) & ~np.eye(n, dtype=bool)
    times = np.triu(random.integers(100, size=(n, n)))
    times += times.T
    rows, columns = np.nonzero(matrix | matrix.T)
    graph = Adjacency(
        offsets(np.bincount(rows, minlength=n)),
        columns.astype(np.int32),
        (OUTWARD * matrix + INWARD * matrix.T)[rows, columns].astype(np.uint8),
        np.column_stack([times[rows, columns]] * 2),
    )
    return matrix, times, graph


def test_draws_are_uniform_along_every_coordinate():
    uniform = kernel(draws.uniform)
    for draw in (
        lambda i: uniform(i, 0, 0),
        lambda i: uniform(0, i, 0),
        lambda i: uniform(0, 0, i),
    ):
        assert kstest([draw(i) for i in range(4000)], "uniform").pvalue > 0.001


def test_slots_agree_with_the_matrix():
    matrix, _, graph = random_graph(30, 0.05, 0)
    found = [[find_slot(graph, a, b) >= 0 for b in range(30)] for a in range(30)]
    assert np.array_equal(found, matrix | matrix.T)


def test_paths_follow_the_enumerated_law():
    matrix, _, graph = random_graph(7, 0.5, 1)
    around = [np.flatnonzero(row) for row in matrix | matrix.T]
    law = {}
    for second in around[0]:
        fresh = [node for node in around[second] if node != 0]
        stuck = (1 / len(around[second])) ** TRIES
        law |= {(second, third): (1 - stuck) / len(fresh) / len(around[0]) for third in fresh}
    walks = sample_paths(graph, np.zeros(20_000, np.int64), np.arange(20_000), 3, 1000, 0)
    seen = Counter(map(tuple, walks.nodes[:, 1:].tolist()))
    counts, expected = np.array([(seen[path], chance) for path, chance in law.items()]).T
    assert counts.sum() > 19_990
    assert chisquare(counts, expected / expected.sum() * counts.sum()).pvalue > 0.001


def test_a_walk_depends_only_on_its_walker_and_the_seed():
    *_, graph = random_graph(40, 0.1, 2)
    walkers = np.arange(200)
    whole = sample_paths(graph, walkers % 40, walkers, 6, 50, 7).nodes
    some = walkers[::-3].copy()
    assert np.array_equal(sample_paths(graph, some % 40, some, 6, 50, 7).nodes, whole[::-3])
    assert not np.array_equal(sample_paths(graph, walkers % 40, walkers, 6, 50, 8).nodes, whole)


@pytest.mark.parametrize("k", [3, 6, 21])
def test_patches_are_the_live_edges_among_a_paths_nodes(k):
    matrix, times, graph = random_graph(60, 0.15, 3)
    walks = sample_paths(graph, np.arange(300) % 60, np.arange(300), k, 60, 0)
    layout = Layout(k, directed=True)
    patches = layout.matrices(layout.unpack(layout.pack(graph, walks)))
    for nodes, (opens, closes), patch in zip(*walks, patches, strict=True):
        path = nodes[nodes >= 0]
        live = (matrix & (opens <= times) & (times <= closes))[np.ix_(path, path)]
        assert len(set(path)) == len(path)
        assert np.diag(live | live.T, 1).all()
        assert np.array_equal(patch, np.pad(live, (0, k - len(path))))
    assert layout.chords.sum() == (k - 1) * (k - 2)


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize(("n", "density", "k"), [(12, 0.15, 9), (400, 0.3, 63)])
def test_a_walks_patch_leaves_out_the_chords_that_repeat_its_steps(directed, n, density, k):
    matrix, _, graph = random_graph(n, density, 4)
    graph, matrix = Adjacency(*graph[:3]), matrix if directed else matrix | matrix.T
    walks, layout = walks_from(graph, np.arange(100) % n, np.arange(100), k, 0), Layout(k, directed)
    packed = layout.pack(graph, walks)
    sieved = graph._replace(sieve=make_sieve(graph.indptr, graph.neighbors))
    assert np.array_equal(layout.pack(sieved, walks), packed)
    entries = layout.unpack(packed)
    is_chain = np.abs(np.subtract.outer(np.arange(k), np.arange(k))) == 1
    for nodes, patch in zip(walks.nodes, layout.matrices(entries), strict=True):
        is_step = np.zeros_like(matrix)
        is_step[nodes[1:], nodes[:-1]] = is_step[nodes[:-1], nodes[1:]] = True
        among = np.ix_(nodes, nodes)
        assert np.array_equal(patch, matrix[among] & (is_chain | ~is_step[among]))
    reversed_patches = layout.matrices(layout.reverse(entries))
    assert np.array_equal(reversed_patches, layout.matrices(entries)[:, ::-1, ::-1])
