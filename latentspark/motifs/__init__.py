"""Latent motifs: a small dictionary of patterns from which a graph's patches can be rebuilt.

The method is that of Lyu, Kureh, Vendrow and Porter, "Learning low-rank latent mesoscale
structures in networks" (Nature Communications, 2024).
"""

from latentspark.motifs.coding import Coded, code_packed, code_patches
from latentspark.motifs.dictionary import Dictionary, learn_dictionary

__all__ = ["Coded", "Dictionary", "code_packed", "code_patches", "learn_dictionary"]
