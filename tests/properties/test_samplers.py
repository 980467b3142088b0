"""On random graphs, walks and patches hold only real edges, however the rows are cut or ordered."""

from itertools import pairwise

import numpy as np
import pytest

from latentspark.graph.adjacency import adjacency_of
from latentspark.graph.patches import Layout
from latentspark.motifs.options import SAMPLERS
from latentspark.motifs.sampling import is_path, sample_walks
from latentspark.walks import walk_graph


def random_rows(random):
    """Rows with hubs, repeats, loops and weights of 0. Sums of these weights are exact."""
    n_nodes, n_rows = random.integers(3, 40), random.integers(8, 200)
    src, dst = (n_nodes * random.random((2, n_rows)) ** 2).astype(int)
    return src, dst, random.integers(0, 8, n_rows) / 4, random.integers(20, size=n_rows)


@pytest.mark.parametrize("seed", range(18))
def test_walks_follow_real_edges_to_the_end(seed):
    random = np.random.default_rng(seed)
    rows = random_rows(random)
    directed, is_timed = bool(seed % 2), seed % 3 == 0
    bias = {"p": 0.25, "q": 3} if seed % 3 == 1 else {}

    def walks(order, partitions):
        src, dst, weight, times = (column[order] for column in rows)
        options = {"directed": directed, "walks": 3, "length": 7, "partitions": partitions, **bias}
        tables, _ = walk_graph(src, dst, weight, times=times if is_timed else None, **options)
        return [
            list(map(int, walk)) for walk in tables["walks"].sort_by("walk")["nodes"].to_pylist()
        ]

    found = walks(slice(None), 1)
    assert walks(random.permutation(len(rows[0])), int(random.integers(2, 9))) == found
    assert sorted(walk[0] for walk in found) == sorted(3 * [*{*rows[0], *rows[1]}])
    arcs = {(a, b, time) for a, b, weight, time in zip(*rows, strict=True) if weight and a != b}
    arcs |= set() if directed else {(b, a, time) for a, b, time in arcs}
    for walk in found:
        now = -1
        for step in pairwise(walk):
            times = [time for *arc, time in arcs if tuple(arc) == step and time > now]
            assert times, walk
            now = min(times) if is_timed else now
        assert is_timed or len(walk) == 7 or all(arc[0] != walk[-1] for arc in arcs)


@pytest.mark.parametrize("seed", range(12))
def test_a_patch_is_the_subgraph_on_its_path(seed):
    random = np.random.default_rng(seed)
    n_nodes, k = int(random.integers(30, 80)), int(random.integers(3, 9))
    upper = np.triu(random.random((n_nodes, n_nodes)) < random.uniform(0.1, 0.5), 1)
    edges, layout = np.argwhere(upper), Layout(k, directed=False)
    first, second = (
        sample_walks(graph, range(200), k, sampler=SAMPLERS[seed % 3], seed=seed)
        for graph in (adjacency_of(*random.permutation(edges).T, n_nodes) for _ in range(2))
    )
    assert np.array_equal(first.nodes, second.nodes)
    patches = layout.matrices(layout.unpack(layout.pack(adjacency_of(*edges.T, n_nodes), first)))
    paths = is_path(first)
    assert paths.any()
    for nodes, patch in zip(first.nodes[paths], patches[paths], strict=True):
        assert np.diag(patch, 1).all()
        assert np.array_equal(patch, (upper | upper.T)[np.ix_(nodes, nodes)])
