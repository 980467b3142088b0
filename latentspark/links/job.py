"""The Spark side of the links job."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from latentspark.engine.blocks import Block
from latentspark.engine.progress import Steps
from latentspark.engine.spark import SparkEngine
from latentspark.io.edges import read_pairs
from latentspark.io.graphs import describe_inputs, read_features, read_graph, with_sides
from latentspark.io.result import Result
from latentspark.io.runs import Outcome, run_job, takes_options
from latentspark.links.options import LinkOptions
from latentspark.links.page import render_page
from latentspark.links.pipeline import link_edges


@takes_options(LinkOptions)
def predict_links(edges: Any, **options: Any) -> Result:
    """Score given pairs as links, or recommend links for each node, and test on held-out edges.

    Parameters
    ----------
    edges
        A path, a catalog table's name, a Spark or pandas DataFrame, or a GraphFrame, with the
        columns `src` and `dst`.

    Returns
    -------
    Result
        With the table `links`.
    """
    settings = LinkOptions.resolve(options)
    return run_job("links", _links, edges, settings, [settings.candidates, settings.features])


def _links(data: Any, engine: SparkEngine, options: LinkOptions, step: Steps) -> Outcome:
    step("Read the graph")
    edges = read_graph(data, engine, options)
    matrix = read_features(options.features, engine, options)
    inputs = describe_inputs(edges, matrix)
    candidates: Sequence[Block] = ()
    if options.candidates is not None:
        pairs = read_pairs(options.candidates, engine, options)
        pairs = with_sides(pairs) if options.bipartite else pairs
        candidates, left_out = pairs.to_blocks(engine, drop_bad_rows=options.drop_bad_rows)
        reasons = {f"candidate: {reason}": count for reason, count in left_out.items()}
        edges = replace(edges, dropped=edges.dropped | reasons)
        inputs["candidates"] = pairs.describe()
    findings = link_edges(engine, edges, options, matrix, candidates, step)
    report = render_page(findings, edges, options)
    return Outcome(
        {}, report, inputs, findings.metrics, edges.dropped, {}, findings.notes, findings.files
    )
