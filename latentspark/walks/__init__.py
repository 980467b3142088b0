"""Random walks that repeat exactly: weighted, biased, in time order or along a meta-path.

`latentspark.sample_walks` takes them on Spark, and `walk_graph` on columns in memory.
"""

from latentspark.lazy import exports

__all__, __getattr__ = exports(__name__, {"walk_graph": "memory"})
