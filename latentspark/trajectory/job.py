"""The Spark side of the trajectory job."""

from typing import Any

import numpy as np

from latentspark.engine.matrix import Matrix
from latentspark.engine.progress import Steps
from latentspark.engine.spark import SparkEngine
from latentspark.io.matrices import read_matrix
from latentspark.io.result import Result
from latentspark.io.runs import Outcome, run_job, takes_options
from latentspark.io.side import SideTable, read_side_table, sample_column
from latentspark.io.spelling import find_name
from latentspark.trajectory.labels import Labels, find_early, number_batches
from latentspark.trajectory.options import TrajectoryOptions
from latentspark.trajectory.page import render_page
from latentspark.trajectory.pipeline import analyze_matrix


@takes_options(TrajectoryOptions)
def learn_trajectory(expression: Any, **options: Any) -> Result:
    """Order cells along a tree, and find the genes that change along it.

    Parameters
    ----------
    expression
        Cells by genes, as counts or logged: the path of a table, a 10x folder or an .h5ad file;
        a catalog table's name; a Spark or pandas DataFrame; or an AnnData.

    Returns
    -------
    Result
        With the tables `cells`, `branches`, `tree_nodes`, `tree_edges` and `genes`.
        `latentspark.trajectory.annotate(adata, result)` copies it into an AnnData.
    """
    settings = TrajectoryOptions.resolve(options)
    return run_job("trajectory", _trajectory, expression, settings, also_reads=[settings.cells])


def _trajectory(data: Any, engine: SparkEngine, options: TrajectoryOptions, step: Steps) -> Outcome:
    step("Read the cells")
    matrix = read_matrix(data, engine, options, [options.root_column, options.batch, options.label])
    inputs = {"expression": matrix.describe()}
    side = None
    if options.cells is not None:
        side = read_side_table(options.cells, engine, options, matrix.samples)
        inputs["cells"] = {"source": side.source, "rows": len(side.ids)}
    labels = _labels(matrix, side, options)
    findings = analyze_matrix(engine, matrix, labels, options, step)

    step("Draw the report")
    tables = {name: engine.small_table(table) for name, table in findings.tables.items()}
    report = render_page(findings, options, source=matrix.source)
    return Outcome(
        tables, report, inputs, findings.metrics, findings.rows_dropped, {}, findings.notes
    )


def _labels(matrix: Matrix, side: SideTable | None, options: TrajectoryOptions) -> Labels:
    n_cells = matrix.shape[0]
    is_early, batches, shown = np.zeros(n_cells, bool), np.zeros(n_cells, np.int16), None
    if options.root and (column := options.root_column):
        known = [*(side.names[1:] if side else ()), *matrix.annotations]
        id_names = ["cell", "id", *(side.names[:1] if side else ())]
        if find_name(known, column) is None and find_name(id_names, column) is not None:
            is_early = find_early(matrix.samples, options.root)
        else:
            texts = sample_column(column, "root", matrix, side)
            is_early, shown = find_early(texts, options.root), (column, texts)
    if options.batch:
        batches = number_batches(sample_column(options.batch, "batch", matrix, side))
    if options.label:
        shown = options.label, sample_column(options.label, "label", matrix, side)
    elif shown is None and side and len(side.names) > 1:
        name = side.names[side.usual("label")]
        shown = name, sample_column(name, "label", matrix, side)
    return Labels(is_early, batches, dict([shown] if shown else []))
