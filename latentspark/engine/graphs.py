"""A graph with every node of its input, sharded as the layers that a job asks for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.engine.blocks import (
    ID_ARRAYS,
    Block,
    Column,
    as_micros,
    id_blocks,
    unpack_ids,
    write_blocks,
)
from latentspark.engine.passes import Engine
from latentspark.engine.shards import ShardedGraph, shard_graph
from latentspark.engine.workspace import Workspace
from latentspark.errors import InputError
from latentspark.graph.adjacency import Lists
from latentspark.graph.layers import ANY_TYPE, UNTYPED, Layer, Route, reduce_to_layers, route_of

MOST_EDGES_HERE = 1_000_000  # a pass over fewer takes less time than a Spark round


@dataclass(frozen=True)
class Edges:
    """Edges in blocks, perhaps with a `weight`, a `type` (a place in `types`) and an `order`."""

    blocks: list[Block]
    types: list[str] = field(default_factory=lambda: [UNTYPED])
    facts: dict[str, Any] = field(default_factory=dict)
    dropped: dict[str, int] = field(default_factory=dict)

    @property
    def n_rows(self) -> int:
        return sum(block.n_edges for block in self.blocks)

    @property
    def is_weighted(self) -> bool:
        return "weight" in self.blocks[0].extremes

    def routes(self, metapaths: Iterable[str] | None, directed: bool) -> dict[str, Route]:
        return {path: route_of(path, self.types, directed) for path in metapaths or ()}

    def has_ids(self, work: Workspace, ids: pa.Array) -> np.ndarray:
        """Say which ids are among the edges' own."""
        found = np.zeros(len(ids), bool)
        for block in self.blocks:
            if block.n_edges:
                found |= places_of(ids, unpack_ids(work.load(block.file, ID_ARRAYS))) >= 0
        return found

    def with_nodes(self, work: Workspace, ids: pa.Array, source: str) -> "Edges":
        """Make nodes of a side table's ids. They need have no edges, but some of them must."""
        if not self.has_ids(work, ids).any():
            raise InputError(
                f"No id in {source} (such as {ids[:3].to_pylist()}) is a node of the graph (such "
                f"as {self.blocks[0].quantile_ids[::100]}). Put the id first, spelled as there."
            )
        return replace(self, blocks=self.blocks + id_blocks(work, ids))

    def engine_for(self, engine: Engine) -> Engine:
        """Return the engine on which a light pass over these edges is quickest."""
        size = sum(max(block.n_edges, block.n_ids // 2) for block in self.blocks)
        return engine.for_work(is_small=size <= MOST_EDGES_HERE)


def edges_in_memory(
    work: Workspace,
    src: Column,
    dst: Column,
    weight: Column | None = None,
    types: Column | None = None,
    times: Column | None = None,
) -> Edges:
    """Save edges given as columns. Self-loops and edges of weight 0 give only their nodes."""
    columns = {"src": as_ids(src), "dst": as_ids(dst)}
    names = [UNTYPED]
    if weight is not None:
        weight = np.asarray(weight, np.float64)
        if not np.all((weight >= 0) & (weight < 1e27)):
            raise InputError("Some weights are missing, negative or over 1e27. Mend them first.")
        columns["weight"] = pa.array(weight)
    if types is not None:
        names = sorted(as_ids(types).drop_null().unique().to_pylist())
        columns["type"] = pc.index_in(as_ids(types), as_ids(names))
    if times is not None:
        moments = pa.array(times, from_pandas=True)
        if not (pa.types.is_integer(moments.type) or pa.types.is_floating(moments.type)):
            moments = as_micros(times)
        columns["order"] = moments.cast(pa.float64(), safe=False)
    if any(column.null_count for column in columns.values()):
        raise InputError("Some values are missing. Leave those rows out first.")
    is_idle = pc.equal(columns["src"], columns["dst"])
    if weight is not None:
        is_idle = pc.or_(is_idle, pc.equal(columns["weight"], 0))
    rows = pa.table({**columns, "idle": pc.if_else(is_idle, "", None)})
    edges = Edges(list(write_blocks(work, rows.to_batches(max_chunksize=100_000))), names)
    if not edges.n_rows:
        raise InputError("No row joins two different ids.")
    return edges


def as_ids(ids: Column) -> pa.Array:
    """Return a column as one array of text."""
    array = pa.array(ids, from_pandas=True).cast(pa.large_string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def places_of(ids: pa.Array, among: pa.Array) -> np.ndarray:
    """Return the place of each id among some distinct others, or -1."""
    return pc.index_in(as_ids(ids), as_ids(among)).fill_null(-1).to_numpy().astype(np.int64)


@dataclass(frozen=True)
class LayeredGraph(ShardedGraph):
    """Shards that hold layers, each of which has `n_slots[layer]` slots."""

    n_slots: dict[Layer, int]

    def array(self, layer: Layer, name: str) -> np.ndarray:
        """Map one of a layer's arrays."""
        return self.map([layer.key(name)])[layer.key(name)]

    def lists(self, layer: Layer, *more: str) -> Lists:
        """Map a layer's lists, with those of their optional arrays that are named."""
        return Lists(**{name: self.array(layer, name) for name in ("indptr", "neighbors", *more)})

    def own_lists(self, layer: Layer, shard: int) -> Lists:
        """Read the lists and the weights of one shard's nodes."""
        keys = map(layer.key, ("indptr", "neighbors", "weights"))
        return Lists(*self.work.load(self.files[shard], keys).values())

    def degrees(self, layer: Layer) -> np.ndarray:
        return np.diff(self.array(layer, "indptr"))

    def n_edges(self, layer: Layer) -> int:
        return self.n_slots[layer] // (2 if layer.direction == "both" else 1)

    def describe(self) -> dict[str, int]:
        """Count the nodes, and the edges that the layers hold, whichever way they are followed."""
        by_type = {layer.type: self.n_edges(layer) for layer in self.n_slots}
        return {"nodes": self.n_nodes, "edges": by_type.get(ANY_TYPE, sum(by_type.values()))}

    def save_nodes(self, nodes: range, columns: Mapping[str, Any]) -> str:
        """Write some nodes' rows of a table, as `id` and some columns. A matrix becomes arrays."""
        ids = self.ids()[nodes.start : nodes.stop].cast(pa.string())
        table = pa.table({"id": ids} | {name: _column(one) for name, one in columns.items()})
        return self.work.save_table(table.to_reader(max_chunksize=100_000))


def _column(values: np.ndarray | pa.Array) -> pa.Array:
    if isinstance(values, pa.Array):
        return values
    if values.ndim == 1:
        return pa.array(values, from_pandas=True)  # so NaN is null
    return pa.LargeListArray.from_arrays(
        np.arange(len(values) + 1) * values.shape[1], values.ravel()
    )


def build_layers(
    engine: Engine,
    edges: Edges,
    routes: Iterable[Sequence[Layer]],
    metapaths: Mapping[str, Route],
) -> LayeredGraph:
    """Number the nodes, and build the layers of some routes, among them those of the meta-paths."""
    wanted = list(dict.fromkeys(layer for route in routes for layer in route))
    reduce = partial(reduce_to_layers, wanted)
    shards, counts = shard_graph(edges.engine_for(engine), edges.blocks, reduce)
    n_slots = dict(zip(wanted, np.sum(counts, axis=0).tolist(), strict=True))
    _check_routes(graph := LayeredGraph(**vars(shards), n_slots=n_slots), metapaths)
    return graph


def _check_routes(graph: LayeredGraph, routes: Mapping[str, Route]) -> None:
    """Refuse a meta-path in which one type of edge never meets the next."""
    for metapath, route in routes.items():
        for arrives, leaves in pairwise(route):
            if not np.any((graph.degrees(arrives.reversed()) > 0) & (graph.degrees(leaves) > 0)):
                raise InputError(
                    f"No node can follow --metapath {metapath}: its edges do not lead on from one "
                    "type to the next. Put ~ before a type to go against its edges, or repeat "
                    "--metapath to follow each type on its own."
                )
