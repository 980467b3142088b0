"""What a graph says about each node, and the projections of bipartite and typed graphs.

`latentspark.node_features` runs on Spark, and `describe_nodes` on columns in memory. The other
functions take `graph.adjacency.Lists`.
"""

from latentspark.lazy import exports

__all__, __getattr__ = exports(
    __name__,
    {
        "core_numbers": "structure",
        "describe_nodes": "memory",
        "louvain": "communities",
        "pagerank": "structure",
    },
)
