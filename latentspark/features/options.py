"""The options of the features job."""

from dataclasses import dataclass
from typing import Any

from latentspark.graph.options import TypedEdgeOptions
from latentspark.options import RunOptions, one_of, option, table, whole

BACKENDS = ("auto", "graphframes", "arrays")


@dataclass(frozen=True, kw_only=True)
class FeatureOptions(TypedEdgeOptions, RunOptions):
    """The features"""

    nodes: Any = option(None, table, "FILE", "Attributes to aggregate over each node's neighbors.")
    hops: int = option(2, whole(1, 8), "N", "How far walks are counted and attributes gathered.")
    pivots: int | None = option(
        None,
        whole(0, 2**31 - 1),
        "N",
        "Sources sampled for betweenness; 0 leaves it out. By default, from the graph's size.",
    )
    max_degree: int | None = option(
        None,
        whole(2, 2**31 - 1),
        "N",
        "A projection does not pass through a node with more edges. By default, as many as fit.",
    )
    backend: str = option(
        "auto",
        one_of(*BACKENDS),
        "|".join(BACKENDS),
        "What finds PageRank, components, communities, triangles and cores. auto takes "
        "GraphFrames once the graph is too large for one task.",
    )
