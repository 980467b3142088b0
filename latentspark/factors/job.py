"""The Spark side of the factors job."""

from typing import Any

import pyarrow as pa

from latentspark.engine.passes import one_thread
from latentspark.engine.progress import Steps
from latentspark.engine.spark import SparkEngine
from latentspark.factors.describe import describe, prompt
from latentspark.factors.options import FactorOptions
from latentspark.factors.page import render_page
from latentspark.factors.pipeline import analyze
from latentspark.factors.tables import score_batches, small_tables
from latentspark.io.result import Result
from latentspark.io.runs import Outcome, run_job, takes_options
from latentspark.io.sets import read_sets
from latentspark.io.studies import read_study
from latentspark.matrices.tables import profiles


@takes_options(FactorOptions)
def learn_factors(matrix: Any, **options: Any) -> Result:
    """Find the hidden factors that groups of samples share, and how their dependencies differ.

    Parameters
    ----------
    matrix
        Samples by variables: a path, a catalog table's name, a DataFrame or an AnnData.

    Returns
    -------
    Result
        With the tables `loadings`, `scores`, `factors`, `edges`, `changes`, `enrichment`,
        `precisions` and `groups`.
    """
    settings = FactorOptions.resolve(options)
    return run_job("factors", _factors, matrix, settings, [settings.groups, settings.sets])


def _factors(data: Any, engine: SparkEngine, options: FactorOptions, step: Steps) -> Outcome:
    step("Read the matrix")
    matrix, labels = read_study(data, engine, options)
    sets = (
        None if options.sets is None else read_sets(options.sets, engine, options, matrix.symbols)
    )
    with one_thread():
        findings = analyze(engine, matrix, labels, sets, options, step)
    small, notes = small_tables(findings), findings.notes
    cards = profiles(findings.study.matrix.variables, findings.model.loadings, findings.enrichment)
    if options.describe:
        step("Ask the language model")
        prompts = [
            prompt([name for name, _ in card.top], [row["set"] for row in card.sets])
            for card in cards
        ]
        sentences, failures = describe(options.describe, options.describe_model, prompts)
        column = pa.array(sentences, pa.string())
        small["factors"] = small["factors"].append_column("model_written_description", column)
        notes = notes + failures

    step("Draw the report")
    tables = {name: engine.small_table(table) for name, table in small.items()}
    files = {"scores": [engine.work.save_table(score_batches(findings))]}
    report = render_page(findings, small, cards, notes, options)
    inputs, dropped = {"matrix": matrix.describe()}, findings.study.matrix.rows_dropped
    return Outcome(tables, report, inputs, findings.metrics, dropped, {}, notes, files)
