"""Seals: proof from a ledger's files, without reading them, that its old rows are as they were.

Equal seals mean equal rows. Seals that differ prove nothing, since files may only have been
compacted.
"""

import hashlib
import os
from dataclasses import replace
from typing import Any

from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as sql

from latentspark.engine.locations import spark_path
from latentspark.io.delta import SPARK_ERRORS, table_name
from latentspark.io.files import is_delta, is_here, is_in_catalog
from latentspark.io.rows import Rows
from latentspark.io.transfers import between


def digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def seal(data: Any, ledger: Rows, through: int) -> str | None:
    """Return a seal on the rows up to a time, or None if `data` is no Delta table or Parquet.

    A DataFrame or a view has none: its files do not say what is made of them.
    """
    if not isinstance(data, str | os.PathLike) or ledger.table.sep:
        return None
    old = between(replace(ledger, keyed=ledger.table.frame), None, through).keyed
    try:
        detail = _delta_detail(old.sparkSession, os.fspath(data))
        if detail is None:
            return _by_place(old)
        # Delta never changes a file, and its log leaves out those that have no row so old. A
        # deletion vector, though, removes rows from a file that keeps its name.
        if "deletionVectors" in detail.tableFeatures:
            files = _by_place(old)
        else:
            files = "".join(sorted(old.inputFiles()))
        return digest(detail.id, sorted(detail.properties.items()), files) if files else None
    except SPARK_ERRORS:  # a view, or a format that does not tell where its rows lie
        return None


def _delta_detail(spark: SparkSession, source: str) -> Row | None:
    if is_in_catalog(spark, source):
        name = source  # which Spark has just parsed as a table's name, and nothing more
    elif is_delta(spark, source):
        name = table_name(spark_path(source) if is_here(source) else source)
    else:
        return None
    (detail,) = spark.sql(f"DESCRIBE DETAIL {name}").collect()
    return detail if detail.format == "delta" else None


def _by_place(rows: DataFrame) -> str:
    """Hash where each row lies, which takes no column but the time."""
    facts = ("file_path", "file_size", "file_modification_time", "row_index")
    place = sql.xxhash64(*(sql.col(f"_metadata.{fact}") for fact in facts))
    return digest(*rows.select(sql.count("*"), sql.bit_xor(place)).collect()[0])
