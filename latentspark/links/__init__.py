"""Links that a graph lacks: scores for given pairs, or the likeliest few for each node.

`latentspark.predict_links` runs on Spark, and `find_links` on columns in memory.
"""

from latentspark.lazy import exports

__all__, __getattr__ = exports(__name__, {"find_links": "memory"})
