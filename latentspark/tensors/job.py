"""The Spark side of the tensor job."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.engine.matrix import Matrix
from latentspark.engine.passes import one_thread
from latentspark.engine.progress import Steps
from latentspark.engine.spark import SparkEngine
from latentspark.errors import InputError
from latentspark.io.collection import holds_edges, read_collection
from latentspark.io.matrices import is_table, read_matrix
from latentspark.io.models import load_model, model_table
from latentspark.io.result import Result
from latentspark.io.runs import Outcome, run_job, takes_options
from latentspark.io.sets import read_sets
from latentspark.io.side import check_overlap, read_side_table
from latentspark.io.streams import open_streams
from latentspark.matrices.sets import match_sets
from latentspark.tensors.model import Data, Model
from latentspark.tensors.options import TensorOptions
from latentspark.tensors.page import render_page
from latentspark.tensors.pipeline import analyze
from latentspark.tensors.tables import small_tables
from latentspark.units import listed


@takes_options(TensorOptions)
def learn_tensor_factors(graphs: Any, **options: Any) -> Result:
    """Find the few linear factors of many graphs in which their labels can be seen.

    Parameters
    ----------
    graphs
        A path, a catalog table's name or a DataFrame: of edges with a column `graph`, or of a
        matrix, each of whose rows is taken for a graph.

    Returns
    -------
    Result
        With the tables `loadings`, `coordinates`, `predictions`, `contributions`, `enrichment`
        and `model`.
    """
    settings = TensorOptions.resolve(options)
    sides = [
        settings.labels,
        settings.nodes,
        settings.sets,
        settings.model and f"{settings.model}/model",
    ]
    return run_job("tensor", _tensor, graphs, settings, also_reads=sides)


def _tensor(source: Any, engine: SparkEngine, options: TensorOptions, step: Steps) -> Outcome:
    step("Read the graphs")
    model = _earlier_model(options.model, engine, options) if options.model else None
    data = _read(
        source, engine, replace(options, directed=model.directed) if model else options, model
    )
    labels, is_test, sets = None, None, None
    if options.labels is not None:
        data, labels, is_test = _read_labels(data, engine, options)
    if options.sets is not None:
        if (model.method if model else options.method) == "deeptensor":
            raise InputError("DeepTensor has no loadings by node, so leave out --sets.")
        names = data.symbols if isinstance(data, Matrix) else data.nodes.to_pylist()
        match_sets(sets := read_sets(options.sets, engine, options, names), names)
    with one_thread():
        findings = analyze(engine, data, labels, options, is_test=is_test, model=model, step=step)

    step("Draw the report")
    small = small_tables(findings, sets) | {"model": model_table(findings.model.to_arrays())}
    tables = {name: engine.small_table(table) for name, table in small.items()}
    tables["contributions"] = engine.read_files(findings.predicted.files).localCheckpoint()
    report, inputs = render_page(findings, small), {"graphs": data.describe()}
    dropped = findings.data.rows_dropped
    return Outcome(tables, report, inputs, findings.metrics, dropped, {}, findings.notes)


def _read(source: Any, engine: SparkEngine, options: TensorOptions, model: Model | None) -> Data:
    if is_table(source) and holds_edges(source := open_streams(source, engine, options), options):
        return read_collection(source, engine, options, model.period_starts if model else None)
    if options.nodes is not None or options.mode or options.directed:
        raise InputError("The input has no columns src and dst. Name them with --src and --dst.")
    return read_matrix(source, engine, options, ["label"])  # which is never to be a variable


def _earlier_model(path: str, engine: SparkEngine, options: TensorOptions) -> Model:
    arrays, earlier = load_model(path, "tensor", engine.spark)
    for name in ("method", "rank"):
        if getattr(options, name) not in (None, earlier.metrics[name]):
            raise InputError(
                f"The model in {path} has --{name} {earlier.metrics[name]}. Leave it out."
            )
    return Model.from_arrays(arrays)


def _read_labels(
    data: Data, engine: SparkEngine, options: TensorOptions
) -> tuple[Data, pa.Array, np.ndarray | None]:
    """Return the data with any note, each graph's label or null, and which are for testing."""
    side = read_side_table(options.labels, engine, options, data.samples)
    unknown = side.ids.filter(pc.invert(pc.is_in(side.ids, data.samples))).to_pylist()
    if isinstance(data, Matrix):
        check_overlap(side, data)
    elif len(unknown) == len(side.ids):
        raise InputError(
            f"No id in {side.source} ({listed(unknown, 3)}) is a graph of {data.source} "
            f"({listed(data.samples[:4].to_pylist(), 3)}). Put the graph first in the labels, and "
            "name the edges' column of graphs with --graph."
        )
    if unknown:
        note = (
            f"Left out labels of graphs that the input lacks ({len(unknown):,}): {listed(unknown)}."
        )
        note += " A graph with no edges can be listed in --nodes." * (not isinstance(data, Matrix))
        dropped = Counter(data.rows_dropped) + Counter({"label of no graph": len(unknown)})
        data = replace(data, notes=(*data.notes, note), rows_dropped=dict(dropped))
    labels = side.texts(side.usual("label"), data.samples)
    if pc.all(pc.match_substring_regex(labels, r"^-?\d+(,\d+)?$")).as_py() and side.sep != ",":
        labels = pc.replace_substring(labels, ",", ".")
    if (split := side.find("split")) is None:
        return data, labels, None
    is_test = pc.equal(pc.utf8_lower(side.texts(split, data.samples)), "test").fill_null(False)
    return data, labels, is_test.to_numpy(False)
