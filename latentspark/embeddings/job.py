"""The Spark side of the embed job."""

from typing import Any

from latentspark.embeddings.options import EmbedOptions
from latentspark.embeddings.page import render_page
from latentspark.embeddings.pipeline import embed_edges
from latentspark.engine.progress import Steps
from latentspark.engine.spark import SparkEngine
from latentspark.io.graphs import describe_inputs, read_features, read_graph
from latentspark.io.result import Result
from latentspark.io.runs import Outcome, run_job, takes_options


@takes_options(EmbedOptions)
def embed_nodes(edges: Any, **options: Any) -> Result:
    """Give each node a vector, so that nodes with like surroundings get like vectors.

    Parameters
    ----------
    edges
        A path, a catalog table's name, a Spark or pandas DataFrame, or a GraphFrame, with the
        columns `src` and `dst`, and optionally `weight` and `type`.

    Returns
    -------
    Result
        With the table `embeddings`.
    """
    settings = EmbedOptions.resolve(options)
    return run_job("embed", _embed, edges, settings, also_reads=[settings.features])


def _embed(data: Any, engine: SparkEngine, options: EmbedOptions, step: Steps) -> Outcome:
    step("Read the graph")
    edges = read_graph(data, engine, options)
    matrix = read_features(options.features, engine, options)
    findings = embed_edges(engine, edges, options, matrix, step)

    step("Draw the report")
    report = render_page(findings, edges, options)
    inputs = describe_inputs(edges, matrix)
    return Outcome(
        {}, report, inputs, findings.metrics, edges.dropped, {}, findings.notes, findings.files
    )
