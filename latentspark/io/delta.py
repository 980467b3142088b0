"""Delta tables that a job keeps for itself from run to run."""

import os
import re
from contextlib import suppress

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from latentspark.engine.locations import local_path, spark_path
from latentspark.engine.session import require_delta
from latentspark.errors import InputError

SPARK_ERRORS = (PySparkException, Py4JJavaError)
_NO_TABLE = re.compile(
    "PATH_NOT_FOUND|DELTA_(TABLE_NOT_FOUND|MISSING_DELTA_TABLE|PATH_DOES_NOT_EXIST|SCHEMA_NOT_SET|"
    "READ_TABLE_WITHOUT_COLUMNS|MISSING_TRANSACTION_LOG|EMPTY_DIRECTORY)"
)
_CONFLICT = re.compile(
    r"DELTA_(CONCURRENT|PROTOCOL_CHANGED|METADATA_CHANGED|PATH_EXISTS|LOG_ALREADY)|"
    r"Concurrent\w+Exception|ProtocolChangedException"
)


def open_table(spark: SparkSession, location: str) -> DataFrame | None:
    """Return the table at a path, or None if nothing has been committed there."""
    require_delta(spark)
    if path := local_path(location):
        entries = [name for name in _entries(path) if not name.startswith(".")]
        if os.path.isfile(path) or (entries and "_delta_log" not in entries):
            raise InputError(
                f"{location} holds something other than a Delta table. Give --history a new folder."
            )
        if not any(name[0].isdigit() for name in _entries(f"{path}/_delta_log")):
            return None
    try:
        table = spark.read.format("delta").load(spark_path(location))
        return table if table.columns else None
    except SPARK_ERRORS as error:
        if _NO_TABLE.search(str(error)):
            return None
        raise


def table_name(path: str) -> str:
    """Name the Delta table at a path, for SQL."""
    return f"delta.`{path.replace('`', '``')}`"


def pinned(spark: SparkSession, location: str) -> DataFrame:
    """Return a table as it is now. Otherwise each query would see the latest version."""
    path = spark_path(location)
    (last,) = spark.sql(f"DESCRIBE HISTORY {table_name(path)} LIMIT 1").select("version").collect()
    return spark.read.format("delta").option("versionAsOf", last.version).load(path)


def _entries(folder: str) -> list[str]:
    with suppress(FileNotFoundError, NotADirectoryError):
        return os.listdir(folder)
    return []


def is_conflict(error: Exception) -> bool:
    """Say whether a write failed because another got there first."""
    return bool(_CONFLICT.search(str(error)))
