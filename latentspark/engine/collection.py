"""A collection of graphs, as sparse tensors of node x node x any further modes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.engine.keyed import Chunk, all_names, renumber, save_chunk
from latentspark.engine.matrix import block_ranges
from latentspark.engine.partitioned import Partitioned, engine_for
from latentspark.engine.passes import Engine
from latentspark.engine.reshape import Entries, gather_entries
from latentspark.engine.workspace import Arrays, Workspace
from latentspark.errors import InputError
from latentspark.graph.adjacency import offsets, run_starts
from latentspark.units import natural_order

MOST_LAYERS = 1024
_MOST_MOMENTS, _N_PERIODS = 64, 16  # a mode with more times or numbers is cut into periods
_ORDERED = r"^(-?\d+(\.\d+)?|\d{4}-\d\d-\d\d.*)$"


@dataclass(frozen=True)
class GraphBlock:
    """The arrays of some consecutive graphs.

    `indptr` bounds each graph's edges, which are distinct and sorted by `layer`, `src` and `dst`
    and have a `weight`. A layer is a place in all the further modes. An undirected edge has its
    lower node first, and `is_turned` if it came the other way; its loop has half its weight.
    `listed_indptr`, `listed` and `listed_kinds` hold the nodes that a table of nodes names.
    """

    files: dict[str, str]
    shape: tuple[int]
    n_stored: int

    def open(self, work: Workspace) -> Arrays:
        return {name: work.map_array(file) for name, file in self.files.items()}


@dataclass(frozen=True)
class Collection(Partitioned):
    """Graphs in order of name, whose nodes are numbered together.

    Attributes
    ----------
    modes
        The labels along each further mode.
    periods
        The modes whose labels are the first values of periods.
    kinds, kind_of_node
        The kinds of node; and each node's kind or -1, where that is the same in every graph.
    """

    samples: pa.Array
    nodes: pa.Array
    modes: dict[str, list[str]]
    periods: list[str]
    kinds: list[str]
    kind_of_node: np.ndarray
    directed: bool
    source: str = "The graphs"
    notes: tuple[str, ...] = ()
    rows_dropped: dict[str, int] = field(default_factory=dict)

    @property
    def ranks(self) -> np.ndarray:
        return np.arange(len(self.samples))

    @property
    def n_layers(self) -> int:
        return math.prod(map(len, self.modes.values()))

    def describe(self) -> dict[str, Any]:
        sizes = {"graphs": len(self.samples), "nodes": len(self.nodes), "edges": self.n_stored}
        return {"source": self.source, **sizes, "modes": list(self.modes)}


def edge_chunk(work: Workspace, edges: pa.Table) -> Chunk:
    """Save a table of graph, src, dst, a column for each further mode, and weight."""
    graph, src, dst, *modes, weight = edges.columns
    keys = [[graph], [src, dst], *([mode] for mode in modes)]
    return save_chunk(work, keys, weight.to_numpy())


def build_collection(
    engine: Engine,
    chunks: Sequence[Chunk],
    modes: Sequence[str],
    listed: pa.Table | None,
    *,
    directed: bool,
    weighted: bool,
    periods: Mapping[str, list[str]] | None = None,
) -> Collection:
    """Gather edges by graph.

    `listed` has `id`, `kind` and perhaps `graph`. `periods` are those of a model: with them, no
    other mode is cut.
    """
    work, own = engine.work, []
    kinds = pa.array([] if listed is None else listed["kind"].drop_null(), pa.large_string())
    kinds = kinds.unique().sort()
    if listed is not None and "graph" in listed.column_names and len(listed):
        codes = pc.index_in(listed["kind"], kinds).fill_null(-1).to_numpy()
        own = [save_chunk(work, [[listed["graph"]], [listed["id"]]], codes)]
    graphs, nodes = (all_names(work, [*chunks, *own], place) for place in (0, 1))
    kind_of_node = np.full(len(nodes), -1, np.int32)
    if listed is not None and not own:
        of_node = listed["kind"].take(pc.index_in(nodes, listed["id"].combine_chunks()))
        kind_of_node = pc.index_in(of_node, kinds).fill_null(-1).to_numpy()

    values = [all_names(work, chunks, 2 + place) for place in range(len(modes))]
    cut = [_labels(name, one, periods) for name, one in zip(modes, values, strict=True)]
    if (n_layers := math.prod(len(labels) for labels, _ in cut)) > MOST_LAYERS:
        raise InputError(
            f"The modes {', '.join(modes)} have {n_layers:,} combinations of values, and the limit "
            f"is {MOST_LAYERS:,}. Merge some values, or name fewer columns with --mode."
        )
    edges = renumber(engine, chunks, [graphs, nodes, *values])
    gather = partial(
        _gather, work, edges, renumber(engine, own, [graphs, nodes]), cut, directed, weighted
    )
    count = sum(chunk.count for chunk in chunks)
    ranges = block_ranges(len(graphs), 3 * count, engine.partitions)
    labels = {name: one for name, (one, _) in zip(modes, cut, strict=True)}
    return Collection(
        work,
        engine_for(engine, 8 * count).map_in_shares(gather, ranges),
        graphs,
        nodes,
        labels,
        [name for name, one in zip(modes, values, strict=True) if len(labels[name]) != len(one)],
        kinds.to_pylist(),
        kind_of_node,
        directed,
        cost=8,
    )


def _labels(
    mode: str, values: pa.Array, periods: Mapping[str, list[str]] | None
) -> tuple[list[str], np.ndarray]:
    """Return a mode's labels, and the place among them of each of its values."""
    names = values.to_pylist()
    is_ordered = pc.all(pc.match_substring_regex(values, _ORDERED)).as_py()
    is_dated = pc.any(pc.match_substring_regex(values, r"^\d{4}-")).as_py()
    key = np.array if is_dated else partial(np.array, dtype=float)
    starts = (periods or {}).get(mode)
    if periods is None and is_ordered and len(names) > _MOST_MOMENTS:
        order = np.argsort(key(names))
        starts = [names[order[len(names) * part // _N_PERIODS]] for part in range(_N_PERIODS)]
    if starts and is_ordered:
        return starts, np.maximum(np.searchsorted(key(starts), key(names), side="right") - 1, 0)
    labels = sorted(names, key=natural_order)
    return labels, pc.index_in(values, pa.array(labels, values.type)).to_numpy()


def _gather(
    work: Workspace,
    edges: list[Entries],
    nodes: list[Entries],
    modes: list[tuple[list[str], np.ndarray]],
    directed: bool,
    weighted: bool,
    graphs: range,
) -> GraphBlock:
    graph, src, dst, *codes, weight = gather_entries(work, edges, graphs)
    layer = np.zeros(len(graph), np.int16)
    for (labels, places), code in zip(modes, codes, strict=True):
        layer = (layer * len(labels) + places[code]).astype(np.int16)
    is_turned = (src > dst) & (not directed)
    keys = [graph, layer, np.where(is_turned, dst, src), np.where(is_turned, src, dst)]
    sizes = [int(key.max(initial=0)) + 1 for key in keys]
    fits = math.prod(sizes) < 2**63
    order = np.argsort(np.ravel_multi_index(keys, sizes)) if fits else np.lexsort(keys[::-1])
    keys = [key[order] for key in keys]
    starts = run_starts(*keys)
    graph, layer, src, dst = (key[starts] for key in keys)
    weight = np.add.reduceat(weight[order], starts) if weighted else np.ones(len(starts))
    weight[(src == dst) & (not directed)] /= 2
    arrays = {
        "indptr": offsets(np.bincount(graph, minlength=len(graphs))),
        "layer": layer,
        "src": src,
        "dst": dst,
        "weight": weight.astype(np.float32),
        "is_turned": np.logical_and.reduceat(is_turned[order], starts),
    }
    owner, listed, kinds = gather_entries(work, nodes, graphs) or [np.empty(0, np.int32)] * 3
    order = np.argsort(owner, kind="stable")
    arrays["listed_indptr"] = offsets(np.bincount(owner, minlength=len(graphs)))
    arrays |= {"listed": listed[order], "listed_kinds": kinds[order]}
    files = {name: work.save_array(array) for name, array in arrays.items()}
    return GraphBlock(files, (len(graphs),), len(starts))
