"""The embed job for a graph that fits in memory, with no Spark."""

from typing import Any

import pyarrow as pa

from latentspark.embeddings.options import EmbedOptions
from latentspark.embeddings.pipeline import embed_edges
from latentspark.engine.blocks import Column
from latentspark.engine.graphs import edges_in_memory
from latentspark.engine.matrix import matrix_in_memory
from latentspark.engine.passes import Engine
from latentspark.engine.workspace import open_workspace, read_saved


def embed_graph(
    src: Column,
    dst: Column,
    weight: Column | None = None,
    *,
    types: Column | None = None,
    times: Column | None = None,
    features: tuple[Any, Any] | None = None,
    **options: Any,
) -> tuple[dict[str, pa.Table], dict[str, Any]]:
    """Return the table and the metrics that `embed_nodes` gives for these (n_edges,) columns.

    `features` is some ids, and a dense or sparse array with a row for each. The options are those
    of `embed_nodes`.
    """
    given = {"time": None if times is None else "times", "features": features and "features"}
    settings = EmbedOptions.resolve(options | given)
    with open_workspace() as work:
        engine = Engine(work, settings.partitions)
        matrix = matrix_in_memory(engine, features[1], features[0]) if features else None
        edges = edges_in_memory(work, src, dst, weight, types, times)
        findings = embed_edges(engine, edges, settings, matrix)
        return read_saved(findings.files), findings.metrics
