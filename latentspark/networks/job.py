"""The Spark side of the network job."""

import difflib
from typing import Any

import numpy as np
import pyarrow as pa

from latentspark.engine.matrix import Matrix
from latentspark.engine.progress import Steps
from latentspark.engine.spark import SparkEngine
from latentspark.errors import InputError
from latentspark.io.result import Result
from latentspark.io.runs import Outcome, run_job, takes_options
from latentspark.io.sets import read_sets
from latentspark.io.side import as_numbers, read_side_table, sample_column
from latentspark.io.spelling import find_name
from latentspark.io.studies import read_study
from latentspark.networks.options import NetworkOptions
from latentspark.networks.page import render_page
from latentspark.networks.pipeline import analyze_along, analyze_groups, describe
from latentspark.units import listed


@takes_options(NetworkOptions)
def infer_network(matrix: Any, **options: Any) -> Result:
    """Infer the network among a matrix's variables: for all samples, each group, or each sample.

    Parameters
    ----------
    matrix
        Samples by variables: a path, a catalog table's name, a DataFrame or an AnnData.

    Returns
    -------
    Result
        With the table `edges`, and the method's own.
    """
    settings = NetworkOptions.resolve(options)
    if settings.method == "profiler" and not settings.modulator:
        raise InputError("--method profiler needs --modulator: a column of --cells, or a set.")
    sides = [settings.groups, settings.cells, settings.sets, settings.regulators]
    return run_job("network", _network, matrix, settings, also_reads=sides)


def _network(data: Any, engine: SparkEngine, options: NetworkOptions, step: Steps) -> Outcome:
    step("Read the matrix")
    matrix, labels = read_study(data, engine, options, options.modulator)
    if options.modulator:
        modulator = _modulator(options.modulator, matrix, engine, options)
        regulators = None
        if options.regulators is not None:
            symbols = pa.array(matrix.symbols, pa.large_string())
            listing = read_side_table(options.regulators, engine, options, symbols, is_list=True)
            regulators = listing.ids.to_pylist()
        study, found = analyze_along(engine, matrix, modulator, regulators, options, step)
    else:
        study, found = analyze_groups(engine, matrix, labels, options, step)

    step("Draw the report")
    metrics, notes = describe(study, found), [*study.matrix.notes, *found.notes]
    tables = {name: engine.small_table(table) for name, table in found.tables.items()}
    files = {"edges": [part.file for part in found.edges]}
    report = render_page(study, found, metrics, notes, options)
    inputs, dropped = {"matrix": matrix.describe()}, study.matrix.rows_dropped
    return Outcome(tables, report, inputs, metrics, dropped, found.cut_short, notes, files)


def _modulator(
    name: str, matrix: Matrix, engine: SparkEngine, options: NetworkOptions
) -> np.ndarray | list[str]:
    """Return each sample's value, or the members of the set that is to be scored."""
    side = None
    if options.cells is not None:
        side = read_side_table(options.cells, engine, options, matrix.samples)
    columns = [*(side.names[1:] if side else ()), *matrix.annotations]
    if options.sets is not None and find_name(columns, name) is None:
        sets = read_sets(options.sets, engine, options, matrix.symbols)
        names = list(sets)
        if (place := find_name(names, name)) is None:
            close = difflib.get_close_matches(name.upper(), names, 3, 0) or names
            raise InputError(
                f"--modulator {name!r} is neither a column of --cells nor a set of --sets, such "
                f"as {listed([*columns[:5], *close], 8)}."
            )
        return sets[names[place]]
    texts = sample_column(name, "modulator", matrix, side)
    return as_numbers(texts, f"--modulator {name!r}", side.sep if side else None, options.decimal)
