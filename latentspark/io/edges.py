"""A graph's edges: which columns are which, and which rows count."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

from pyspark.sql import functions as sql

from latentspark.engine.spark import SparkEngine
from latentspark.io.header import Expected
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
from latentspark.io.spelling import find_name
from latentspark.io.tables import Table, read_table, reading
from latentspark.io.values import as_number
from latentspark.options import EdgeOptions

ROLES = ("src", "dst", "weight")
NO_WEIGHT = "none"


def read_edges(data: Any, engine: SparkEngine, options: EdgeOptions) -> Rows:
    """Read edges. A text file needs no header."""
    expected = Expected([*asked_names(options, ROLES), *ROLES], partial(_is_an_edge, options))
    return _edges_of(read_table(data, engine, options, expected), options)


def read_pairs(data: Any, engine: SparkEngine, options: EdgeOptions) -> Rows:
    """Read a side table of pairs, which has `src` and `dst` or is laid out like the edges."""

    def is_a_pair(rows: list[list[str]]) -> bool:
        is_unnamed = find_name(rows[0], "src") is None
        return is_unnamed and (options.no_header or _is_an_edge(options, rows))

    expected = Expected([*asked_names(options, ROLES), *ROLES], is_a_pair, sep=options.separator)
    table = read_table(data, engine, options.for_side_table(), expected)
    named = options if table.find("src") is None else EdgeOptions()
    return _edges_of(table, replace(named, weight=NO_WEIGHT))


def _is_an_edge(options: EdgeOptions, rows: list[list[str]]) -> bool:
    """Tell a first edge from a header: its ends are numbers as others are, or they recur."""
    first, *rest = rows
    if options.src or options.dst or len(first) < 2 or find_name(first, "src") is not None:
        return False
    if _are_numbered([row[0] for row in rest]):
        return all(map(str.isdigit, first[:2])) or first[0].startswith(("#", "%"))
    ends = {end for row in rest if row != first for end in row[:2]}
    has_weight = bool(first[2:]) and re.fullmatch(r"\d*[.,]\d+", first[2]) is not None
    return has_weight or not ends.isdisjoint(filter(None, first[:2]))


def _are_numbered(ids: list[str]) -> bool:
    return 2 * sum(node.isdigit() for node in ids) >= len(ids)


def _edges_of(table: Table, options: EdgeOptions) -> Rows:
    is_numbered = options.no_header or not table.has_header
    positions = {"src": "1", "dst": "2"} if is_numbered else {}
    is_taken = "3" in (getattr(options, role, None) for role in ("type", "time"))
    is_plain = not (options.src or options.dst or is_taken)
    if positions and is_plain and table.names[2:] and table.sample(2):
        positions["weight"] = "3"
    roles = ROLES[:2] if options.weight == NO_WEIGHT else ROLES
    columns = find_columns(table, options, roles, positions, n_required=2)
    values, skip = {}, skip_reason(NO_NODE, "self-loop")
    with reading(table.source):
        if is_numbered:
            skip = skip.when((sql.col("src") == "src") & (sql.col("dst") == "dst"), "header")
            if _are_numbered(table.sample(0)):
                skip = skip.when(table.column(0).rlike("^[#%]"), "comment")
        if "weight" in columns:
            values["weight"] = as_number(table, columns["weight"][0], options.decimal)
            weight = sql.col("weight")
            skip = skip.when(weight.isNull(), BAD_WEIGHT).when(weight < 0, NEGATIVE_WEIGHT)
            skip = skip.when(weight == 0, "zero weight")
        return Rows("edge", table, keyed(table, columns), values, skip, columns)
