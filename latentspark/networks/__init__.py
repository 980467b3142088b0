"""Networks among the variables of a matrix: conditional, marginal, or changing along a modulator.

`latentspark.infer_network` runs on Spark, `find_network` on an array in memory, and
`graphical_lasso` on a covariance.
"""

from latentspark.lazy import exports

__all__, __getattr__ = exports(
    __name__,
    {
        "Precision": "glasso",
        "find_network": "memory",
        "graphical_lasso": "glasso",
        "graphical_lasso_path": "penalties",
    },
)
