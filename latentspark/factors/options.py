"""The options of the factors job."""

from dataclasses import dataclass

from latentspark.errors import InputError
from latentspark.options import RunOptions, StudyOptions, number, one_of, option, text, whole

ROTATIONS = ("varimax", "l1", "saturating")
MOST_TURNED = 50  # the rank up to which the dependencies may choose the axes


@dataclass(frozen=True, kw_only=True)
class FactorOptions(StudyOptions, RunOptions):
    """The factors"""

    rank: int | None = option(
        None, whole(1, 200), "N", "Factors to find. By default 10, or fewer for a small matrix."
    )
    rotation: str = option(
        "varimax",
        one_of(*ROTATIONS),
        "|".join(ROTATIONS),
        "What picks the axes: sparse loadings, or either of two measures of sparse dependencies.",
    )
    penalty: float | None = option(
        None, number(0, 1e300), "X", "A larger one leaves fewer edges. By default, from the data."
    )
    resamples: int = option(20, whole(2, 1000), "N", "Refits from which stability is judged.")
    describe: str | None = option(
        None, text, "URL", "An OpenAI-compatible endpoint, to write a sentence on each factor."
    )
    describe_model: str | None = option(None, text, "NAME", "The language model to ask there.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rotation != "varimax" and (self.rank or 0) > MOST_TURNED:
            raise InputError(
                f"--rotation {self.rotation} takes a --rank of up to {MOST_TURNED}. Use varimax."
            )
        if self.describe and not self.describe.startswith(("http://", "https://")):
            raise InputError("--describe must be an address, such as http://localhost:8080/v1.")
        if self.describe_model and not self.describe:
            raise InputError("--describe-model needs --describe, the address at which to ask it.")
