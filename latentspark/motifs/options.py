"""The options of the motifs job."""

from dataclasses import dataclass
from typing import Any

from latentspark.options import EdgeOptions, RunOptions, one_of, option, table, text, whole

SAMPLERS = ("uniform-start", "uniform", "glauber")


@dataclass(frozen=True, kw_only=True)
class MotifOptions(EdgeOptions, RunOptions):
    """The motifs"""

    k: int = option(21, whole(3, 63), "N", "Nodes in a patch.")
    rank: int = option(25, whole(1, 256), "N", "Motifs to learn.")
    samples: int | None = option(
        None,
        whole(1, 10**11),
        "N",
        "Walks for the reconstruction. By default about one for each edge, and at least 100,000.",
    )
    effort: str = option(
        "auto",
        one_of("auto", "full", "light"),
        "auto|full|light",
        "The work spent on each edge. auto is light above 4 million edges.",
    )
    sampler: str = option(
        "uniform-start", one_of(*SAMPLERS), "|".join(SAMPLERS), "How walks are drawn."
    )
    dictionary: str | None = option(
        None, text, "DIR", "An earlier result, whose motifs are used instead of learning any."
    )
    candidates: Any = option(None, table, "FILE", "Pairs (src, dst) to score as links.")
    predict_links: int | None = option(
        None,
        whole(0, 10**6),
        "N",
        "How many likely links to list. By default 100, or none beside --candidates.",
    )
