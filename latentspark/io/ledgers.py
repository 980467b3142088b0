"""A ledger on its way to the scan's tasks, in one currency, and its accounts on their way back."""

from collections import Counter

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from latentspark.engine.blocks import Block
from latentspark.engine.spark import SparkEngine
from latentspark.io.money import Money
from latentspark.io.rows import BAD_AMOUNT, BAD_TIME, BROKEN_LINE, Rows
from latentspark.io.statistics import pair_key
from latentspark.io.tables import reading


def _unit(money: Money) -> Column:
    return sql.hash(money.currency()).alias("unit")


def ledger_blocks(
    transfers: Rows, money: Money, engine: SparkEngine, *, with_keys: bool, drop_bad_rows: bool
) -> tuple[list[Block], Counter[str]]:
    """Return blocks of `time` and `amount`, and the rows left out by reason.

    Where currencies are mixed, `unit` tells them apart. `with_keys`, each transfer has its `unit`
    and the `key` of its pair's tallies.
    """
    columns = [sql.unix_micros("time").alias("time"), money.value("amount").alias("amount")]
    if money.is_mixed or with_keys:
        columns.append(_unit(money))
    if with_keys:
        columns.append(pair_key().alias("key"))
    with reading(transfers.table.source):
        blocks, dropped = engine.read_edges(transfers.rows().select("src", "dst", "skip", *columns))
    has_bad_rows = any(dropped[reason] for reason in (BROKEN_LINE, BAD_TIME, BAD_AMOUNT))
    if (dropped and not blocks) or (has_bad_rows and not drop_bad_rows):
        transfers.to_blocks(engine, drop_bad_rows=drop_bad_rows)  # raises, naming the cause
    return blocks, dropped + transfers.table.dropped


def in_common_currency(tallies: DataFrame, money: Money) -> DataFrame:
    """Give the statistics' tallies the columns that `scan.earlier` describes."""
    return tallies.select(
        sql.col("pair").alias("key"),
        "account",
        "n_transfers",
        "first_time",
        sql.nvl(money.value("volume"), sql.lit(0.0)).alias("volume"),
        sql.nvl(money.value("largest"), sql.lit(float("inf"))).alias("largest"),
        _unit(money),
    )


def amended_accounts(
    accounts: DataFrame, has_amounts: bool, probabilities: dict[str, float] | None
) -> DataFrame:
    """Blank the amounts if they could not be added up, and add `probability` if it is given."""
    unknown = sql.lit(None).cast("double")
    if not has_amounts:
        accounts = accounts.withColumns({"amount_sent": unknown, "amount_received": unknown})
    if not probabilities:
        return accounts if probabilities is None else accounts.withColumn("probability", unknown)
    known = pa.table({"account": list(probabilities), "probability": list(probabilities.values())})
    known = sql.broadcast(accounts.sparkSession.createDataFrame(known))
    return accounts.join(known, "account", how="left").fillna({"probability": 0.0})
