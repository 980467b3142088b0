"""The Spark side of the features job."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from latentspark.engine.frames import has_graphframes, measure_with_graphframes, require_graphframes
from latentspark.engine.progress import Steps
from latentspark.engine.spark import SparkEngine
from latentspark.errors import InputError
from latentspark.features.attributes import NodeTable
from latentspark.features.options import FeatureOptions
from latentspark.features.page import render_page
from latentspark.features.pipeline import describe_edges
from latentspark.io.graphs import read_graph, with_first_row
from latentspark.io.result import Result
from latentspark.io.runs import Outcome, run_job, takes_options
from latentspark.io.side import SideTable, as_numbers, read_side_table

MOST_EDGES_IN_A_TASK = 200_000_000  # finding communities then takes a task about 5 GB


@takes_options(FeatureOptions)
def node_features(edges: Any, **options: Any) -> Result:
    """Describe each node by its place in the graph, and project the graph along meta-paths.

    Parameters
    ----------
    edges
        A path, a catalog table's name, a Spark or pandas DataFrame, or a GraphFrame, with the
        columns `src` and `dst`, and optionally `weight` and `type`.

    Returns
    -------
    Result
        With the tables `nodes` and `projection`.
    """
    settings = FeatureOptions.resolve(options)
    asked = settings.backend == "graphframes"
    return run_job("features", _features, edges, settings, [settings.nodes], graphframes=asked)


def _features(data: Any, engine: SparkEngine, options: FeatureOptions, step: Steps) -> Outcome:
    step("Read the graph")
    if through_frames := options.backend == "graphframes":
        require_graphframes(engine.spark)
    side = None if options.nodes is None else read_side_table(options.nodes, engine, options)
    edges = read_graph(data, engine, options)
    nodes = None
    if side:
        nodes = _node_table(with_first_row(side, options.nodes, engine, options, edges))
    if options.backend == "auto" and edges.n_rows > MOST_EDGES_IN_A_TASK:
        through_frames = has_graphframes(engine.spark)
    backend = partial(measure_with_graphframes, engine, options.directed)
    findings = describe_edges(
        engine, edges, options, nodes, backend if through_frames else None, step
    )

    step("Draw the report")
    return Outcome(
        tables={},
        files=findings.files,
        report=render_page(findings, edges, options),
        inputs={"edges": edges.facts} | ({"nodes": {"source": nodes.source}} if nodes else {}),
        metrics=findings.metrics,
        rows_dropped=edges.dropped,
        cut_short=findings.cut_short,
        notes=findings.notes,
    )


def _node_table(side: SideTable) -> NodeTable:
    ids = side.ids.unique()
    columns: dict[str, np.ndarray | pa.Array] = {}
    for place, name in enumerate(side.names[1:], 1):
        columns[name] = texts = side.texts(place, ids)
        try:
            columns[name] = as_numbers(texts, name, side.sep, side.decimal)
        except InputError:
            continue  # it is text, then
    return NodeTable(side.source, ids, columns)
