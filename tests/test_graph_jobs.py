"""The five jobs on nodes, on Spark: from messy files, and each on another's tables."""

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import latentspark
from latentspark.cli import main
from latentspark.datasets.networks import make_planted_graph
from latentspark.errors import InputError
from latentspark.walks import walk_graph

PLANTED = make_planted_graph(200, 1500)
name = "<b>{:03}".format
EDGES = pd.DataFrame({"src": map(name, PLANTED.src), "dst": map(name, PLANTED.dst), "weight": 1.5})
EDGES["Type"] = np.resize(["knows", "pays", "<i>"], len(EDGES))
EDGES["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(EDGES.index % 50, "D")
ODD_ROWS = "loop,loop,1,knows,2024-01-01\nzero,007,0,pays,2024-01-01\n,half,1,,2024-01-01\n"
IDS = sorted([*map(name, range(200)), "loop", "zero", "007", "half"])


@pytest.fixture(scope="module")
def edges(spark, tmp_path_factory):
    path = tmp_path_factory.mktemp("graph") / "edges.csv"
    path.write_text(EDGES.to_csv(index=False) + ODD_ROWS)
    return path


def test_walks_on_spark_are_those_of_one_process(edges):
    out = edges.parent / "walks"
    options = ["--time=day", "--metapath=pays", "--walks=2", "--partitions=2"]
    main(["walks", str(edges), f"--out={out}", *options])
    result, rows = (
        latentspark.load(out),
        pd.read_csv(edges, parse_dates=["day"], dtype={"dst": str}),
    )
    rows = rows.assign(src=rows.src.fillna("half"), Type=rows.Type.fillna("pays"))
    columns = {"types": rows.Type, "times": rows.day}
    tables, _ = walk_graph(rows.src, rows.dst, rows.weight, **columns, metapath="pays", walks=2)
    expected = tables["walks"]["nodes"].to_pylist()
    assert [row.nodes for row in result.walks.orderBy("walk").collect()] == expected
    assert pq.read_table(out / "walks")["nodes"].to_pylist() == expected
    assert [walk[0] for walk in expected] == IDS * 2
    assert result.run["rows_dropped"].keys() == {"self-loop", "zero weight", "no node"}
    assert "<b>0" not in result.report.partition("Some walks")[2]
    with pytest.raises(InputError, match="Its types are: <i>, knows, pays"):
        latentspark.sample_walks(edges, metapath="author")


def test_embeddings_and_features_feed_a_classifier_that_can_be_saved(edges):
    folder = edges.parent
    latentspark.embed_nodes(edges, method="node2vec", dim=16, out=folder / "vectors", quiet=True)
    labels = pd.DataFrame({"id": map(name, range(200)), "label": map(name, PLANTED.classes)})
    labels.to_csv(folder / "labels.csv", index=False, header=False)
    features = f"--features={folder}/vectors/embeddings"
    main(["classify", str(edges), f"--labels={folder}/labels.csv", features, f"--out={folder}/gcn"])
    first = latentspark.load(folder / "gcn")
    assert first.metrics["test_accuracy"] > 0.9
    assert first.splits.count() == 200
    assert first.run["devices"] == ["cpu"] * 3
    assert "<b>00" not in first.report.partition("Scores by class")[2]
    vectors = latentspark.load(folder / "vectors").embeddings
    again = latentspark.classify_nodes(edges, model=folder / "gcn", features=vectors, quiet=True)
    predictions = [run.predictions.toPandas().set_index("id") for run in (first, again)]
    assert sorted(predictions[0].index) == IDS
    pd.testing.assert_frame_equal(*predictions, atol=1e-5)


def test_links_keep_the_sides_of_a_bipartite_graph_apart(spark):
    bought = pd.DataFrame({"src": [1, 1, 2, 2, 3, 3], "dst": [1, 2, 1, 2, 2, 3]})
    candidates = pd.DataFrame({"src": [1, 2], "dst": [3, 2]})
    options = {"bipartite": True, "method": "common-neighbors", "quiet": True}
    links = latentspark.predict_links(bought, candidates=candidates, **options).links
    assert links.collect() == [("1", "3", 1.0), ("2", "2", 1.0)]


def test_graphframes_agrees_with_networkx_under_adaptive_execution(spark):
    from graphframes import GraphFrame

    parts = nx.ring_of_cliques(3, 6), nx.wheel_graph(16), nx.path_graph(9), nx.empty_graph(2)
    graph = nx.disjoint_union_all(parts)
    ends = pd.DataFrame(list(graph.edges), columns=["src", "dst"])
    frame = GraphFrame(spark.range(45), spark.createDataFrame(ends))
    assert spark.conf.get("spark.sql.adaptive.enabled") == "true"
    attributes = pd.DataFrame({"id": range(45), "amount": 2.5})
    result = latentspark.node_features(frame, backend="graphframes", nodes=attributes, quiet=True)
    nodes = result.nodes.toPandas().astype({"id": int}).set_index("id").sort_index()
    assert result.metrics["backend"] == "graphframes"
    groups = {frozenset(ids) for ids in nodes.groupby("component").groups.values()}
    assert groups == set(map(frozenset, nx.connected_components(graph)))
    assert nodes.triangles.to_dict() == nx.triangles(graph)
    assert nodes.core.to_dict() == nx.core_number(graph)
    assert nodes.pagerank.to_dict() == pytest.approx(nx.pagerank(graph, weight=None), rel=0.002)
    assert nodes.community_size[:34].tolist() == [6] * 18 + [16] * 16
    assert nodes.amount_sum_1.equals(2.5 * nodes.degree)
    assert result.projection.count() == 0
