"""Graphs with more slots than 32 bits can count. The files are sparse, so they take no room."""

import numpy as np
import pytest

from latentspark.datasets import make_communities
from latentspark.engine.workspace import open_workspace
from latentspark.graph.adjacency import Adjacency, Lists, adjacency_of, pairs_at_larger_ends
from latentspark.graph.draws import stream_keys
from latentspark.graph.patches import Layout
from latentspark.graph.sieve import make_sieve
from latentspark.graph.walks import walks_from
from latentspark.motifs.features import pair_features
from latentspark.motifs.links import propose_links
from latentspark.motifs.model import fit_motifs
from latentspark.motifs.reconstruction import PairSums, add_tallies
from latentspark.walks.steps import biased_steps, plain_steps

GAP = 3 * 2**31 - 3
EDGES = make_communities(200) + 3
NODES = np.arange(3, 203)


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """A graph, and the same after the lists of three enormous nodes that nothing leads to."""
    small, folder = adjacency_of(*EDGES.T, 203), tmp_path_factory.mktemp("large")
    small = small._replace(sieve=make_sieve(small.indptr, small.neighbors))
    arrays = {"indptr": np.r_[np.arange(3) * (GAP // 3), small.indptr[3:] + GAP]}
    for name in ("neighbors", "arcs", "sieve"):
        own = getattr(small, name)
        arrays[name] = np.asarray(np.memmap(folder / name, own.dtype, "w+", shape=GAP + len(own)))
        arrays[name][GAP:] = own
    yield small, Adjacency(**arrays)
    for file in folder.iterdir():
        file.unlink()


def everything_of_motifs(graph):
    layout, walks = Layout(7, True), walks_from(graph, NODES, NODES, 7, 0)
    packed = layout.pack(graph, walks)
    motifs, sums = fit_motifs(layout, 3, 0, packed, "cpu"), PairSums()
    sums.add_walks(graph, walks, motifs, 1)
    by_slot = np.zeros((2 * len(EDGES), 2, 4), np.int64)
    add_tallies(by_slot, graph, graph.indptr[3], sums.take_edges())
    slots, pairs = pairs_at_larger_ends(graph, 3, 203)
    features, links = pair_features(graph, pairs, motifs, 0), propose_links(graph, NODES, 3, 128)
    return walks.nodes, packed, by_slot, slots - graph.indptr[3], features, *links


def everything_of_walks(graph):
    lists, keys = Lists(graph.indptr, graph.neighbors), stream_keys(0, NODES)
    plain = np.full((200, 9), -1, np.int32)
    plain[:, 0] = NODES
    plain_steps(lists, plain, keys, 1, 9)
    biased = plain.copy()
    biased_steps(lists, biased, keys, 0.5, 2.0, False)
    return plain, biased


@pytest.mark.parametrize("everything", [everything_of_motifs, everything_of_walks])
def test_slots_beyond_32_bits_change_nothing(twins, everything):
    for one, other in zip(*map(everything, twins), strict=True):
        assert one.any()
        assert np.array_equal(one, other)


def test_shards_join_beyond_32_bits():
    with open_workspace() as work:
        files = [work.save({"indptr": np.array([0, 5, 2**31 - 1])}) for _ in range(3)]
        assert work.map(files, ["indptr"])["indptr"][-2:].tolist() == [2**32 + 3, GAP]
