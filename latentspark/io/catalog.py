"""A result's tables as Delta tables in a catalog."""

import re
from collections.abc import Mapping

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from latentspark.engine.session import require_delta
from latentspark.errors import InputError

_RUN = "latentspark.started"  # the property that marks a table as ours to replace


def check_prefix(spark: SparkSession, prefix: str) -> None:
    """Refuse a `--tables` that is no name, or whose schema does not exist."""
    parts = re.fullmatch(r"(?:((?:(?:\w+|`[^`]+`)\.)*?(?:\w+|`[^`]+`))\.)?\w+", prefix, re.ASCII)
    if not parts:
        raise InputError(f"--tables must be a name such as main.aml.scan, not {prefix!r}.")
    require_delta(spark)
    try:
        is_there = not parts[1] or spark.catalog.databaseExists(parts[1])
    except AnalysisException:
        is_there = False
    if not is_there:
        raise InputError(f"There is no schema {parts[1]}. Create it, or give --tables another.")


def save_tables(tables: Mapping[str, DataFrame], prefix: str, started: str) -> None:
    """Write each table as PREFIX_name, in one commit each. Only our own are ever replaced."""
    spark = next(iter(tables.values())).sparkSession
    check_prefix(spark, prefix)
    for name in (f"{prefix}_{name}" for name in tables):
        if spark.catalog.tableExists(name):
            properties = spark.sql("SHOW TBLPROPERTIES IDENTIFIER(:name)", {"name": name})
            if _RUN not in dict(properties.collect()):
                raise InputError(
                    f"The table {name} is not part of a result. Give --tables another prefix."
                )
    for name, frame in tables.items():
        writer = frame.writeTo(f"{prefix}_{name}").using("delta").tableProperty(_RUN, started)
        for key, value in delta_properties(frame).items():
            writer = writer.tableProperty(key, value)
        writer.createOrReplace()


def delta_properties(frame: DataFrame) -> dict[str, str]:
    """Return what Delta needs to be told, if it is to take the frame's column names."""
    is_odd = re.search(r"[ ,;{}()=\t\n]", "".join(frame.columns))
    return {"delta.columnMapping.mode": "name"} if is_odd else {}
