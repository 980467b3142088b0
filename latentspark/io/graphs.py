"""Edges with their types and their order in time, and every node that the input names."""

from dataclasses import replace
from typing import Any

from pyspark.sql import Column
from pyspark.sql import functions as sql

from latentspark.engine.graphs import Edges, as_ids
from latentspark.engine.matrix import Matrix
from latentspark.engine.spark import SparkEngine
from latentspark.errors import InputError
from latentspark.graph.layers import ANY_TYPE, SIDE_MARKS, UNTYPED, route_of
from latentspark.io.edges import read_edges
from latentspark.io.matrices import read_matrix
from latentspark.io.rows import BAD_TIME, Rows
from latentspark.io.side import SideTable, read_side_table
from latentspark.io.tables import Table, read_table, reading
from latentspark.io.times import are_counts, as_time
from latentspark.io.values import as_id, as_number
from latentspark.options import EdgeOptions, MatrixOptions

MOST_TYPES = 1000


def read_graph(
    data: Any, engine: SparkEngine, options: EdgeOptions, *, typed: bool = False
) -> Edges:
    """Read and check a graph. Types are read if it is `typed`, or if a meta-path is given."""
    rows, types = read_edges(data, engine, options), [UNTYPED]
    if is_marked := getattr(options, "bipartite", False):
        rows = with_sides(rows)
    metapaths = getattr(options, "metapath", None) or ()
    with reading(rows.table.source):
        if typed or metapaths:
            rows, types = _with_types(rows, getattr(options, "type", None))
        for metapath in metapaths:  # before the long read
            route_of(metapath, types, options.directed)
        if getattr(options, "time", None):
            rows = _with_order(rows, options)
    blocks, dropped = rows.to_blocks(engine, drop_bad_rows=options.drop_bad_rows, keep_nodes=True)
    if type(data).__module__.startswith("graphframes") and not is_marked:
        vertices = read_table(data.vertices, engine, options)
        ids = vertices.frame.select(as_id(vertices, vertices.require("id", "id")).alias("src"))
        reasons = sql.lit("").alias("idle"), sql.lit(None).cast("string").alias("skip")
        blocks += engine.read_edges(ids.dropna().select("src", ids.src.alias("dst"), *reasons))[0]
    return Edges(blocks, types, rows.describe(), dict(dropped))


def with_sides(rows: Rows) -> Rows:
    """Mark each id with its side, so that user 7 and item 7 are two nodes."""
    marked = {end: sql.concat(sql.lit(mark), end) for end, mark in SIDE_MARKS.items()}
    is_header = (sql.col("src") == "src") & (sql.col("dst") == "dst")
    keyed = rows.keyed.withColumns(
        {end: sql.when(is_header, sql.col(end)).otherwise(text) for end, text in marked.items()}
    )
    return replace(rows, keyed=keyed)


def _with_types(rows: Rows, column: str | None) -> tuple[Rows, list[str]]:
    table = rows.table
    place = table.require(column, "type") if column else table.find("type")
    if place is None:
        return rows, [UNTYPED]
    name = as_id(table, place)
    found = table.frame.select(name).dropna().distinct().head(MOST_TYPES + 1)
    if len(found) > MOST_TYPES:
        raise InputError(
            f"Column {table.names[place]!r} of {table.source} has over {MOST_TYPES:,} different "
            "values. Name the column of the edges' types with --type."
        )
    types = sorted(row[0] for row in found)
    code = sql.array_position(sql.lit(types).cast("array<string>"), name) - 1
    values = rows.values | {"type": sql.nvl(code, sql.lit(ANY_TYPE)).cast("short")}
    return replace(rows, values=values, columns=rows.columns | {"type": [place]}), types


def _with_order(rows: Rows, options: Any) -> Rows:
    place = rows.table.require(options.time, "time")
    return replace(
        rows,
        values=rows.values | {"order": _order(rows.table, place, options)},
        skip=rows.skip.when(sql.col("order").isNull(), BAD_TIME),
        columns=rows.columns | {"time": [place]},
    )


def _order(table: Table, place: int, options: Any) -> Column:
    """Return times as numbers. Only their order matters, so plain numbers need no unit."""
    if not options.time_format and (options.time_unit or are_counts(table.sample(place))):
        return as_number(table, place, options.decimal)
    time = as_time(table, place, unit=None, spelling=options.time_format, decimal=options.decimal)
    return sql.unix_micros(time).cast("double")


def read_features(data: Any, engine: SparkEngine, options: EdgeOptions) -> Matrix | None:
    """Read `--features`, if given. Its dialect is its own, not the edges'."""
    if data is None:
        return None
    own = MatrixOptions(encoding=options.encoding, decimal=options.decimal)
    return read_matrix(data, engine, own)


def with_first_row(
    side: SideTable, data: Any, engine: SparkEngine, options: EdgeOptions, edges: Edges
) -> SideTable:
    """Read a side table again if what was taken for its header names a node."""
    first = as_ids(side.names[:1])
    is_data = side.sep and edges.has_ids(engine.work, first).any()
    return read_side_table(data, engine, options, first) if is_data else side


def describe_inputs(edges: Edges, matrix: Matrix | None) -> dict[str, Any]:
    return {"edges": edges.facts} | ({"features": matrix.describe()} if matrix else {})
