"""The options of the links job."""

from dataclasses import dataclass
from typing import Any

from latentspark.errors import InputError
from latentspark.options import EdgeOptions, RunOptions, one_of, option, switch, table, whole

LEARNED = "learned"
HEURISTICS = (
    "common-neighbors",
    "adamic-adar",
    "resource-allocation",
    "jaccard",
    "preferential-attachment",
)


@dataclass(frozen=True, kw_only=True)
class LinkOptions(EdgeOptions, RunOptions):
    """The links"""

    candidates: Any = option(None, table, "FILE", "Pairs (src, dst) to score.")
    top: int | None = option(
        None, whole(1, 10_000), "N", "Links to recommend for each node. By default 10."
    )
    features: Any = option(None, table, "FILE", "A matrix of attributes with a row for each node.")
    method: str = option(
        LEARNED, one_of(LEARNED, *HEURISTICS), "NAME", f"{LEARNED}, {', '.join(HEURISTICS)}."
    )
    bipartite: bool = option(
        False, switch, "", "src and dst are two kinds of node, even where their ids are the same."
    )

    def __post_init__(self) -> None:
        if self.candidates is not None and self.top:
            raise InputError("Give --candidates to score pairs, or --top to find some; not both.")
        if self.features is not None and self.method != LEARNED:
            raise InputError(f"--method {self.method} reads no --features. Leave one of them out.")
