"""The history: a Delta table of each night's cases, to which a night is one commit."""

import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from pyspark.sql import Column, SparkSession, Window
from pyspark.sql import functions as sql

from latentspark.engine.locations import local_path, spark_path
from latentspark.engine.workspace import locked
from latentspark.errors import InputError
from latentspark.io.delta import SPARK_ERRORS, is_conflict, open_table

FORMAT_VERSION = 1
_OVERTAKEN = "another run has written to the history"


@dataclass(frozen=True)
class Reading:
    """What a run read of the history. `digest` stands for all of it; None if there is no table."""

    rows: pa.Table
    digest: int | None = None
    has_night: bool = False


def _digest() -> Column:
    return sql.nvl(
        sql.bit_xor(sql.xxhash64("as_of", "case_id", "status", "fingerprint")), sql.lit(0)
    )


@dataclass(frozen=True)
class History:
    """The table at `location`, as the run for the time `as_of` sees it."""

    spark: SparkSession
    location: str
    schema: pa.Schema
    as_of: int

    def _is_tonight(self) -> str:
        return f"as_of = timestamp_micros({self.as_of:d})"

    def read(self, since: int | None, judged: Collection[str]) -> Reading:
        """Read each night's first row, and each form of the cases that are recent or judged.

        A form that stood on many nights comes once from before tonight, and once from after.
        """
        table = open_table(self.spark, self.location)
        if table is None:
            return Reading(self.schema.empty_table())
        if not {"as_of", "case_id", "fingerprint", "format_version"} <= set(table.columns):
            raise InputError(
                f"{self.location} is a Delta table, but no history of scans. Give --history a new "
                "folder."
            )
        tonight = sql.bool_or(sql.expr(self._is_tonight()))
        digest, has_night, version = table.select(
            _digest(), tonight, sql.max("format_version")
        ).collect()[0]
        if (version or 0) > FORMAT_VERSION:
            raise InputError(
                f"{self.location} was written in a newer format. Upgrade latentspark to use it."
            )
        side = sql.sign(sql.unix_micros("as_of") - self.as_of)
        forms = Window.partitionBy("case_id", "fingerprint", "n_transfers", side).orderBy("as_of")
        is_wanted = sql.lit(True) if since is None else sql.unix_micros("last_time") >= since
        is_wanted |= sql.col("case_id").isin(list(judged)) | (sql.col("typology") == "unusual")
        rows = table.where(is_wanted | (sql.col("rank") == 1))
        rows = rows.withColumn("copy", sql.row_number().over(forms)).where("copy = 1 or rank = 1")
        return Reading(rows.select(*self.schema.names).toArrow(), digest, bool(has_night))

    def commit(self, rows: pa.Table, reading: Reading) -> bool:
        """Make these the night's rows. Return False, and write nothing, if `reading` is stale."""
        frame = self.spark.createDataFrame(rows).withColumn(
            "format_version", sql.lit(FORMAT_VERSION)
        )
        with self._local_lock():
            table = open_table(self.spark, self.location)
            if (table is None) != (reading.digest is None):
                return False
            mode, options = "errorifexists", {}
            if table is not None:
                # Read within the write's own transaction, which any later commit then fails too.
                now = sql.broadcast(table.select(_digest().alias("digest")))
                is_fresh = sql.assert_true(
                    sql.col("digest") == sql.lit(reading.digest), _OVERTAKEN
                ).isNull()
                frame, mode = frame.crossJoin(now).where(is_fresh).drop("digest"), "append"
            if reading.has_night:
                mode, options = "overwrite", {"replaceWhere": self._is_tonight()}
            writer = frame.coalesce(1).write.format("delta").mode(mode).options(**options)
            try:
                writer.save(spark_path(self.location))
            except SPARK_ERRORS as error:
                if is_conflict(error) or _OVERTAKEN in str(error):
                    return False
                raise
        return True

    @contextmanager
    def _local_lock(self) -> Iterator[None]:
        """Take turns on a local disk, where Delta's own commit is not atomic among processes."""
        with ExitStack() as stack:
            if path := local_path(self.location):
                try:
                    os.makedirs(f"{path}/_delta_log", exist_ok=True)
                except OSError as error:
                    raise InputError(f"Cannot write --history ({error}). Give another.") from None
                with suppress(OSError):  # mounted object stores have no locks
                    stack.enter_context(locked(Path(path)))
            yield
