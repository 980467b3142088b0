"""The features job for a graph that fits in memory, with no Spark."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from latentspark.engine.blocks import Column
from latentspark.engine.graphs import as_ids, edges_in_memory
from latentspark.engine.passes import Engine
from latentspark.engine.workspace import open_workspace, read_saved
from latentspark.errors import InputError
from latentspark.features.attributes import NodeTable
from latentspark.features.options import FeatureOptions
from latentspark.features.pipeline import describe_edges


def describe_nodes(
    src: Column,
    dst: Column,
    weight: Column | None = None,
    *,
    types: Column | None = None,
    nodes: Mapping[str, Column] | None = None,
    **options: Any,
) -> tuple[dict[str, pa.Table], dict[str, Any]]:
    """Return the tables and the metrics that `node_features` gives for these (n_edges,) columns.

    `nodes` holds named columns, the first of which has distinct ids. The options are those of
    `node_features`.

    >>> tables, _ = describe_nodes(["a", "b", "c", "c"], ["b", "c", "a", "d"])
    >>> tables["nodes"]["triangles"].to_pylist()
    [1, 1, 1, 0]
    """
    settings = FeatureOptions.resolve(options)
    if settings.backend == "graphframes":
        raise InputError("GraphFrames needs Spark. Call latentspark.node_features instead.")
    table = None
    if nodes is not None:
        first, *others = nodes
        columns = {name: _numbers_or_text(nodes[name]) for name in others}
        table = NodeTable("nodes", as_ids(nodes[first]), columns)
    with open_workspace() as work:
        edges = edges_in_memory(work, src, dst, weight, types)
        findings = describe_edges(Engine(work, settings.partitions), edges, settings, table)
        return read_saved(findings.files), findings.metrics


def _numbers_or_text(column: Column) -> np.ndarray | pa.Array:
    try:
        return np.asarray(column, np.float64)
    except ValueError:
        return as_ids(column)
