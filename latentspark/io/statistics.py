"""What each pair of accounts did before the lookback, and the Delta table that saves it.

The table is only a shortcut. It is used while a checksum shows that the ledger still has the very
rows that it sums up, so late rows, corrections and other reading options cannot go unnoticed.
"""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql

from latentspark.engine.locations import spark_path
from latentspark.errors import InputError
from latentspark.io.delta import SPARK_ERRORS, is_conflict, open_table
from latentspark.io.rows import Rows
from latentspark.io.transfers import between
from latentspark.io.values import as_key
from latentspark.units import DAY

FORMAT_VERSION = 1
SUFFIX = "-statistics"
REFRESH = 14 * DAY  # until the table is this far behind, summing the days since is cheaper


@dataclass(frozen=True)
class _Manifest:
    """What a version of the table sums up. It is the metadata of the commit that wrote it."""

    through: int
    reading: str
    n_transfers: int
    checksum: int
    format_version: int = FORMAT_VERSION


def pair_key() -> Column:
    """Hash two accounts, whichever of them pays."""
    return sql.xxhash64(sql.least("src", "dst"), sql.greatest("src", "dst"))


def _transfers(ledger: Rows, opens: int | None, closes: int) -> DataFrame:
    """Return the rows of a period, whatever --exclude and --rates say tonight."""
    rows = between(ledger, opens, closes).keyed.withColumns(ledger.values)
    # Of the columns as they stand, which is several times faster than reading them.
    places = {place for role, some in ledger.columns.items() if role != "id" for place in some}
    hashed = sql.xxhash64(*map(ledger.table.column, sorted(places)))
    # Short enough that the sum over 60 billion rows cannot overflow.
    return rows.where("time is not null").withColumn("checksum", sql.shiftright(hashed, 36))


def _reading(ledger: Rows) -> str:
    """Hash the way in which the columns are read."""
    keys = [as_key(ledger.table, ledger.columns[end]) for end in ("src", "dst")]
    zone = ledger.keyed.sparkSession.conf.get("spark.sql.session.timeZone")
    return hashlib.sha256(repr([keys, ledger.values, zone]).encode()).hexdigest()[:16]


def _by_pair(transfers: DataFrame) -> DataFrame:
    """Give each transfer the columns of the statistics, as a pair's only one.

    Rows that are no transfer have no `pair`, and count only toward the checksum.
    """
    return transfers.select(
        sql.when(sql.expr("broken is null and src != dst"), pair_key()).alias("pair"),
        "currency",
        sql.lit(1).cast("long").alias("n_transfers"),
        sql.abs("amount").alias("volume"),
        sql.nvl(sql.abs("amount"), sql.lit(float("inf"))).alias("largest"),
        sql.col("time").alias("first_time"),
        "checksum",
    )


def _merged(parts: DataFrame) -> DataFrame:
    return parts.groupBy("pair", "currency").agg(
        sql.sum("n_transfers").alias("n_transfers"),
        sql.sum("volume").alias("volume"),
        sql.max("largest").alias("largest"),
        sql.min("first_time").alias("first_time"),
        sql.sum("checksum").alias("checksum"),
    )


def _totals(rows: DataFrame, n_transfers: Column) -> tuple[int, int]:
    count, checksum = rows.select(sql.sum(n_transfers), sql.sum("checksum")).collect()[0]
    return count or 0, checksum or 0


def earlier_pairs(ledger: Rows, opens: int, history: str | None) -> tuple[DataFrame, str]:
    """Return statistics of the transfers up to `opens`, in one or more rows for each pair.

    With a history they are kept beside it. Also says what became of the saved ones: "none",
    "built", "reused", "advanced", "rebuilt", or "later" if they reach beyond `opens`.
    """
    whole = _by_pair(_transfers(ledger, None, opens))
    if history is None:
        return whole, "none"
    location = history.rstrip("/") + SUFFIX
    save = partial(_save, through=opens, reading=_reading(ledger), location=location)
    found = _saved(whole.sparkSession, location)
    if found is None:
        return save(whole), "built"
    saved, manifest = found
    if manifest.through > opens:
        return whole, "later"
    totals = _totals(_transfers(ledger, None, manifest.through), sql.lit(1))
    if manifest != _Manifest(manifest.through, _reading(ledger), *totals):
        return save(whole), "rebuilt"
    parts = saved.unionByName(_by_pair(_transfers(ledger, manifest.through, opens)))
    if opens - manifest.through < REFRESH:
        return parts, "reused"
    return save(parts), "advanced"


def _saved(spark: SparkSession, location: str) -> tuple[DataFrame, _Manifest] | None:
    """Return the last version written, which no other run can change under this one."""
    table = open_table(spark, location)
    if table is None:
        return None
    if not {"pair", "checksum"} <= set(table.columns):
        raise InputError(
            f"{location} is where a scan keeps its statistics, and holds another table. Give "
            "--history another name."
        )
    quoted = spark_path(location).replace("`", "``")
    commits = spark.sql(f"DESCRIBE HISTORY delta.`{quoted}` LIMIT 100").collect()
    for commit in commits:
        if commit.operation.startswith(("OPTIMIZE", "VACUUM")):
            continue
        with suppress(TypeError, ValueError):
            manifest = _Manifest(**json.loads(commit.userMetadata))
            if manifest.format_version == FORMAT_VERSION:
                reader = spark.read.format("delta").option("versionAsOf", commits[0].version)
                return reader.load(spark_path(location)), manifest
        break
    return None


def _save(parts: DataFrame, through: int, reading: str, location: str) -> DataFrame:
    statistics = _merged(parts).localCheckpoint()
    manifest = _Manifest(through, reading, *_totals(statistics, sql.col("n_transfers")))
    writer = statistics.write.format("delta").mode("overwrite").option("overwriteSchema", True)
    try:
        writer.option("userMetadata", json.dumps(asdict(manifest))).save(spark_path(location))
    except SPARK_ERRORS as error:
        if not is_conflict(error):  # the other run's statistics will do as well
            raise
    return statistics
