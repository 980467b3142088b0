"""The options of the tensor job."""

from dataclasses import dataclass
from typing import Any

from latentspark.errors import InputError
from latentspark.options import (
    CollectionOptions,
    MatrixOptions,
    RunOptions,
    number,
    one_of,
    option,
    table,
    text,
    whole,
)

METHODS = ("trip", "deeptensor", "cp", "tucker")
MOST_DEEP_RANK = 8


@dataclass(frozen=True, kw_only=True)
class TensorOptions(CollectionOptions, MatrixOptions, RunOptions):
    """The factors and the labels"""

    method: str | None = option(
        None,
        one_of(*METHODS),
        "|".join(METHODS),
        "By default trip; deeptensor if the graphs share no nodes; tucker with no labels.",
    )
    labels: Any = option(None, table, "FILE", "Graph and label. Others are only predicted.")
    target: str = option(
        "auto",
        one_of("auto", "class", "number"),
        "auto|class|number",
        "What a label is. auto takes fractions, or over 20 whole values, for numbers.",
    )
    rank: int | None = option(
        None, whole(1, 32), "N", "Factors of each mode. By default 2, or 4 for deeptensor."
    )
    folds: int = option(5, whole(0, 50), "N", "Folds of cross-validation; 0 for none.")
    reconstruction: float | None = option(
        None,
        number(0, 1e6),
        "X",
        "TRIP's weight on keeping variance. By default, the best held out.",
    )
    sets: Any = option(None, table, "FILE", "Sets of nodes: GMT, or a table of node and set.")
    model: str | None = option(None, text, "DIR", "An earlier result, whose model only predicts.")

    def __post_init__(self) -> None:
        if self.method == "deeptensor":
            self.check_deep_rank()
        if self.folds == 1:
            raise InputError("--folds must be 0 for no cross-validation, or at least 2.")

    def check_deep_rank(self) -> None:
        if (self.rank or 0) > MOST_DEEP_RANK:
            raise InputError(f"DeepTensor takes a --rank of up to {MOST_DEEP_RANK}. Lower it.")
