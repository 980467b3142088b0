"""Seeded generators with known truth, for the demo, the tests and the benchmarks."""

from latentspark.datasets.bank import Bank, make_bank
from latentspark.datasets.communities import make_communities
from latentspark.datasets.factors import make_factors, make_switches
from latentspark.datasets.market import make_market
from latentspark.datasets.rings import TYPOLOGIES, ring_links
from latentspark.datasets.tensors import make_motif_graphs, make_shared_graphs, make_spiral

__all__ = [
    "TYPOLOGIES",
    "Bank",
    "make_bank",
    "make_communities",
    "make_factors",
    "make_market",
    "make_motif_graphs",
    "make_shared_graphs",
    "make_spiral",
    "make_switches",
    "ring_links",
]
