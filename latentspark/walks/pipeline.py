"""The walks job as a sequence of passes, the same on Spark and in one process."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from latentspark.engine.graphs import Edges
from latentspark.engine.passes import Engine, split
from latentspark.graph.adjacency import offsets
from latentspark.walks.options import WalkOptions
from latentspark.walks.walker import Walker, make_walker

_GROUP_TOKENS = 16_000_000, 56_000_000  # more in a large graph, as each row group repeats the ids
_MOST_TOKENS_HERE = 20_000_000
_TOKENS_A_ROW = 50  # for the number of tasks: a token is far less work than a row of input
_N_EXAMPLES = 12
_SCHEMA = pa.schema(
    {"walk": pa.int64(), "nodes": pa.list_(pa.dictionary(pa.int32(), pa.large_string()))}
)
# Each node is written as its number, which is the dictionary encoding that Parquet would find.
_AS_NUMBERS = {
    "use_dictionary": ["nodes.list.element"],
    "dictionary_pagesize_limit": 2**30,
    "write_statistics": ["walk"],
    "store_schema": False,
}


@dataclass(frozen=True)
class Findings:
    """The work files of the table `walks`, how many walks have each length, and a few walks."""

    files: dict[str, list[str]]
    lengths: np.ndarray
    examples: list[list[str]]
    metrics: dict[str, Any]


def walk_edges(
    engine: Engine, edges: Edges, options: WalkOptions, step: Callable[[str], None] = lambda _: None
) -> Findings:
    step("Build the graph")
    walker = make_walker(engine, edges, options)

    step("Walk")
    n_walks = walker.graph.n_nodes * options.walks
    n_tokens = n_walks * options.length
    if n_tokens <= _MOST_TOKENS_HERE:
        engine = edges.engine_for(engine)
    shares = split(n_walks, min(engine.n_shards(n_tokens // _TOKENS_A_ROW), n_walks))
    files, counts = zip(*engine.map(partial(_write_walks, walker), shares), strict=True)
    lengths = np.sum(counts, axis=0)
    shown = walker.take(np.unique(np.linspace(0, n_walks - 1, _N_EXAMPLES).astype(np.int64)))
    ids = walker.graph.ids()
    metrics = {
        **walker.graph.describe(),
        "walks": n_walks,
        "steps": int(lengths @ np.arange(len(lengths))) - n_walks,
        "ended_early": int(lengths[:-1].sum()),
        "never_moved": int(lengths[1]),
    }
    examples = [ids.take(walk[walk >= 0]).to_pylist() for walk in shown]
    return Findings({"walks": list(files)}, lengths, examples, metrics)


def _write_walks(walker: Walker, share: range) -> tuple[str, np.ndarray]:
    """Write some walks, and count them by their length."""
    counts = np.zeros(walker.length + 1, np.int64)
    n_tokens = int(np.clip(12 * walker.graph.n_nodes, *_GROUP_TOKENS))
    size = min(n_tokens // walker.length, 1_000_000)

    def batches() -> Iterator[pa.RecordBatch]:
        for start in share[::size]:
            numbers = np.arange(start, min(start + size, share.stop))
            walks = walker.take(numbers)
            nodes, lengths = walks.ravel(), np.full(len(walks), walker.length)
            if walks[:, -1].min() < 0:
                nodes, lengths = nodes[nodes >= 0], np.count_nonzero(walks >= 0, axis=1)
            counts[:] += np.bincount(lengths, minlength=len(counts))
            lists = pa.ListArray.from_arrays(offsets(lengths), _named(nodes, walker.graph.ids()))
            yield pa.record_batch([numbers, lists], _SCHEMA)

    reader = pa.RecordBatchReader.from_batches(_SCHEMA, batches())
    return walker.graph.work.save_table(reader, group_rows=size, **_AS_NUMBERS), counts


def _named(nodes: np.ndarray, ids: pa.Array) -> pa.DictionaryArray:
    if 4 * len(ids) > len(nodes):  # many ids would be written for nothing
        is_used = np.zeros(len(ids), bool)
        is_used[nodes] = True
        nodes, ids = (np.cumsum(is_used, dtype=np.int32) - 1)[nodes], ids.filter(is_used)
    return pa.DictionaryArray.from_arrays(nodes.astype(np.int32, copy=False), ids, safe=False)
