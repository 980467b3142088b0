"""What the jobs on matrices share: returns from prices, samples in groups, and enrichment."""

from latentspark.lazy import exports

__all__, __getattr__ = exports(__name__, {"enrich": "sets", "match_sets": "sets"})
