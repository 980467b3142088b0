"""A vector for each node, by FastRP (Chen et al. 2019), DeepWalk or node2vec.

`latentspark.embed_nodes` runs on Spark, and `embed_graph` on columns in memory.
"""

from latentspark.lazy import exports

__all__, __getattr__ = exports(__name__, {"embed_graph": "memory"})
