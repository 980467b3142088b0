"""The options of the walks job."""

from dataclasses import dataclass

from latentspark.errors import InputError
from latentspark.graph.options import TypedEdgeOptions
from latentspark.options import RunOptions, number, one_of, option, text, whole

MOST_IDS = 10**7  # in the walks from one node


@dataclass(frozen=True, kw_only=True)
class WalkOptions(TypedEdgeOptions, RunOptions):
    """The walks"""

    walks: int = option(10, whole(1, 10**6), "N", "Walks from each node.")
    length: int = option(80, whole(2, 10_000), "N", "Nodes in a walk that meets no dead end.")
    p: float = option(1.0, number(1e-6, 1e6), "P", "A step back is 1/p times as likely.")
    q: float = option(
        1.0, number(1e-6, 1e6), "Q", "A step away from the node before is 1/q times as likely."
    )
    time: str | None = option(
        None, text, "COLUMN", "Time of the edge. Each step is then later than the one before."
    )
    time_unit: str | None = option(
        None, one_of("s", "ms", "h", "d"), "s|ms|h|d", "Says that the times are numbers."
    )
    time_format: str | None = option(
        None, text, "FORMAT", "Spelling of times, as in %d/%m/%Y or dd/MM/yyyy."
    )

    @property
    def is_biased(self) -> bool:
        return (self.p, self.q) != (1, 1)

    def __post_init__(self) -> None:
        if self.walks * self.length > MOST_IDS:
            raise InputError(
                f"--walks times --length is {self.walks * self.length:,} ids for each node, and "
                f"the limit is {MOST_IDS:,}. Lower one of them."
            )
        if self.is_biased and (self.time or self.metapath):
            raise InputError(
                "--p and --q do not apply to walks in time order or along a meta-path. Leave "
                "them out, or leave out --time and --metapath."
            )
        if (self.time_unit or self.time_format) and not self.time:
            raise InputError("Name the column of times with --time.")
