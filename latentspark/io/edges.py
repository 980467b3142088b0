"""A graph's edges: which columns are which, and which rows count."""

import re
from dataclasses import replace
from typing import Any

from pyspark.sql import functions as sql

from latentspark.engine.spark import SparkEngine
from latentspark.io.rows import (
    BAD_WEIGHT,
    NEGATIVE_WEIGHT,
    Rows,
    asked_names,
    find_columns,
    keyed,
    skip_reason,
)
from latentspark.io.tables import read_table, reading
from latentspark.io.values import as_number
from latentspark.options import EdgeOptions

ROLES = ("src", "dst", "weight")


def read_edges(
    data: Any, engine: SparkEngine, options: EdgeOptions, *, as_pairs: bool = False
) -> Rows:
    """Read edges; or `as_pairs`, a side table of pairs, laid out like them or as src and dst."""
    known = [*asked_names(options, ROLES), *ROLES]
    table = read_table(
        data, engine, replace(options, no_header=False) if as_pairs else options, known
    )
    if as_pairs and table.find("src") is not None:
        options = replace(options, src=None, dst=None, no_header=False)
    # No header names a column with a number, so such a first line is an edge.
    is_data = table.sep and all(re.fullmatch(r"\d+(_1)?", name.strip()) for name in table.names[:2])
    if (as_pairs and options.no_header) or (is_data and not options.no_header):
        options = replace(options, no_header=True)
        table = read_table(data, engine, options)
    roles = ROLES[:2] if as_pairs else ROLES
    positions = {"src": "1", "dst": "2", "weight": "3"} if options.no_header else {}
    columns = find_columns(table, options, roles, positions, n_required=2)
    values, skip = {}, skip_reason("no node", "self-loop")
    with reading(table.source):
        if "weight" in columns:
            values["weight"] = as_number(table, columns["weight"][0], options.decimal)
            weight = sql.col("weight")
            skip = skip.when(weight.isNull(), BAD_WEIGHT).when(weight < 0, NEGATIVE_WEIGHT)
            skip = skip.when(weight == 0, "zero weight")
        return Rows("edge", table, keyed(table, columns), values, skip, columns)
