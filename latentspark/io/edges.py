"""A graph's edges: which columns are which, and which rows count."""

import re
from dataclasses import replace
from typing import Any

from pyspark.sql import functions as sql

from latentspark.engine.spark import SparkEngine
from latentspark.io.rows import (
    BAD_WEIGHT,
    NEGATIVE_WEIGHT,
    NO_NODE,
    Rows,
    asked_names,
    find_columns,
    keyed,
    skip_reason,
)
from latentspark.io.tables import Table, read_table, reading
from latentspark.io.values import as_number
from latentspark.options import EdgeOptions

ROLES = ("src", "dst", "weight")
NO_WEIGHT = "none"


def read_edges(data: Any, engine: SparkEngine, options: EdgeOptions) -> Rows:
    """Read edges. A text file of numbered nodes needs no header."""
    table = read_table(data, engine, options, [*asked_names(options, ROLES), *ROLES])
    is_unnamed = not (options.no_header or options.src or options.dst)
    if is_unnamed and table.sep and _are_numbers(table.names[:2]) and _has_numbered_nodes(table):
        options = replace(options, no_header=True)
        table = read_table(data, engine, options)
    return _edges_of(table, options)


def read_pairs(data: Any, engine: SparkEngine, options: EdgeOptions) -> Rows:
    """Read a side table of pairs, which has `src` and `dst` or is laid out like the edges."""
    plain = EdgeOptions(encoding=options.encoding, weight=NO_WEIGHT)
    table = read_table(data, engine, plain, ROLES)
    if table.find("src") is not None:
        return _edges_of(table, plain)
    return read_edges(data, engine, replace(options, weight=NO_WEIGHT))


def _are_numbers(cells: list[str]) -> bool:
    """DuckDB renames the second of two equal cells in a header, as in 7 and 7_1."""
    return all(re.fullmatch(r"\d+(_1)?", cell.strip()) for cell in cells)


def _has_numbered_nodes(table: Table) -> bool:
    ids = table.sample(0)
    return 2 * sum(node.isdigit() for node in ids) >= len(ids)


def _edges_of(table: Table, options: EdgeOptions) -> Rows:
    positions = {"src": "1", "dst": "2"} if options.no_header else {}
    is_taken = "3" in (getattr(options, role, None) for role in ("type", "time"))
    is_plain = not (options.src or options.dst or is_taken)
    if positions and is_plain and table.names[2:] and table.sample(2):
        positions["weight"] = "3"
    roles = ROLES[:2] if options.weight == NO_WEIGHT else ROLES
    columns = find_columns(table, options, roles, positions, n_required=2)
    values, skip = {}, skip_reason(NO_NODE, "self-loop")
    with reading(table.source):
        if options.no_header:
            skip = skip.when((sql.col("src") == "src") & (sql.col("dst") == "dst"), "header")
            if _has_numbered_nodes(table):
                skip = skip.when(table.column(0).rlike("^[#%]"), "comment")
        if "weight" in columns:
            values["weight"] = as_number(table, columns["weight"][0], options.decimal)
            weight = sql.col("weight")
            skip = skip.when(weight.isNull(), BAD_WEIGHT).when(weight < 0, NEGATIVE_WEIGHT)
            skip = skip.when(weight == 0, "zero weight")
        return Rows("edge", table, keyed(table, columns), values, skip, columns)
