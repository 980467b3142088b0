"""Reconstruction, features, the edge model and subgraphs, against slow and obvious versions."""

from collections import defaultdict
from itertools import combinations, permutations

import numpy as np
import pytest

from latentspark.datasets import make_communities
from latentspark.graph.adjacency import adjacency_of, find_slot, is_larger
from latentspark.graph.patches import Layout
from latentspark.motifs import code_patches, reconstruction, sample_walks
from latentspark.motifs.anomaly import fit_ratio
from latentspark.motifs.features import HEURISTICS, pair_features
from latentspark.motifs.links import propose_links
from latentspark.motifs.model import Motifs, fit_motifs
from latentspark.motifs.subgraphs import assemble

EDGES = make_communities(80, seed=2)[::3]
GRAPH = adjacency_of(*EDGES.T, 80)


def learned(directed, k=6):
    layout = Layout(k, directed)
    return fit_motifs(layout, 5, 0, layout.pack(GRAPH, sample_walks(GRAPH, range(2000), k)), "cpu")


@pytest.mark.parametrize("directed", [False, True])
def test_reconstruction_is_the_mean_of_the_rebuilt_entries(directed):
    motifs, walks = learned(directed), sample_walks(GRAPH, range(700), 6, seed=1)
    layout, edges = motifs.layout, set(map(tuple, EDGES.tolist()))
    patches = layout.unpack(layout.pack(GRAPH, walks))
    whole, masked = (
        code_patches(patches, d).rebuilt for d in (motifs.both_ways, motifs.chords_only)
    )
    values, as_chord = defaultdict(list), defaultdict(list)
    for walk, nodes in enumerate(walks.nodes.tolist()):
        for entry, (a, b) in enumerate(zip(*layout.entries, strict=True)):
            pair = (nodes[a], nodes[b]) if directed else tuple(sorted((nodes[a], nodes[b])))
            if pair[0] != pair[1] and (patches[walk, entry] or pair not in edges):
                values[pair].append(whole[walk, entry])
                if abs(a - b) > 1:
                    as_chord[pair].append(masked[walk, entry])

    sums = reconstruction.PairSums()
    sums._cache = sums._cache[:64]  # so that most tallies pass through the log
    sums.add_walks(GRAPH, walks, motifs, stride=1)
    by_slot = np.zeros((len(GRAPH.neighbors), 2, 4), np.int64)
    reconstruction.add_tallies(by_slot, GRAPH, 0, sums.take_edges())
    for pair in edges:
        expected = [len(values[pair]), sum(values[pair]), len(as_chord[pair]), sum(as_chord[pair])]
        turned = is_larger(GRAPH, pair[1], pair[0])
        slot = find_slot(GRAPH, *(pair[::-1] if turned else pair))
        found = by_slot[slot, int(turned and directed)] / [
            1,
            reconstruction.ONE,
            1,
            reconstruction.ONE,
        ]
        assert found == pytest.approx(expected, abs=1e-3)
    others = np.array([np.mean(seen) for pair, seen in values.items() if pair not in edges])
    exact = reconstruction.count_others([sums.others[sums.others[:, 0] > 0]])
    assert exact == pytest.approx(reconstruction.count_above(others), abs=2)

    sampled = reconstruction.PairSums()
    sampled.add_walks(GRAPH, walks, motifs, stride=3)
    estimate = 3 * reconstruction.count_others([sampled.others[sampled.others[:, 0] > 0]])
    assert estimate[1] == pytest.approx(exact[1], rel=0.15)


@pytest.mark.parametrize("directed", [False, True])
def test_motifs_come_back_from_their_table(directed):
    motifs = learned(directed)
    assert np.linalg.norm(motifs.to_table()["pattern"].to_pylist(), axis=1) == pytest.approx(
        1, abs=0.01
    )
    again = Motifs.from_table(motifs.to_table(), directed)
    assert again.layout == motifs.layout
    np.testing.assert_allclose(again.dictionary.motifs, motifs.dictionary.motifs, atol=1e-6)


def test_heuristics_leave_the_pairs_own_edge_out():
    around = defaultdict(set)
    for a, b in EDGES.tolist():
        around[a].add(b)
        around[b].add(a)
    pairs = np.array(list(combinations(range(40), 2)))
    features = pair_features(GRAPH, pairs, None, 0)
    for (a, b), row in zip(pairs.tolist(), features, strict=True):
        found, one, other = (
            dict(zip(HEURISTICS, row, strict=True)),
            around[a] - {b},
            around[b] - {a},
        )
        common = one & other
        expected = {
            "larger_degree": max(len(one), len(other)),
            "smaller_degree": min(len(one), len(other)),
            "common_neighbors": len(common),
            "adamic_adar": sum(1 / np.log(len(around[node])) for node in common),
            "resource_allocation": sum(1 / len(around[node]) for node in common),
            "bridges": sum(len(around[node] & (other - common)) for node in one - common),
        }
        assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-5)


def test_features_depend_on_the_pair_alone():
    motifs, pairs = learned(False, k=21), np.random.default_rng(0).permutation(EDGES)
    whole = pair_features(GRAPH, pairs, motifs, 0)
    assert np.array_equal(pair_features(GRAPH, pairs[::-7, ::-1], motifs, 0), whole[::-7])


def test_the_classifier_learns_a_known_density_ratio(device):
    random = np.random.default_rng(0)
    above, below = np.ones((2, 20_000, len(HEURISTICS)), np.float32)
    shifts = random.normal([[1], [0]], size=(2, 20_000))
    above[:, -1], below[:, -1] = np.exp(shifts + 3)
    error = fit_ratio(above, below, 0, device)(below) - (shifts[1] - 0.5)
    assert np.abs(error).mean() < 0.1


def test_links_are_proposed_in_a_bipartite_graph_too():
    edges = np.array([(left, 5 + right) for left in range(5) for right in range(5)][1:])
    proposed = propose_links(adjacency_of(*edges.T, 10), np.arange(10), 5, 128)[0].tolist()
    assert [0, 5] in proposed
    assert not [pair for pair in proposed if pair in edges.tolist()]


def test_a_dense_subgraph_is_taken_out_of_the_sparse_suspects_around_it():
    clique = [pair for pair in permutations(range(8), 2) if pair[0] < pair[1]]
    loop, lone = [(7, 8), (8, 9), (9, 10), (10, 11), (11, 7)], [(50, 51), (51, 50)]
    numbers, scores = assemble(np.array(clique + loop + lone), np.full(35, 0.5))
    assert numbers.tolist() == [1] * 28 + [2] * 5 + [0, 0]
    assert scores[0] == pytest.approx(28 * 0.5 / 8)
