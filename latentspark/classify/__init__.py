"""Graph neural networks that predict the labels of nodes.

GCN is that of Kipf and Welling (2017), SIGN that of Frasca et al. (2020), and HAN that of Wang et
al. (2019). `latentspark.classify_nodes` runs on Spark, and `classify_graph` on arrays in memory.
"""

from latentspark.lazy import exports

__all__, __getattr__ = exports(__name__, {"classify_graph": "memory"})
