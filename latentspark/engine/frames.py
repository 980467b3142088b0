"""PageRank, components, communities, triangles and cores through GraphFrames.

It is given the graph as it is after reading: nodes as numbers, with no loops and no repeats.
"""

from functools import partial

import numpy as np
import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from latentspark.engine.graphs import LayeredGraph
from latentspark.engine.session import graphframes_package
from latentspark.engine.spark import SparkEngine
from latentspark.errors import InputError
from latentspark.graph.adjacency import slot_owners
from latentspark.graph.layers import SKELETON, Layer, forward

_LABEL_ROUNDS = 10
_RANK_TOLERANCE = 1e-4  # of a rank whose mean is 1
# Its count of triangles joins both ends' whole lists to every edge, which hubs cannot afford.
_MOST_MEAN_LIST = 2000


def has_graphframes(spark: SparkSession) -> bool:
    node = spark.range(1)
    try:
        from graphframes import GraphFrame

        frame = GraphFrame(node, node.select(node.id.alias("src"), node.id.alias("dst")))
        return bool(frame.triplets.columns)  # over Connect, only this reaches the server
    except Exception:  # py4j and Connect each have their own ways to say that a class is missing
        return False


def require_graphframes(spark: SparkSession) -> None:
    if not has_graphframes(spark):
        raise InputError(
            "This Spark session was started without GraphFrames. Start it with latentspark."
            f"start_session(graphframes=True), give spark-submit --packages {graphframes_package()}"
            ", or give --backend arrays."
        )


def measure_with_graphframes(
    engine: SparkEngine, directed: bool, graph: LayeredGraph
) -> dict[str, str]:
    """Return each measure as the file of an (n_nodes,) array. Hubs leave out the triangles."""
    from graphframes import GraphFrame

    src, dst = sql.col("src"), sql.col("dst")
    nodes = engine.spark.range(graph.n_nodes, numPartitions=len(graph.shards))
    both_ways = _arcs(engine, graph, SKELETON)
    once = GraphFrame(nodes, both_ways.where(src < dst))
    onward = GraphFrame(nodes, _arcs(engine, graph, forward(True)) if directed else both_ways)
    # With no vote of its own, a node would swap labels with its neighbor forever.
    loops = nodes.select(nodes.id.alias("src"), nodes.id.alias("dst"))
    voting = GraphFrame(nodes, both_ways.union(loops))

    def fetch(found: DataFrame, column: str) -> np.ndarray:
        table = found.select("id", column).toArrow()
        found.unpersist()
        values = np.zeros(graph.n_nodes, float if column == "pagerank" else np.int64)
        values[table["id"].to_numpy()] = table[column].fill_null(0).to_numpy()
        return values

    ranks = fetch(onward.pageRank(tol=_RANK_TOLERANCE).vertices, "pagerank")
    # A threshold of -1 leaves skewed joins to adaptive execution, as its authors advise.
    parts = once.connectedComponents("two_phase", broadcastThreshold=-1, use_local_checkpoints=True)
    labels = voting.labelPropagation(_LABEL_ROUNDS, "graphframes", use_local_checkpoints=True)
    measures = {
        "pagerank": ranks / ranks.sum(),
        "component": fetch(parts, "component"),
        "community": fetch(labels, "label"),
        "core": fetch(once.k_core(use_local_checkpoints=True), "kcore"),
    }
    degrees = graph.degrees(SKELETON).astype(float)
    if degrees @ degrees <= _MOST_MEAN_LIST * degrees.sum():
        measures["triangles"] = fetch(once.triangleCount(StorageLevel.MEMORY_AND_DISK), "count")
    return {name: graph.work.save_array(values) for name, values in measures.items()}


def _arcs(engine: SparkEngine, graph: LayeredGraph, layer: Layer) -> DataFrame:
    return engine.read_files(engine.map(partial(_save_arcs, graph, layer), graph.shards))


def _save_arcs(graph: LayeredGraph, layer: Layer, shard: int) -> str:
    lists = graph.own_lists(layer, shard)
    src = slot_owners(lists.indptr) + graph.ranges[shard].start
    table = pa.table({"src": src, "dst": lists.neighbors.astype(np.int64)})
    return graph.work.save_table(table.to_reader())
