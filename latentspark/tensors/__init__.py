"""The few linear factors of many graphs in which their labels can be seen.

TRIP is from Maruhashi, Park, Yamaguchi and Miyano, "Linear Tensor Projection Revealing
Nonlinearity" (2020), and DeepTensor from Maruhashi et al., "Learning Multi-Way Relations via Tensor
Decomposition With Neural Networks" (2018). `latentspark.learn_tensor_factors` runs them on Spark,
and `find_tensor_factors` in memory.
"""

from latentspark.lazy import exports

__all__, __getattr__ = exports(__name__, {"find_tensor_factors": "memory"})
