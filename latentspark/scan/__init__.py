"""The scan: ranked rings in a ledger of transfers, without labels.

`latentspark.scan_transfers` runs it on Spark, and `find_rings` on columns in memory.
"""

from typing import Any

__all__ = ["find_rings"]


def __getattr__(name: str) -> Any:
    """Import the kernels on first use: `--help` needs only this package's options."""
    if name != "find_rings":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from latentspark.scan.memory import find_rings

    return find_rings
