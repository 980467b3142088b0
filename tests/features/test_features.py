"""Features against networkx and naive versions."""

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import adjusted_rand_score

from latentspark.datasets.networks import make_planted_graph
from latentspark.errors import InputError
from latentspark.features import describe_nodes, projection, tasks
from latentspark.features.attributes import NodeTable

RANDOM = np.random.default_rng(0)
SRC, DST = (120 * RANDOM.random((2, 260)) ** 2).astype(int).astype(str).tolist()
SRC, DST = [*SRC, "loop", "x"], [*DST, "loop", "y"]
WEIGHT = RANDOM.choice([0, 1, 2.5], 262, p=[0.1, 0.5, 0.4])


def describe(*columns, **options):
    tables, metrics = describe_nodes(*columns, **options)
    return tables["nodes"].to_pandas().set_index("id"), tables["projection"].to_pandas(), metrics


def peer_graph(kind):
    graph = kind()
    graph.add_nodes_from(SRC + DST)
    for src, dst, weight in zip(SRC, DST, WEIGHT, strict=True):
        if src != dst and weight:
            graph.add_edge(
                src, dst, weight=weight + graph.get_edge_data(src, dst, {}).get("weight", 0)
            )
    return graph


@pytest.mark.parametrize(("directed", "partitions"), [(False, 1), (True, 4)])
def test_structural_features_match_networkx(directed, partitions):
    nodes, _, metrics = describe(SRC, DST, WEIGHT, directed=directed, hops=3, partitions=partitions)
    graph, skeleton = peer_graph(nx.DiGraph if directed else nx.Graph), peer_graph(nx.Graph)
    matrix = nx.to_numpy_array(graph, weight=None)
    similarity = {
        node: np.mean([j for *_, j in nx.jaccard_coefficient(skeleton, skeleton.edges(node))] or 0)
        for node in skeleton
    }
    expected = {
        "degree": graph.degree,
        "weighted_degree": graph.degree(weight="weight"),
        "in_degree": graph.in_degree if directed else graph.degree,
        "weighted_out_degree": (graph.out_degree if directed else graph.degree)(weight="weight"),
        "pagerank": nx.pagerank(graph, weight=None, tol=1e-12, max_iter=500),
        "weighted_pagerank": nx.pagerank(graph, tol=1e-12, max_iter=500),
        "component_size": {
            n: len(part) for part in nx.connected_components(skeleton) for n in part
        },
        "triangles": nx.triangles(skeleton),
        "clustering": nx.clustering(skeleton),
        "neighbor_similarity": similarity,
        "core": nx.core_number(skeleton),
        "betweenness": nx.betweenness_centrality(graph),
        "walks_3": zip(graph, np.linalg.matrix_power(matrix, 3).sum(axis=1), strict=True),
    }
    assert sorted(nodes.index) == sorted(graph)
    for name, values in expected.items():
        assert nodes[name].to_dict() == pytest.approx(dict(values), abs=1e-8), name
    communities = nodes.groupby("community").groups.values()
    assert metrics["modularity"] == pytest.approx(nx.community.modularity(skeleton, communities))
    peer = nx.community.modularity(skeleton, nx.community.louvain_communities(skeleton, seed=0))
    assert metrics["modularity"] > peer - 0.02


def test_planted_communities_are_found_and_sampled_betweenness_is_close():
    planted = make_planted_graph(1000, 10_000, exponent=3)
    exact, _, _ = describe(planted.src, planted.dst)
    sampled, _, metrics = describe(planted.src, planted.dst, pivots=200, partitions=3)
    assert adjusted_rand_score(planted.classes[exact.index.astype(int)], exact.community) > 0.95
    assert exact.community.equals(sampled.community)
    assert not metrics["betweenness_is_exact"]
    assert exact.betweenness.corr(sampled.betweenness) > 0.98
    assert sampled.betweenness.sum() == pytest.approx(exact.betweenness.sum(), rel=0.05)


def test_attributes_are_those_of_the_other_nodes_within_reach():
    graph = peer_graph(nx.Graph)
    table = pd.DataFrame({"id": [*sorted(graph)[5:], "no edges"]})
    table["Risk score"] = np.where(RANDOM.random(len(table)) < 0.2, np.nan, np.arange(len(table)))
    table["kind"] = RANDOM.choice(["shop", "person"], len(table))
    table["name"] = "name " + table.id
    nodes, _, _ = describe(SRC, DST, WEIGHT, nodes=table, partitions=2)
    graph.add_node("no edges")
    for node in graph:
        for hop in (1, 2):
            near = table[table.id.isin(set(nx.ego_graph(graph, node, hop, center=False)))]
            expected = (
                near["Risk score"].mean(),
                near["Risk score"].max(),
                (near.kind == "shop").mean(),
            )
            names = [
                f"{name}_{hop}" for name in ("risk_score_mean", "risk_score_max", "kind_shop_mean")
            ]
            assert nodes.loc[node, names].tolist() == pytest.approx(expected, nan_ok=True)
    assert not any(name.startswith("name") for name in nodes)


def test_many_attributes_are_gathered_in_parts_to_the_same_result(monkeypatch):
    ids = sorted({*SRC, *DST})
    table = {"id": ids, "x": np.arange(len(ids)), "y": np.arange(len(ids)) % 3}
    whole, _, _ = describe(SRC, DST, nodes=table, partitions=2)
    monkeypatch.setattr(tasks, "_MOST_GATHERED", 20)
    pd.testing.assert_frame_equal(describe(SRC, DST, nodes=table, partitions=2)[0], whole)


def test_attributes_behind_a_hub_are_sampled(monkeypatch):
    monkeypatch.setattr(tasks, "_MOST_READS", 0)
    leaves = np.arange(1, 5000)
    table = {"id": leaves, "x": RANDOM.random(len(leaves))}
    nodes, _, _ = describe(0 * leaves, leaves, nodes=table, pivots=0)
    assert nodes.x_sum_1["0"] == pytest.approx(table["x"].sum())
    assert nodes.x_mean_2.to_numpy() == pytest.approx(0.5, abs=0.05)


PAPERS = pd.DataFrame(
    [(f"p{p}", f"a{a}", "author") for p, a in RANDOM.integers(25, size=(60, 2))]
    + [(f"p{p}", f"s{p % 3}", "subject") for p in range(25)],
    columns=["src", "dst", "type"],
).assign(weight=lambda edges: RANDOM.integers(1, 4, len(edges)))


def pairs_of(half):
    product = (half @ half.T).stack()
    return {pair: weight for pair, weight in product.items() if pair[0] < pair[1] and weight}


@pytest.mark.parametrize("directed", [False, True])
def test_projections_are_products_of_incidence_matrices(directed):
    author, subject = (
        edges.pivot_table("weight", "src", "dst", "sum", 0) for _, edges in PAPERS.groupby("type")
    )
    halves = {"author": author, "~author": author.T}
    halves["~author,subject"] = author.T @ subject.loc[author.index]
    options = {"types": PAPERS.type, "metapath": list(halves), "directed": directed}
    _, pairs, _ = describe(PAPERS.src, PAPERS.dst, PAPERS.weight, partitions=3, **options)
    for metapath, half in halves.items():
        found = pairs[pairs.type == metapath].set_index(["src", "dst"]).weight
        assert found.index.is_unique
        assert found.to_dict() == pairs_of(half)


def test_a_projection_avoids_only_the_hubs_that_do_not_fit(monkeypatch):
    monkeypatch.setattr(projection, "FEWEST_PATHS", 0)
    users = np.arange(3000)
    items = ["hub"] * 3000 + [f"item {user // 3}" for user in users]
    _, pairs, _ = describe(np.r_[users, users], items, metapath="edge", pivots=0)
    assert len(pairs) == 3000
    assert (pairs.src.astype(int) // 3 == pairs.dst.astype(int) // 3).all()


def test_side_tables_with_other_ids_are_refused():
    with pytest.raises(InputError, match="No id in nodes"):
        describe(SRC, DST, nodes={"id": ["007"], "x": [1]})


def test_a_ratings_column_is_named_alike_whichever_others_there_are():
    def names(*ratings):
        column = pa.array(ratings)
        return NodeTable("nodes", column, {"rating": column}).as_numbers([])[0]

    assert names("AA", "AA+", "AA-") == ["rating_aa", "rating_aa_plus", "rating_aa_minus"]
    assert names("AA-") == ["rating_aa_minus"]
