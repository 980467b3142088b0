"""The history: a Delta table of each night's cases, to which a night is one commit."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import reduce
from operator import xor
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as sql

from latentspark.engine.cluster import require_reach
from latentspark.engine.leftovers import locked
from latentspark.engine.locations import local_path, spark_path
from latentspark.engine.session import is_on_this_machine
from latentspark.engine.workspace import open_workspace
from latentspark.errors import InputError
from latentspark.io.delta import SPARK_ERRORS, is_conflict, open_table

FORMAT_VERSION = 1
MOST_JUDGED = 10_000  # cases to learn from; the latest are read
FEW_ROWS = 5_000  # in a history, which are quicker to read than to sift by account
_OVERTAKEN = "another run has written to the history"


@dataclass(frozen=True)
class Outline:
    """A history at one moment.

    Attributes
    ----------
    nights
        In order, each night's `as_of`, `lookback`, `ledger_rows`, `scanned_rows` and `n_cases`.
    digest
        Stands for all of its rows. None if there is no table.
    """

    nights: list[dict[str, Any]] = field(default_factory=list)
    digest: int | None = None
    table: DataFrame | None = None


class Wanted(NamedTuple):
    """What of a history can bear on one night.

    Attributes
    ----------
    accounts, near
        The members of the night's cases, and the first and last time that their kin can reach.
    judged
        The ids of the cases that have a verdict.
    n_nights
        How many nights' patches.
    """

    as_of: int
    accounts: Collection[str]
    near: tuple[int, int]
    judged: Collection[str] = ()
    n_nights: int = 0


def _digest() -> Column:
    hashed = sql.xxhash64("as_of", "case_id", "status", "fingerprint")
    return sql.nvl(sql.bit_xor(hashed), sql.lit(0)).alias("digest")


@dataclass(frozen=True)
class History:
    """The table at `location`."""

    spark: SparkSession
    location: str
    schema: pa.Schema

    def outline(self) -> Outline:
        table = open_table(self.spark, self.location)
        if table is None:
            self._check_place()
            return Outline()
        if not {"as_of", "case_id", "fingerprint", "format_version"} <= set(table.columns):
            raise InputError(
                f"{self.location} is a Delta table, but no history of scans. Give --history a new "
                "folder."
            )
        facts = ("lookback", "ledger_rows", "scanned_rows", "format_version")
        by_night = table.groupBy(sql.unix_micros("as_of").alias("as_of")).agg(
            *(sql.max(name).alias(name) for name in facts if name in table.columns),
            sql.count("*").alias("n_cases"),
            _digest(),
        )
        nights = sorted((row.asDict() for row in by_night.collect()), key=lambda row: row["as_of"])
        if any(night["format_version"] > FORMAT_VERSION for night in nights):
            raise InputError(
                f"{self.location} was written in a newer format. Upgrade latentspark to use it."
            )
        return Outline(nights, reduce(xor, (night["digest"] for night in nights), 0), table)

    def _check_place(self) -> None:
        """Refuse to begin a history in a folder that would be lost with this machine."""
        if (path := local_path(self.location)) is None:
            return
        if name := re.fullmatch(r"(\w+(?:\.\w+)?)\.\w+", self.location, re.ASCII):
            with suppress(AnalysisException):
                if self.spark.catalog.databaseExists(name[1]):
                    raise InputError(
                        f"--history takes a path, and {self.location} is a table's name. Give a "
                        "folder on storage that lasts, such as /Volumes/main/default/aml/cases."
                    )
        if not is_on_this_machine(self.spark):
            with open_workspace(os.path.dirname(path), on_one_machine=False) as trial:
                require_reach(self.spark, trial.location, "history")

    def read(self, outline: Outline, wanted: Wanted) -> pa.Table:
        """Read the forms of the cases that may be tonight's kin or are judged, and some patches.

        A form that stood on many nights comes once from before tonight, and once from after.
        Only judged cases keep their pairs' `features`.
        """
        if (table := outline.table) is None:
            return self.schema.empty_table()
        as_of = sql.unix_micros("as_of")
        is_near = sql.unix_micros("last_time") >= wanted.near[0]
        is_near &= sql.unix_micros("first_time") <= wanted.near[1]
        is_kin = is_near | (sql.col("typology") == "unusual")
        rows, is_judged = table, sql.lit(False)
        if sum(night["n_cases"] for night in outline.nights) > FEW_ROWS:
            sharing = self._sharing(table.where(is_kin), wanted.accounts)
            rows, is_kin = _marked(rows, sharing, "shares"), is_kin & sql.col("shares").isNotNull()
        if wanted.judged:
            judged = self._latest(table.where(as_of < wanted.as_of), wanted.judged)
            rows, is_judged = _marked(rows, judged, "judged"), sql.col("judged").isNotNull()
        before = [night["as_of"] for night in outline.nights if night["as_of"] < wanted.as_of]
        has_patches = (sql.col("rank") == 1) & as_of.isin(before[::-1][: wanted.n_nights])

        # A standing group at another time only lends its id, so its nearest form will do.
        form = sql.when(is_near | is_judged, sql.struct("fingerprint", "n_transfers"))
        side = sql.sign(as_of - wanted.as_of)
        order = sql.when(form.isNull(), sql.abs(as_of - wanted.as_of)).otherwise(as_of)
        is_first = sql.row_number().over(Window.partitionBy("case_id", form, side).orderBy(order))
        rows = rows.where(is_kin | is_judged | has_patches).withColumn("is_first", is_first == 1)
        rows = rows.where(sql.col("is_first") | has_patches)
        pairs = sql.transform(
            "pairs", lambda pair: pair.withField("features", sql.when(is_judged, pair.features))
        )
        patches = sql.when(has_patches, sql.col("patches"))
        return (
            rows.withColumns({"pairs": pairs, "patches": patches})
            .select(*self.schema.names)
            .toArrow()
        )

    def _listed(self, name: str, values: Collection[str]) -> DataFrame:
        column = pa.array(list(values), pa.string())
        return sql.broadcast(self.spark.createDataFrame(pa.table({name: column})))

    def _sharing(self, rows: DataFrame, accounts: Collection[str]) -> DataFrame:
        members = rows.select("case_id", sql.explode("members.account").alias("account"))
        shared = members.join(self._listed("account", accounts), "account", how="left_semi")
        return shared.select("case_id").distinct()

    def _latest(self, rows: DataFrame, case_ids: Collection[str]) -> DataFrame:
        rows = rows.join(self._listed("case_id", case_ids), "case_id", how="left_semi")
        seen = rows.groupBy("case_id").agg(sql.min("as_of").alias("seen"))
        return seen.orderBy(sql.desc("seen"), "case_id").limit(MOST_JUDGED).select("case_id")

    def commit(self, as_of: int, rows: pa.Table, outline: Outline) -> bool:
        """Make these the night's rows. Return False, and write nothing, if `outline` is stale."""
        frame = self.spark.createDataFrame(rows).withColumn(
            "format_version", sql.lit(FORMAT_VERSION)
        )
        with self._local_lock():
            table = open_table(self.spark, self.location)
            if (table is None) != (outline.digest is None):
                return False
            mode, options = "error", {}
            if table is not None:
                # Read within the write's own transaction, which any later commit then fails too.
                now = sql.broadcast(table.select(_digest()))
                is_fresh = sql.assert_true(
                    sql.col("digest") == sql.lit(outline.digest), _OVERTAKEN
                ).isNull()
                frame, mode = frame.crossJoin(now).where(is_fresh).drop("digest"), "append"
            if any(night["as_of"] == as_of for night in outline.nights):
                instant = pa.scalar(as_of, pa.timestamp("us", "UTC")).as_py().isoformat()
                # A literal, since Delta allows few functions here.
                mode, options = "overwrite", {"replaceWhere": f"as_of = timestamp '{instant}'"}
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


def _marked(rows: DataFrame, cases: DataFrame, mark: str) -> DataFrame:
    """Add a column that is null except in the rows of some cases."""
    return rows.join(sql.broadcast(cases.withColumn(mark, sql.lit(True))), "case_id", how="left")
