"""The Spark side of the classify job."""

from typing import Any

from latentspark.classify.labels import Labels
from latentspark.classify.model import Model
from latentspark.classify.options import ClassifyOptions
from latentspark.classify.page import render_page
from latentspark.classify.pipeline import classify_edges
from latentspark.classify.preparation import as_trained
from latentspark.engine.progress import Steps
from latentspark.engine.spark import SparkEngine
from latentspark.io.graphs import describe_inputs, read_features, read_graph, with_first_row
from latentspark.io.models import load_model, model_table
from latentspark.io.result import Result
from latentspark.io.runs import Outcome, run_job, takes_options
from latentspark.io.side import SideTable, read_side_table


@takes_options(ClassifyOptions)
def classify_nodes(edges: Any, **options: Any) -> Result:
    """Predict every node's label from the labels of some, with a graph neural network.

    Parameters
    ----------
    edges
        A path, a catalog table's name, a Spark or pandas DataFrame, or a GraphFrame, with the
        columns `src` and `dst`, and optionally `weight` and `type`.

    Returns
    -------
    Result
        With the tables `predictions`, `classes`, `splits` and `model`, and for HAN `attention`.
    """
    settings = ClassifyOptions.resolve(options)
    earlier = settings.model and f"{settings.model}/model"
    also_reads = [settings.labels, settings.features, earlier]
    return run_job("classify", _classify, edges, settings, also_reads)


def _classify(data: Any, engine: SparkEngine, options: ClassifyOptions, step: Steps) -> Outcome:
    step("Read the graph")
    model = labels = None
    if options.model:
        model = Model.from_arrays(load_model(options.model, "classify", engine.spark)[0])
        options = as_trained(options, model, options.features is not None)
    side = None if options.labels is None else read_side_table(options.labels, engine, options)
    edges = read_graph(data, engine, options, typed=options.method == "han")
    if side:
        labels = _labels(with_first_row(side, options.labels, engine, options, edges))
    matrix = read_features(options.features, engine, options)
    findings = classify_edges(engine, edges, options, labels, matrix, model, step)

    step("Draw the report")
    tables = {name: engine.small_table(table) for name, table in findings.tables.items()}
    weights = engine.work.save_table(model_table(findings.model.to_arrays()).to_reader())
    inputs = describe_inputs(edges, matrix)
    return Outcome(
        tables=tables,
        files=findings.files | {"model": [weights]},
        report=render_page(findings, edges, options),
        inputs=inputs | ({"labels": {"source": labels.source}} if labels else {}),
        metrics=findings.metrics,
        rows_dropped=edges.dropped,
        cut_short={},
        notes=findings.notes,
    )


def _labels(side: SideTable) -> Labels:
    ids, label, split = side.ids.unique(), side.usual("label"), side.find("split")
    splits = None if split is None else side.texts(split, ids)
    return Labels(side.source, ids, side.texts(label, ids), splits)
