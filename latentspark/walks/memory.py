"""The walks job for a graph that fits in memory, with no Spark."""

from typing import Any

import pyarrow as pa

from latentspark.engine.blocks import Column
from latentspark.engine.graphs import edges_in_memory
from latentspark.engine.passes import Engine
from latentspark.engine.workspace import open_workspace, read_saved
from latentspark.walks.options import WalkOptions
from latentspark.walks.pipeline import walk_edges


def walk_graph(
    src: Column,
    dst: Column,
    weight: Column | None = None,
    *,
    types: Column | None = None,
    times: Column | None = None,
    **options: Any,
) -> tuple[dict[str, pa.Table], dict[str, Any]]:
    """Return the table and the metrics that `sample_walks` gives for these (n_edges,) columns.

    With `times`, the walks go forward in time. The options are those of `sample_walks`.

    >>> tables, _ = walk_graph(["a", "b"], ["b", "c"], directed=True, walks=1)
    >>> tables["walks"]["nodes"].to_pylist()
    [['a', 'b', 'c'], ['b', 'c'], ['c']]
    """
    settings = WalkOptions.resolve(options | {"time": None if times is None else "times"})
    with open_workspace() as work:
        edges = edges_in_memory(work, src, dst, weight, types, times)
        findings = walk_edges(Engine(work, settings.partitions), edges, settings)
        return read_saved(findings.files), findings.metrics
