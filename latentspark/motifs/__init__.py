"""Latent motifs: a small dictionary of patterns from which a graph's patches can be rebuilt.

The method is that of Lyu, Kureh, Vendrow and Porter, "Learning low-rank latent mesoscale
structures in networks" (Nature Communications, 2024). `latentspark.learn_motifs` runs it on Spark,
and `find_motifs` on columns in memory.
"""

from latentspark.lazy import exports

__all__, __getattr__ = exports(
    __name__,
    {
        "Dictionary": "dictionary",
        "code_patches": "coding",
        "find_motifs": "memory",
        "learn_dictionary": "dictionary",
        "sample_walks": "sampling",
    },
)
