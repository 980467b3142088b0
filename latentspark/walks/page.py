"""The report of the walks job."""

import numpy as np

from latentspark.engine.graphs import Edges
from latentspark.engine.passes import split
from latentspark.report.page import render
from latentspark.walks.options import WalkOptions
from latentspark.walks.pipeline import Findings

_MOST_BARS = 10


def describe_walks(edges: Edges, options: WalkOptions) -> str:
    """Say in a few words what law the walks follow."""
    facts = [
        f"{options.walks:,} walks of {options.length:,} nodes from each node",
        "weighted" * edges.is_weighted,
        f"p = {options.p:g}, q = {options.q:g}" * options.is_biased,
        "forward in time" * bool(options.time),
    ]
    return " · ".join(filter(None, facts))


def render_page(findings: Findings, edges: Edges, options: WalkOptions) -> str:
    counts = findings.lengths
    longest = int(np.flatnonzero(counts).max())
    # The two ends mean most: walks that never moved, and those that ran their whole length.
    between = split(longest - 2, min(longest - 2, _MOST_BARS))
    spans = [(1, 1), *((part.start + 2, part.stop + 1) for part in between), (longest, longest)]
    return render(
        "latentspark.walks",
        "walks.html",
        lengths=[
            (f"{low}" if low == high else f"{low} to {high}", int(counts[low : high + 1].sum()))
            for low, high in spans
        ],
        law=describe_walks(edges, options),
        examples=findings.examples,
        metrics=findings.metrics,
        edges=edges,
        options=options,
        notes=[],
    )
