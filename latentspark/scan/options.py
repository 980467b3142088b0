"""The scan's options."""

from dataclasses import dataclass
from typing import Any

from latentspark.errors import InputError
from latentspark.options import RunOptions, TransferOptions, option, switch, table, text, whole
from latentspark.scan.period import read_moment
from latentspark.units import read_duration


def _duration(value: Any) -> str:
    read_duration(str(value))
    return str(value)


@dataclass(frozen=True, kw_only=True)
class ScheduleOptions:
    """Scanning every night"""

    as_of: str | None = option(
        None, read_moment, "DATE", "Read nothing later. A date means through the end of that day."
    )
    lookback: str | None = option(
        None,
        _duration,
        "SPAN",
        "Search only this far back. Earlier transfers show what is not new.",
    )
    history: str | None = option(
        None, text, "DELTA_PATH", "A Delta table of each night's cases, for lasting ids and status."
    )
    closed: Any = option(None, table, "FILE", "Ids of cases to leave out unless they grow.")
    outcomes: Any = option(
        None, table, "FILE", "Investigators' verdicts (case_id, verdict), to learn a ranking from."
    )
    allow_shrink: bool = option(
        False, switch, "", "Accept a ledger of under half the size that --history last saw."
    )


@dataclass(frozen=True, kw_only=True)
class ScanOptions(ScheduleOptions, TransferOptions, RunOptions):
    """The scan"""

    window: str = option("30d", _duration, "SPAN", "Longest span of a case, as in 12h or 14d.")
    exclude: Any = option(
        None, table, "FILE", "Accounts to leave out with their transfers, in the first column."
    )
    rates: Any = option(
        None,
        table,
        "FILE",
        "What a unit of each currency is worth in one of them (currency, rate).",
    )
    max_cases: int | None = option(
        None,
        whole(1, 10**9),
        "N",
        "Most cases to list. By default, all with a q-value up to 0.5, and at least the best 100.",
    )

    def __post_init__(self) -> None:
        if self.lookback and read_duration(self.lookback) < read_duration(self.window):
            raise InputError(
                f"--lookback {self.lookback} is shorter than --window {self.window}, so it would "
                "cut cases short. Lengthen it, best to twice the window, or shorten the window."
            )
