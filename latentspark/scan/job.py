"""The scan's Spark side: the ledger in, and the cases with their original rows out."""

from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as sql

from latentspark.engine.progress import Steps
from latentspark.engine.spark import SparkEngine
from latentspark.errors import InputError
from latentspark.io.result import Result
from latentspark.io.rows import Rows
from latentspark.io.runs import Outcome, run_job, takes_options
from latentspark.io.transfers import read_transfers
from latentspark.scan.findings import Findings
from latentspark.scan.options import ScanOptions
from latentspark.scan.page import MOST_CASES, MOST_TRANSFERS, render_page
from latentspark.scan.pipeline import scan_blocks
from latentspark.units import read_duration


@takes_options(ScanOptions)
def scan_transfers(transfers: Any, **options: Any) -> Result:
    """Rank the rings in a ledger, with their evidence. No labels are needed.

    Parameters
    ----------
    transfers
        A path, a catalog table's name, a Spark or pandas DataFrame, or a GraphFrame, with the
        columns `src`, `dst` and `time`, and optionally `amount`, `currency` and `id`.

    Returns
    -------
    Result
        With the tables `cases`, `members`, `evidence`, `accounts`, `mass_fans` and `motifs`.
    """
    settings = ScanOptions.resolve(options)
    return run_job("scan", _scan, transfers, settings, also_reads=[settings.exclude])


def _scan(data: Any, engine: SparkEngine, options: ScanOptions, step: Steps) -> Outcome:
    step("Read the ledger")
    transfers = read_transfers(data, engine, options, options.exclude)
    blocks, dropped = transfers.to_blocks(engine, drop_bad_rows=options.drop_bad_rows)
    findings, account_files = scan_blocks(
        engine,
        blocks,
        window=read_duration(options.window),
        seed=options.seed,
        max_cases=options.max_cases,
        step=step,
    )

    step("Gather the evidence")
    spark = engine.spark
    evidence = _evidence(transfers, spark.createDataFrame(findings.pairs)).localCheckpoint()
    cases = _with_totals(findings, evidence)
    accounts = engine.read_files(account_files)
    if not _amounts_add_up(transfers):
        unknown = sql.lit(None).cast("double")
        accounts = accounts.withColumns({"amount_sent": unknown, "amount_received": unknown})
    tables = {
        "cases": engine.small_table(cases),
        "members": engine.small_table(findings.members),
        "evidence": evidence,
        "accounts": accounts.localCheckpoint(),
        "mass_fans": engine.small_table(findings.mass_fans),
        "motifs": engine.small_table(findings.motifs),
    }

    step("Draw the report")
    notes = list(findings.notes)
    if options.exclude is not None and not dropped["excluded account"]:
        notes.append(
            "No account in the --exclude list is in this ledger. Check how ids are spelled."
        )
    report = render_page(
        findings,
        cases,
        _shown_rows(evidence, cases),
        source=transfers.table.source,
        window=options.window,
        zone=str(spark.conf.get("spark.sql.session.timeZone")),
        dropped=dropped,
        notes=notes,
    )
    inputs = {"transfers": transfers.describe()}
    return Outcome(
        tables, report, inputs, findings.metrics, dict(dropped), findings.cut_short, notes
    )


def _evidence(transfers: Rows, pairs: DataFrame) -> DataFrame:
    """Return the ledger's own rows for each case."""
    in_case = sql.col("time").between(sql.col("first_time"), sql.col("last_time"))
    # As one condition, since Spark would push a test of `skip` alone down below the join.
    rows = transfers.rows(pairs).where(sql.when(in_case, sql.col("skip").isNull()))
    if "id" not in transfers.columns:
        # An id from the transfer itself, which no reordering changes. Its twins are numbered.
        facts = sql.struct("src", "dst", sql.unix_micros("time"), "amount", "currency")
        contents = sql.substring(sql.sha2(sql.to_json(facts), 256), 1, 16)
        originals = map(transfers.table.column, range(len(transfers.table.names)))
        twins = Window.partitionBy("id").orderBy(sql.struct(*originals).cast("string"))
        copy = sql.row_number().over(twins)
        numbered = sql.concat_ws("-", "id", sql.nullif(copy, sql.lit(1)))
        rows = rows.withColumn("id", contents).withColumn("id", numbered)
    fixed = ["case_id", "id", "src", "dst", "time", "amount", "currency"]
    return rows.select(*fixed, *transfers.other_columns(fixed))


def _with_totals(findings: Findings, evidence: DataFrame) -> pa.Table:
    """Add each case's count and sum of transfers. A sum over several currencies is null."""
    is_one_currency = sql.count_distinct(sql.nvl("currency", sql.lit(""))) == 1
    exact_sum = sql.try_sum(sql.col("amount").cast("decimal(38, 10)"))  # the same in any order
    totals = evidence.groupBy("case_id").agg(
        sql.count("*").alias("n_transfers"),
        sql.when(is_one_currency, exact_sum.cast("double")).alias("amount"),
        sql.when(is_one_currency, sql.max("currency")).alias("currency"),
    )
    cases = findings.cases.join(totals.toArrow(), "case_id").sort_by("rank")
    if len(cases) < len(findings.cases):
        raise InputError(
            "The ledger changed while it was being scanned, so some evidence is gone. Scan a "
            "snapshot of it, or a checkpointed DataFrame."
        )
    cases = cases.append_column("status", pa.repeat("new", len(cases)))
    return cases.select(
        [
            *("case_id", "rank", "typology", "score", "q_value", "status", "first_time"),
            *("last_time", "n_accounts", "n_transfers", "amount", "currency", "reason"),
        ]
    )


def _amounts_add_up(transfers: Rows) -> bool:
    """Say whether the ledger has amounts, all in one currency."""
    if "amount" not in transfers.columns:
        return False
    if "currency" not in transfers.columns:
        return True
    currencies = transfers.rows().where(sql.col("skip").isNull()).select("currency").distinct()
    return currencies.limit(2).count() < 2


def _shown_rows(evidence: DataFrame, cases: pa.Table) -> pa.Table:
    """Collect the earliest rows of the cases that the report draws."""
    place = sql.row_number().over(Window.partitionBy("case_id").orderBy("time", "src", "dst", "id"))
    shown = evidence.where(sql.col("case_id").isin(cases["case_id"][:MOST_CASES].to_pylist()))
    rows = shown.select(
        "case_id", "id", "src", "dst", "time", "amount", "currency", place.alias("n")
    )
    return rows.where(sql.col("n") <= MOST_TRANSFERS).toArrow().sort_by("n")
