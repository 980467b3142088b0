"""Hidden factors that all groups share, and each group's sparse dependencies among them.

The model is Maruhashi, Kashima, Miyano and Park's "Meta graphical lasso" (Scientific Reports,
2024). `latentspark.learn_factors` runs it on Spark, `find_factors` on an array in memory, and
`meta_graphical_lasso` fits the model alone.
"""

from latentspark.lazy import exports

__all__, __getattr__ = exports(
    __name__,
    {"FactorModel": "model", "find_factors": "memory", "meta_graphical_lasso": "memory"},
)
