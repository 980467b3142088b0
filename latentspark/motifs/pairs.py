"""Pairs of nodes on their way in as candidates, and out as rows. `links` uses these too."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latentspark.engine.blocks import ID_ARRAYS, Block, unpack_ids
from latentspark.engine.passes import Engine, split
from latentspark.engine.shards import ShardedGraph

MOST_SHOWN = 25

type Share = tuple[Block, range]


def candidate_shares(engine: Engine, candidates: Sequence[Block]) -> list[Share]:
    """Cut blocks of pairs into one share for each task."""
    return [
        (block, rows)
        for block in candidates
        for rows in split(block.n_edges, engine.n_shards(block.n_edges))
    ]


def load_candidates(graph: ShardedGraph, share: Share) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """Return a share's ids, its (n, 2) pairs as places among those, and as nodes or else -1."""
    block, rows = share
    arrays = graph.work.load(block.file, [*ID_ARRAYS, "src", "dst"])
    ids = unpack_ids(arrays)
    ends = np.column_stack([arrays["src"], arrays["dst"]])[rows.start : rows.stop]
    places = pc.index_in(graph.ids(), ids).fill_null(-1).to_numpy()  # hashes the shorter list
    numbers = np.full(len(ids), -1)
    numbers[places[places >= 0]] = np.flatnonzero(places >= 0)
    return ids, ends, numbers[ends]


def top_rows(pairs: pa.Table, by: str) -> pa.Table:
    """Return the rows that the report shows: those highest in a column, if it is not null."""
    order = [(by, "descending"), ("src", "ascending"), ("dst", "ascending")]
    pairs = pairs.filter(pairs[by].is_valid())
    if len(pairs) > MOST_SHOWN:
        least = np.partition(pairs[by].to_numpy(), -MOST_SHOWN)[-MOST_SHOWN]
        pairs = pairs.filter(pc.greater_equal(pairs[by], least))
    return pairs.take(pc.sort_indices(pairs, order)[:MOST_SHOWN])


def pair_table(ids: pa.Array, pairs: np.ndarray, **columns: np.ndarray) -> pa.Table:
    """Return `src`, `dst` and some columns, in which NaN becomes null."""
    src, dst = (ids.take(end).cast(pa.string()) for end in pairs.T)
    values = {name: pa.array(column, from_pandas=True) for name, column in columns.items()}
    return pa.table({"src": src, "dst": dst, **values})
