"""The links job for a graph that fits in memory, with no Spark."""

from typing import Any

import pyarrow as pa

from latentspark.engine.blocks import Column, blocks_in_memory
from latentspark.engine.graphs import edges_in_memory
from latentspark.engine.matrix import matrix_in_memory
from latentspark.engine.passes import Engine
from latentspark.engine.workspace import open_workspace, read_saved
from latentspark.links.options import LinkOptions
from latentspark.links.pipeline import link_edges, marked


def find_links(
    src: Column,
    dst: Column,
    *,
    candidates: tuple[Column, Column] | None = None,
    features: tuple[Any, Any] | None = None,
    **options: Any,
) -> tuple[dict[str, pa.Table], dict[str, Any]]:
    """Return the table and the metrics that `predict_links` gives for these (n_edges,) columns.

    `candidates` is the `src` and `dst` of pairs to score. `features` is some ids, and a dense or
    sparse array with a row for each. The options are those of `predict_links`.
    """
    given = {"candidates": candidates and "candidates", "features": features and "features"}
    settings = LinkOptions.resolve(options | given)
    if settings.bipartite:
        src, dst = marked(src, "src"), marked(dst, "dst")
        candidates = candidates and (marked(candidates[0], "src"), marked(candidates[1], "dst"))
    with open_workspace() as work:
        engine = Engine(work, settings.partitions, settings.device)
        matrix = matrix_in_memory(engine, features[1], features[0]) if features else None
        pairs = blocks_in_memory(work, *candidates) if candidates else ()
        findings = link_edges(engine, edges_in_memory(work, src, dst), settings, matrix, pairs)
        return read_saved(findings.files), findings.metrics
