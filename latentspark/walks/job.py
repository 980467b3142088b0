"""The Spark side of the walks job."""

from typing import Any

from latentspark.engine.progress import Steps
from latentspark.engine.spark import SparkEngine
from latentspark.io.graphs import read_graph
from latentspark.io.result import Result
from latentspark.io.runs import Outcome, run_job, takes_options
from latentspark.walks.options import WalkOptions
from latentspark.walks.page import render_page
from latentspark.walks.pipeline import walk_edges


@takes_options(WalkOptions)
def sample_walks(edges: Any, **options: Any) -> Result:
    """Take random walks from every node: weighted, biased, in time order or along a meta-path.

    Parameters
    ----------
    edges
        A path, a catalog table's name, a Spark or pandas DataFrame, or a GraphFrame, with the
        columns `src` and `dst`, and optionally `weight` and `type`.

    Returns
    -------
    Result
        With the table `walks`.
    """
    return run_job("walks", _walks, edges, WalkOptions.resolve(options))


def _walks(data: Any, engine: SparkEngine, options: WalkOptions, step: Steps) -> Outcome:
    step("Read the graph")
    edges = read_graph(data, engine, options)
    findings = walk_edges(engine, edges, options, step)
    report = render_page(findings, edges, options)
    inputs = {"edges": edges.facts}
    return Outcome({}, report, inputs, findings.metrics, edges.dropped, {}, [], findings.files)
