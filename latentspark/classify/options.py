"""The options of the classify job."""

from dataclasses import dataclass
from typing import Any

from latentspark.errors import InputError
from latentspark.graph.options import TypedEdgeOptions
from latentspark.options import RunOptions, one_of, option, table, text

METHODS = ("gcn", "sign", "han")


@dataclass(frozen=True, kw_only=True)
class ClassifyOptions(TypedEdgeOptions, RunOptions):
    """The classifier"""

    labels: Any = option(None, table, "FILE", "id, label and perhaps split: train, val or test.")
    features: Any = option(
        None, table, "FILE", "A matrix with a row for each node. By default, FastRP vectors."
    )
    method: str | None = option(
        None,
        one_of(*METHODS),
        "|".join(METHODS),
        "The network. By default han with --metapath, or else gcn, or sign on a large graph.",
    )
    model: str | None = option(
        None, text, "DIR", "An earlier result, whose model is used instead of training one."
    )

    def __post_init__(self) -> None:
        if self.labels is None and self.model is None:
            raise InputError("There is nothing to learn from. Give --labels FILE, or --model DIR.")
        if self.method == "gcn" and self.metapath:
            raise InputError("GCN does not follow meta-paths. Give --method han or sign.")
