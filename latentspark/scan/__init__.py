"""The scan: ranked rings in a ledger of transfers, without labels.

`latentspark.scan_transfers` runs it on Spark, and `find_rings` on columns in memory.
"""

from latentspark.lazy import exports

__all__, __getattr__ = exports(__name__, {"find_rings": "memory"})
