"""The options of the embed job."""

from dataclasses import dataclass
from typing import Any

from latentspark.errors import InputError
from latentspark.options import one_of, option, table, whole
from latentspark.walks.options import WalkOptions

METHODS = ("fastrp", "deepwalk", "node2vec")


@dataclass(frozen=True, kw_only=True)
class EmbedOptions(WalkOptions):
    """The vectors"""

    method: str = option("fastrp", one_of(*METHODS), "|".join(METHODS), "How vectors are made.")
    dim: int = option(128, whole(2, 4096), "N", "Numbers in a vector.")
    window: int = option(5, whole(1, 1000), "N", "Skip-gram's reach to each side in a walk.")
    features: Any = option(None, table, "FILE", "A matrix of attributes for FastRP to mix in.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.method != "node2vec" and self.is_biased:
            raise InputError("--p and --q steer the walks of node2vec. Give --method node2vec.")
        if self.method == "fastrp" and self.time:
            raise InputError("FastRP takes no walks, so no --time. Give --method deepwalk.")
        if self.method != "fastrp" and self.features is not None:
            raise InputError("Only FastRP mixes in --features. Leave them out, or --method.")
