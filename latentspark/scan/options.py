"""The scan's options."""

from dataclasses import dataclass
from typing import Any

from latentspark.options import RunOptions, TransferOptions, option, table, whole
from latentspark.units import read_duration


def _duration(value: Any) -> str:
    read_duration(str(value))
    return str(value)


@dataclass(frozen=True, kw_only=True)
class ScanOptions(TransferOptions, RunOptions):
    """The scan"""

    window: str = option("30d", _duration, "SPAN", "Longest span of a case, as in 12h or 14d.")
    exclude: Any = option(
        None, table, "FILE", "Accounts to leave out with their transfers, in the first column."
    )
    max_cases: int | None = option(
        None,
        whole(1, 10**9),
        "N",
        "Most cases to list. By default, all with a q-value up to 0.5, and at least the best 100.",
    )
