"""Link scores against networkx, and against edges that the job never saw."""

import networkx as nx
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from latentspark.datasets import make_communities
from latentspark.datasets.networks import make_planted_graph
from latentspark.errors import InputError
from latentspark.graph.adjacency import adjacency_of
from latentspark.links import find_links
from latentspark.links.view import View

RANDOM = np.random.default_rng(0)
EDGES = RANDOM.permutation(make_communities(400))


def links(*columns, **options):
    tables, metrics = find_links(*columns, **options)
    return tables["links"].to_pandas(), metrics


def test_heuristics_match_networkx():
    graph = nx.Graph(EDGES.tolist())
    pairs = RANDOM.permutation(list(nx.non_edges(graph)))[:300].tolist()
    for method, peer in {
        "adamic-adar": nx.adamic_adar_index,
        "resource-allocation": nx.resource_allocation_index,
        "jaccard": nx.jaccard_coefficient,
        "preferential-attachment": nx.preferential_attachment,
    }.items():
        found, _ = links(*EDGES.T, candidates=tuple(np.transpose(pairs)), method=method)
        np.testing.assert_allclose(found.score, [s for *_, s in peer(graph, pairs)], rtol=1e-5)


@pytest.mark.parametrize("directed", [False, True])
def test_an_edge_is_described_as_if_it_were_missing(directed):
    def features(edges, pair):
        counts = np.column_stack([np.bincount(end, minlength=400) for end in edges.T])
        nodes, graph = np.arange(400), adjacency_of(*edges.T, 400)
        return View(graph, counts, nodes, nodes, directed, False, rows).describe(pair).features()

    rows, edges = RANDOM.random((400, 4), np.float32) / 2, EDGES[:1200]
    for index in range(20):
        pair = edges[index : index + 1]
        without = features(np.delete(edges, index, axis=0), pair)
        np.testing.assert_allclose(features(edges, pair), without, rtol=1e-5)


def test_hidden_edges_are_recommended_and_the_reported_scores_hold():
    hidden, shown = np.split(EDGES, [400])
    found, metrics = links(*shown.T, top=10)
    offered = set(zip(found.src.astype(int), found.dst.astype(int), strict=True))
    assert (found.groupby("src").size() == 10).all()
    assert len(offered) == 10 * metrics["nodes"]
    assert not offered & {*map(tuple, shown), *map(tuple, shown[:, ::-1])}
    recall = np.mean([pair in offered for pair in map(tuple, np.r_[hidden, hidden[:, ::-1]])])
    assert recall > 0.4
    assert metrics["recall_at_10"] == pytest.approx(recall, abs=0.1)
    assert metrics["auc"] > metrics["held_out"]["common-neighbors"]["auc"] - 0.005
    again, _ = links(*shown[::-1].T, partitions=3)
    assert again.sort_values(["src", "dst"], ignore_index=True).equals(
        found.sort_values(["src", "dst"], ignore_index=True)
    )


def test_nothing_is_found_in_noise():
    _, metrics = links(*RANDOM.integers(600, size=(2, 5000)), directed=True, top=1)
    assert metrics["auc"] == pytest.approx(0.5, abs=0.05)


def test_users_are_offered_items_even_if_their_ids_are_the_same():
    users = np.arange(300).repeat(8)
    items = users % 10 + 10 * RANDOM.integers(20, size=len(users))
    found, metrics = links(users, items, bipartite=True, top=3)
    assert metrics["bipartite"]
    assert metrics["auc"] > 0.9
    assert sorted(found.src.astype(int)) == sorted([*range(300)] * 3)
    assert np.mean(found.src.astype(int) % 10 == found.dst.astype(int) % 10) > 0.98
    assert not {*zip(found.src.astype(int), found.dst.astype(int), strict=True)} & {
        *zip(users, items, strict=True)
    }


def test_a_bipartite_candidate_may_be_turned_round_but_not_lie_on_one_side():
    pairs = ["u", "y", "u", "x"], ["y", "u", "v", "y"]
    found, _ = links(list("uvv"), list("xxy"), candidates=pairs, method="preferential-attachment")
    assert found.score.tolist() == [1, 1, 0, 0]


def test_features_find_what_a_sparse_graph_cannot():
    planted = make_planted_graph(1500, 1500, shares=(0.1,) * 10, within=1)
    pairs = RANDOM.integers(750, size=(2, 1500)) + np.array([[0], [750]])
    features = range(1500), np.eye(10)[planted.classes]
    found, _ = links(planted.src, planted.dst, candidates=tuple(pairs), features=features)
    assert roc_auc_score(np.equal(*planted.classes[pairs]), found.score) > 0.98


def test_a_tiny_graph_falls_back_and_unknown_candidates_have_rows():
    found, metrics = links(["a", "b", "z"], ["b", "c", "z"], candidates=(["a", "a"], ["c", "?"]))
    assert (metrics["method"], found.score.tolist()) == ("resource-allocation", [0.5, 0])
    found, _ = links(["a", "b", "z"], ["b", "c", "z"], top=1)
    assert dict(zip(found.src, found.dst, strict=True)) == {"a": "c", "b": "z", "c": "a", "z": "a"}
    assert links(*np.triu_indices(15, 1))[0].empty
    with pytest.raises(InputError, match="not both"):
        links(["a"], ["b"], candidates=(["a"], ["b"]), top=3)


def test_a_tenth_of_the_edges_is_held_out_however_often_they_repeat(monkeypatch):
    monkeypatch.setattr("latentspark.links.pipeline.MOST_HELD", len(EDGES))
    _, metrics = links(*np.tile(EDGES, (50, 1)).T, method="common-neighbors", top=1)
    assert metrics["held_out_edges"] == pytest.approx(metrics["edges"] / 10, rel=0.25)
