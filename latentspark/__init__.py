"""Spark jobs that find the few hidden structures behind huge graphs.

The public names are imported on first use, so that the mathematics loads without pyspark.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "InputError": "latentspark.errors",
    "Result": "latentspark.io.result",
    "load": "latentspark.io.result",
    "scan_transfers": "latentspark.scan.job",
    "start_session": "latentspark.engine.session",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'latentspark' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
