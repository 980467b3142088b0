"""A table of the edges of many graphs, with a table of their nodes."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.engine.blocks import gathered
from latentspark.engine.collection import Collection, build_collection, edge_chunk
from latentspark.engine.keyed import Chunk
from latentspark.engine.matrix import BLOCK_VALUES
from latentspark.engine.spark import Batches, SparkEngine
from latentspark.engine.workspace import Workspace
from latentspark.errors import InputError
from latentspark.io import cells
from latentspark.io.edges import NO_WEIGHT
from latentspark.io.side import read_side_table
from latentspark.io.spelling import find_name
from latentspark.io.streams import Streams
from latentspark.options import CollectionOptions, flag
from latentspark.units import listed

ONE_GRAPH = "all"
_USUAL_MODES = ("type", "feature", "time")


@dataclass(frozen=True)
class _Columns:
    """The places of an edge table's columns. An end may have several."""

    source: str
    graph: int | None
    ends: list[list[int]]
    modes: dict[str, int]
    weight: int | None
    sign: int | None
    decimal: str


def holds_edges(streams: Streams, options: CollectionOptions) -> bool:
    """Tell a table of edges from a matrix."""
    is_named = options.src or options.dst or options.graph
    return bool(is_named) or any(
        find_name(streams.names, end) is not None for end in ("src", "dst")
    )


def read_collection(
    streams: Streams,
    engine: SparkEngine,
    options: CollectionOptions,
    periods: Mapping[str, list[str]] | None = None,
) -> Collection:
    """Read edges with a column `graph`; without one they are a single graph."""
    columns = _find_columns(streams, options)
    read = partial(_read_stream, engine.work, columns, options.drop_bad_rows)
    chunks, dropped = streams.run(read)
    if not chunks:
        raise InputError(
            f"{streams.source} has no edges to work on (left out: {dict(dropped)}). Check that "
            "--src, --dst and --weight name the right columns."
        )
    collection = build_collection(
        engine,
        chunks,
        list(columns.modes),
        None if options.nodes is None else _read_nodes(options.nodes, engine, options),
        directed=options.directed,
        weighted=columns.weight is not None or columns.sign is not None,
        periods=periods,
    )
    notes = [f"The mode {name!r} was cut into periods." for name in collection.periods]
    return replace(
        collection,
        is_signed=columns.sign is not None,
        source=streams.source,
        notes=tuple(notes),
        rows_dropped=dict(dropped),
    )


def _find_columns(streams: Streams, options: CollectionOptions) -> _Columns:
    names = streams.names

    def require(name: str, option: str) -> int:
        if (place := find_name(names, name)) is None:
            raise InputError(
                f"{streams.source} has no column {name!r}. Its columns are {listed(names, 30)}. "
                f"Name the column with {flag(option)}."
            )
        return place

    def optional(role: str) -> int | None:
        given = getattr(options, role)
        return require(given, role) if given else find_name(names, role)

    ends = []
    for end in ("src", "dst"):
        name = getattr(options, end) or end
        parts = name.split(",") if find_name(names, name) is None else [name]
        ends.append([require(part, end) for part in parts])
    graph = optional("graph")
    weight = None if options.weight == NO_WEIGHT else optional("weight")
    usual = [name for name in _USUAL_MODES if find_name(names, name) not in (None, graph)]
    asked = usual if options.mode is None else [name for name in options.mode if name != "none"]
    decimal = streams.decimal_mark([weight], options)
    modes = {name.lower(): require(name, "mode") for name in asked}
    # A model has modes of its own under these names.
    own = ("kind", "node", "variable")
    modes = {f"edge_{name}" if name in own else name: place for name, place in modes.items()}
    return _Columns(streams.source, graph, ends, modes, weight, find_name(names, "sign"), decimal)


def _key(batch: pa.RecordBatch, places: list[int]) -> pa.Array:
    *prefixes, last = (cells.without_point_zero(cells.texts(batch[place])) for place in places)
    escaped = [pc.replace_substring(part.fill_null(""), ":", "\\:") for part in prefixes]
    colon = pa.scalar(":", cells.TEXT)
    return pc.binary_join_element_wise(*escaped, last, colon) if prefixes else last


def _read_stream(
    work: Workspace, columns: _Columns, drop_bad_rows: bool, batches: Batches, dropped: Counter[str]
) -> Iterator[Chunk]:
    def edges(batch: pa.RecordBatch) -> pa.RecordBatch:
        everyone = pa.repeat(pa.scalar(ONE_GRAPH, cells.TEXT), len(batch))
        graph = everyone if columns.graph is None else _key(batch, [columns.graph])
        src, dst = (_key(batch, places) for places in columns.ends)
        modes = [cells.texts(batch[place]).fill_null("") for place in columns.modes.values()]
        is_named = np.logical_and.reduce(
            [key.is_valid().to_numpy(False) for key in (graph, src, dst)]
        )
        weights = np.ones(len(batch))
        if columns.weight is not None:
            weights = cells.numbers(batch[columns.weight], columns.decimal).astype(np.float64)
        if columns.sign is not None:
            weights = np.where(cells.numbers(batch[columns.sign]) < 0, -np.abs(weights), weights)
        is_bad = is_named & ~(np.abs(weights) < 1e15)
        for row in () if drop_bad_rows else np.flatnonzero(is_bad)[:1]:
            raise InputError(
                f"The weight of the edge from {src[row].as_py()!r} to {dst[row].as_py()!r} in "
                f"{columns.source} is missing, no number, or over 1e15. Mend it, give --decimal or "
                "--weight none, or leave such rows out with --drop-bad-rows."
            )
        is_blank = pc.and_(src.is_null(), graph.is_null()).to_numpy(False)
        dropped["no graph or node"] += int(np.sum(~is_named & ~is_blank))
        dropped["unreadable weight"] += int(is_bad.sum())
        rows = pa.record_batch([graph, src, dst, *modes, weights], [""] * (4 + len(modes)))
        return rows.filter(is_named & ~is_bad)

    for some in gathered(map(edges, batches), len, BLOCK_VALUES // 4):
        yield edge_chunk(work, pa.Table.from_batches(some))


def _read_nodes(data: Any, engine: SparkEngine, options: CollectionOptions) -> pa.Table:
    """Read graph, id and kind. Without a graph, a node has its kind in every graph."""
    side = read_side_table(data, engine, options)
    if side.sep and all(side.find(name) is None for name in ("graph", "id", "node", "kind")):
        raise InputError(f"{side.source} needs a header: graph, id, kind; or id, kind.")
    graph = side.find(options.graph or "graph")
    graph = 0 if graph is None and len(side.names) > 2 and side.find("id") != 0 else graph
    rest = [place for place in range(len(side.names)) if place != graph]
    node = next((at for at in (side.find("id"), side.find("node"), *rest) if at is not None), 0)
    kind = next(
        (at for at in (side.find("kind"), *rest * (len(rest) == 2)) if at not in (None, node)), None
    )
    columns = {"id": side.columns[node]}
    columns["kind"] = pa.nulls(len(side.ids), cells.TEXT) if kind is None else side.columns[kind]
    if graph is not None:
        columns["graph"] = side.columns[graph]
    keys = [name for name in columns if name != "kind"]
    nodes = pa.table(columns).filter(pc.field("id").is_valid() & pc.field(keys[-1]).is_valid())
    counts = nodes.group_by(keys).aggregate([("kind", "count_distinct")])
    for row in counts.filter(pc.field("kind_count_distinct") > 1).slice(0, 1).to_pylist():
        raise InputError(
            f"{side.source} gives the node {row['id']!r} several kinds. Its columns should be "
            "graph, id and kind, with one row for each node."
        )
    return nodes
