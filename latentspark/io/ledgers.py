"""A ledger's transfers as blocks for the scan: in one currency, and with their pairs' past."""

from collections import Counter
from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from latentspark.engine.blocks import Block
from latentspark.engine.spark import SparkEngine
from latentspark.io.money import Money
from latentspark.io.rows import BAD_AMOUNT, BAD_TIME, BROKEN_LINE, Rows
from latentspark.io.statistics import pair_key
from latentspark.io.tables import reading

_MOST_TO_BROADCAST = 4_000_000  # transfers, whose pairs then take up to about 300 MB


def ledger_blocks(
    transfers: Rows,
    money: Money,
    earlier: DataFrame | None,
    engine: SparkEngine,
    *,
    n_rows: int,
    earlier_names: Sequence[str],
    drop_bad_rows: bool,
) -> tuple[list[Block], Counter[str]]:
    """Return blocks of `time` and `amount`, and the rows left out by reason.

    Where currencies are mixed, `unit` tells them apart. With `earlier` statistics, the three
    `earlier_names` hold the pair's volume, largest amount and first time, or NaN.
    """
    rows = transfers.rows()
    columns = [sql.unix_micros("time").alias("time"), money.value("amount").alias("amount")]
    if money.is_mixed:
        columns.append(sql.hash("currency").alias("unit"))
    if earlier is not None:
        rows = rows.select(
            "src", "dst", "skip", "time", "amount", "currency", pair_key().alias("pair")
        )
        how = "broadcast" if n_rows <= _MOST_TO_BROADCAST else "shuffle_hash"
        wanted = earlier.join(rows.select("pair").hint(how), "pair", how="left_semi")
        rows = rows.join(_totals(wanted, money).hint(how), "pair", how="left")
        is_comparable = sql.hash(money.currency()) == sql.col("only_unit")
        largest = sql.when(is_comparable, sql.col("largest")).when(
            sql.col("first_time").isNotNull(), float("inf")
        )
        values = sql.col("volume"), largest, sql.unix_micros("first_time").cast("double")
        columns += [value.alias(name) for name, value in zip(earlier_names, values, strict=True)]
    with reading(transfers.table.source):
        blocks, dropped = engine.read_edges(rows.select("src", "dst", "skip", *columns))
    has_bad_rows = any(dropped[reason] for reason in (BROKEN_LINE, BAD_TIME, BAD_AMOUNT))
    if not blocks or (has_bad_rows and not drop_bad_rows):
        transfers.to_blocks(engine, drop_bad_rows=drop_bad_rows)  # raises, naming the cause
    return blocks, dropped + transfers.table.dropped


def _totals(earlier: DataFrame, money: Money) -> DataFrame:
    """Sum up the statistics of each pair. `only_unit` is null if it used several currencies."""
    unit = sql.hash(money.currency())
    return earlier.groupBy("pair").agg(
        sql.nvl(sql.sum(money.value("volume")), sql.lit(0.0)).alias("volume"),
        sql.max(sql.nvl(money.value("largest"), sql.lit(float("inf")))).alias("largest"),
        sql.min("first_time").alias("first_time"),
        sql.when(sql.min(unit) == sql.max(unit), sql.min(unit)).alias("only_unit"),
    )
