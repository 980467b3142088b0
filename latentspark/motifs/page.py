"""The report of the motifs job."""

from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.motifs.model import pattern_matrices
from latentspark.motifs.options import MotifOptions
from latentspark.motifs.pipeline import Findings
from latentspark.motifs.reconstruction import THRESHOLDS
from latentspark.motifs.subgraphs import MOST_SUSPECTS
from latentspark.report.networks import draw_matrix, draw_motif, draw_network
from latentspark.report.page import render

MOST_MOTIFS = 48
MOST_SUBGRAPHS = 6
MOST_EDGES = 400  # of one subgraph


def render_page(
    findings: Findings,
    options: MotifOptions,
    *,
    source: str,
    dropped: Mapping[str, int],
) -> str:
    """Return the report."""
    motifs = findings.motifs.slice(0, MOST_MOTIFS)
    curve = np.column_stack([40 + 500 * THRESHOLDS, 150 - 140 * findings.jaccard])
    n_subgraphs = min(findings.metrics["subgraphs"], MOST_SUBGRAPHS)
    return render(
        "latentspark.motifs",
        "motifs.html",
        motifs=[
            motif
            | {"matrix": draw_matrix(pattern), "drawing": draw_motif(pattern, options.directed)}
            for motif, pattern in zip(motifs.to_pylist(), pattern_matrices(motifs), strict=True)
        ],
        curve=" ".join(f"{x:.1f},{y:.1f}" for x, y in curve),
        subgraphs=[
            _subgraph(findings.subgraphs, number + 1, options.directed)
            for number in range(n_subgraphs)
        ],
        edges=findings.top_edges.to_pylist(),
        links=findings.top_links.to_pylist(),
        metrics=findings.metrics,
        cut_short=findings.cut_short,
        notes=findings.notes,
        options=options,
        source=source,
        dropped=dropped,
        most_suspects=MOST_SUSPECTS,
    )


def _subgraph(subgraphs: pa.Table, number: int, directed: bool) -> dict[str, Any]:
    edges = subgraphs.filter(pc.equal(subgraphs["subgraph"], number))
    waiting = edges.to_pylist()  # the most suspect come first
    shown: list[dict[str, Any]] = []
    reached = {waiting[0]["src"]}
    while waiting and len(shown) < MOST_EDGES:  # outward from that edge, to draw one piece
        touches = [bool(reached & {edge["src"], edge["dst"]}) for edge in waiting]
        shown += list(compress(waiting, touches))[: MOST_EDGES - len(shown)]
        waiting = [edge for edge, taken in zip(waiting, touches, strict=True) if not taken]
        reached = {edge[end] for edge in shown for end in ("src", "dst")}
    return {
        "number": number,
        "score": shown[0]["score"],
        "n_edges": len(edges),
        "n_nodes": len({*edges["src"].to_pylist(), *edges["dst"].to_pylist()}),
        "drawing": draw_network({(e["src"], e["dst"]): e["block_score"] for e in shown}, directed),
    }
