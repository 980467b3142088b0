"""The options of the network job."""

from dataclasses import dataclass
from typing import Any

from latentspark.errors import InputError
from latentspark.options import (
    RunOptions,
    StudyOptions,
    flag,
    number,
    one_of,
    option,
    table,
    text,
    whole,
)

METHODS = ("glasso", "correlation", "profiler")
MOST_EDGES = 20_000_000  # of a correlation network
_OWNERS = dict.fromkeys(("modulator", "cells", "sets", "regulators", "bandwidth"), "profiler")


@dataclass(frozen=True, kw_only=True)
class NetworkOptions(StudyOptions, RunOptions):
    """The network"""

    method: str = option(
        "glasso",
        one_of(*METHODS),
        "|".join(METHODS),
        "Direct dependencies, the top correlations, or a network for each sample.",
    )
    penalty: float | None = option(
        None, number(0, 1e300), "X", "A larger one leaves fewer edges. By default, from the data."
    )
    top: int | None = option(
        None, whole(1, MOST_EDGES), "N", "Correlations to keep. By default, up to 10 a variable."
    )
    modulator: str | None = option(
        None, text, "NAME", "What the networks change along: a column of --cells, or a set."
    )
    cells: Any = option(None, table, "FILE", "A table of the samples, with the id first.")
    regulators: Any = option(
        None, table, "FILE", "The variables that may regulate. By default, the 500 that vary most."
    )
    bandwidth: float | None = option(
        None,
        number(0.005, 10),
        "X",
        "The kernel's width, as a share of the samples. By default, from their number.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, owner in (_OWNERS | {"top": "correlation"}).items():
            if getattr(self, name) is not None and self.method != owner:
                raise InputError(
                    f"{flag(name)} is for --method {owner}. Give that, or leave it out."
                )
        if self.method == "profiler" and (self.period or self.group_by or self.groups is not None):
            raise InputError("--method profiler follows a --modulator, and takes no groups.")
