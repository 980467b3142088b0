"""Cell trajectories by reversed graph embedding: a tree through the cells, and time along it.

`latentspark.learn_trajectory` runs it on Spark, and `find_trajectory` on a matrix in memory.
"""

from latentspark.lazy import exports

__all__, __getattr__ = exports(
    __name__,
    {
        "Ordering": "ordering",
        "Tree": "tree",
        "annotate": "annotation",
        "find_trajectory": "memory",
        "fit_ddrtree": "ddrtree",
        "fit_simpleppt": "simpleppt",
        "k_means": "assignment",
    },
)
