"""The ledger's own rows for some cases, and what they add up to."""

import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as sql

from latentspark.io.money import Money
from latentspark.io.rows import Rows

_FIXED = ["case_id", "id", "src", "dst", "time", "amount", "currency"]


def gather_evidence(transfers: Rows, pairs: DataFrame) -> DataFrame:
    """Return the rows of each case's `pairs` from their `first_time` to their `last_time`."""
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
    return rows.select(*_FIXED, *transfers.other_columns(_FIXED))


def pair_totals(evidence: DataFrame, money: Money) -> pa.Table:
    """Count and sum each case's transfers by pair and currency. The sums are exact decimals."""
    exact = sql.try_sum(money.value("amount").try_cast("decimal(38, 10)"))  # the same in any order
    by_pair = evidence.groupBy("case_id", "src", "dst", money.currency().alias("unit"))
    return by_pair.agg(sql.count("*").alias("n_transfers"), exact.alias("amount")).toArrow()


def relabeled(evidence: DataFrame, ids: DataFrame) -> DataFrame:
    """Keep the cases whose ids are in the first column of `ids`, under those in the second."""
    old, new = (ids[name] for name in ids.columns)
    rows = evidence.join(sql.broadcast(ids), evidence["case_id"] == old, how="inner")
    others = [evidence[f"`{name.replace('`', '``')}`"] for name in evidence.columns[1:]]
    return rows.select(new.alias("case_id"), *others)


def earliest_rows(evidence: DataFrame, case_ids: list[str], most: int) -> pa.Table:
    """Collect the earliest rows of some cases, numbered by `n`."""
    place = sql.row_number().over(Window.partitionBy("case_id").orderBy("time", "src", "dst", "id"))
    rows = evidence.where(sql.col("case_id").isin(case_ids)).select(*_FIXED, place.alias("n"))
    return rows.where(sql.col("n") <= most).toArrow().sort_by("n")
