"""What pairs and accounts did before the lookback, and the Delta table that saves it.

The table is only a shortcut. It is used while a seal or else a checksum shows that the ledger
still has the very rows that it sums up, so late rows, corrections and other reading options cannot
go unnoticed.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql

from latentspark.engine.locations import spark_path
from latentspark.engine.session import setting
from latentspark.engine.spark import SparkEngine
from latentspark.errors import InputError
from latentspark.io.delta import SPARK_ERRORS, is_conflict, open_table, pinned
from latentspark.io.rows import BAD_AMOUNT, Rows
from latentspark.io.seals import digest, seal
from latentspark.io.transfers import between
from latentspark.io.values import as_key
from latentspark.units import DAY

SUFFIX = "-statistics"
REFRESH = 14 * DAY  # until the table is this far behind, summing the days since is cheaper
_FORMAT = "latentspark.statistics.2"  # a table in any other is built anew


class Manifest(NamedTuple):
    """What the table sums up. It is kept in the schema, which Delta gives without a query."""

    through: int
    reading: str
    n_rows: int
    checksum: int
    seal: str | None


class Saved(NamedTuple):
    """The table at `location`, if it has statistics that this release can use."""

    location: str
    table: DataFrame | None = None
    manifest: Manifest | None = None


def open_saved(spark: SparkSession, history: str | None) -> Saved | None:
    """Return the last version written, which no other run can change under this one."""
    if history is None:
        return None
    location = history.rstrip("/") + SUFFIX
    table = open_table(spark, location)
    if table is None:
        return Saved(location)
    if not {"pair", "checksum"} <= set(table.columns):
        raise InputError(
            f"{location} is where a scan keeps its statistics, and holds another table. Give "
            "--history another name."
        )
    table = pinned(spark, location)
    found = table.schema["pair"].metadata.get(_FORMAT)
    return Saved(location, table, Manifest(*json.loads(found))) if found else Saved(location)


def pair_key() -> Column:
    """Hash two accounts, whichever of them pays."""
    return sql.xxhash64(sql.least("src", "dst"), sql.greatest("src", "dst"))


@dataclass(frozen=True)
class Statistics:
    """Tallies of a ledger's rows up to `opens`, one or more for each pair and each account.

    `data` is what the ledger was read from, and `excluded` the accounts that it leaves out.
    """

    engine: SparkEngine
    data: Any
    ledger: Rows
    excluded: DataFrame | None
    opens: int

    def read[Answer](
        self, saved: Saved | None, consume: Callable[[DataFrame], Answer]
    ) -> tuple[Answer, dict[str, str]]:
        """Hand `consume` the tallies, and then save them if that is due. Also return metrics."""
        if saved is None:
            return consume(self._whole()), {"statistics": "none"}
        location, table, last = saved
        if table is None or last is None:
            return self._renew(location, None, consume), {"statistics": "built"}
        if last.through > self.opens:
            return consume(self._whole()), {"statistics": "later"}
        pairs, accounts = _tallies(self._rows(last.through, self.opens))
        tallies = table.unionByName(pairs).unionByName(accounts)
        is_due = self.opens - last.through >= REFRESH
        if is_due:
            _ = self._seal  # before the proof, so that no change can slip between the two
        if (proof := self._proof(last)) is None:
            return self._renew(location, None, consume), {"statistics": "rebuilt"}
        answer = self._renew(location, tallies, consume) if is_due else consume(tallies)
        return answer, {"statistics": "advanced" if is_due else "reused", "proved_by": proof}

    def _rows(self, opens: int | None, closes: int) -> DataFrame:
        ledger = self.ledger
        # Of the columns as they stand, which is several times faster than reading them.
        hashed = sql.xxhash64(*map(ledger.table.column, self._places))
        rows = between(ledger, opens, closes).rows().where("time is not null")
        # Short enough that the sum over 60 billion rows cannot overflow.
        return rows.withColumn("checksum", sql.shiftright(hashed, 36))

    def _whole(self) -> DataFrame:
        pairs, accounts = map(_merged, _tallies(self._rows(None, self.opens)))
        return pairs.unionByName(accounts)

    @property
    def _places(self) -> list[int]:
        used = (some for role, some in self.ledger.columns.items() if role != "id")
        return sorted({place for some in used for place in some})

    @cached_property
    def _reading(self) -> str:
        """Hash the way in which the columns are read, and the accounts that are left out."""
        table, values = self.ledger.table, self.ledger.values
        keys = [as_key(table, self.ledger.columns[end]) for end in ("src", "dst")]
        zone = setting(self.engine.spark, "spark.sql.session.timeZone")
        excluded = None
        if self.excluded is not None:
            excluded = self.excluded.select(sql.bit_xor(sql.xxhash64("account"))).collect()[0][0]
        return digest(keys, values, [table.names[at] for at in self._places], zone, excluded)

    @cached_property
    def _seal(self) -> str | None:
        """The seal on the rows up to `opens`, as they were when it was first asked for."""
        return seal(self.data, self.ledger, self.opens)

    def _proof(self, last: Manifest) -> str | None:
        """Say what shows that the rows summed up are still the ledger's, or None if they aren't."""
        if last.reading != self._reading:
            return None
        if last.seal and last.seal == seal(self.data, self.ledger, last.through):
            return "files"
        totals = _totals(self._rows(None, last.through), sql.lit(1))
        return "checksum" if totals == (last.n_rows, last.checksum) else None

    def _renew[Answer](
        self, location: str, tallies: DataFrame | None, consume: Callable[[DataFrame], Answer]
    ) -> Answer:
        """Sum up some tallies, or else all the old rows; consume the result, and save it."""
        sealed = self._seal
        summed = self.engine.hold(self._whole() if tallies is None else _merged(tallies))
        answer = consume(summed)
        if sealed and sealed != seal(self.data, self.ledger, self.opens):
            sealed = None  # the ledger was written to meanwhile
        totals = _totals(summed.where("account is null"), sql.col("n_transfers"))
        manifest = json.dumps(Manifest(self.opens, self._reading, *totals, sealed))
        # In order, so that a task looks up its pairs in few of the files.
        summed = summed.orderBy("pair", "account").withMetadata("pair", {_FORMAT: manifest})
        writer = summed.write.format("delta").mode("overwrite").option("overwriteSchema", True)
        try:
            writer.save(spark_path(location))
        except SPARK_ERRORS as error:
            if not is_conflict(error):  # the other run's statistics will do as well
                raise
        return answer


def _tallies(rows: DataFrame) -> tuple[DataFrame, DataFrame]:
    """Tally each row for its pair, and for each of its accounts.

    A row that is no transfer has no `pair`, and counts only toward the totals.
    """
    is_transfer = sql.nvl(sql.col("skip") == BAD_AMOUNT, sql.lit(True))
    shared = (
        sql.lit(1).cast("long").alias("n_transfers"),
        sql.unix_micros("time").alias("first_time"),
    )
    pairs = rows.select(
        sql.when(is_transfer, pair_key()).alias("pair"),
        sql.lit(None).cast("string").alias("account"),
        "currency",
        *shared,
        sql.abs("amount").alias("volume"),
        sql.nvl(sql.abs("amount"), sql.lit(float("inf"))).alias("largest"),
        "checksum",
    )
    account = sql.explode(sql.array("src", "dst")).alias("account")
    accounts = rows.where(is_transfer).select(account, *shared)
    kinds = {name: kind for name, kind in pairs.dtypes if name not in accounts.columns}
    return pairs, accounts.withColumns({name: sql.lit(None).cast(kinds[name]) for name in kinds})


def _merged(tallies: DataFrame) -> DataFrame:
    return tallies.groupBy("pair", "account", "currency").agg(
        sql.sum("n_transfers").alias("n_transfers"),
        sql.min("first_time").alias("first_time"),
        sql.sum("volume").alias("volume"),
        sql.max("largest").alias("largest"),
        sql.sum("checksum").alias("checksum"),
    )


def _totals(rows: DataFrame, n_rows: Column) -> tuple[int, int]:
    count, checksum = rows.select(sql.sum(n_rows), sql.sum("checksum")).collect()[0]
    return count or 0, checksum or 0
