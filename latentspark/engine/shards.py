"""Graph shards: nodes numbered in id order, and their edges gathered by ranges of nodes.

Three passes, none of which holds more than a block or a shard: number each range of ids; send
each block's edges to the shards of both their ends; sort each shard and reduce it to arrays.
The edges stay in arrays throughout, since crossing back to the JVM costs more than the sort.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from latentspark.engine.blocks import ID_ARRAYS, Block, pack_ids, rank_ids, unpack_ids
from latentspark.engine.passes import Engine
from latentspark.engine.workspace import Arrays, Workspace
from latentspark.errors import InputError
from latentspark.graph.adjacency import HalfEdges, offsets

MOST_NODES = 2**31 - 1


@dataclass(frozen=True)
class ShardedGraph:
    """Handles to a graph's shards. Shard i holds the nodes numbered `ranges[i]`."""

    work: Workspace
    ranges: list[range]
    id_files: list[str]
    files: list[str]

    @property
    def n_nodes(self) -> int:
        return self.ranges[-1].stop

    @property
    def shards(self) -> range:
        return range(len(self.ranges))

    def ids(self) -> pa.Array:
        """Map every node's id, in the order of their numbers."""
        return unpack_ids(self.work.map(self.id_files, ID_ARRAYS))

    def map(self, names: Iterable[str]) -> Arrays:
        """Map the named arrays of the whole graph."""
        return self.work.map(self.files, names)


def shard_graph[Summary](
    engine: Engine, blocks: Sequence[Block], reduce: Callable[[HalfEdges], tuple[Arrays, Summary]]
) -> tuple[ShardedGraph, list[Summary]]:
    """Build a graph's shards from its blocks, at least one of which has an edge.

    `reduce` turns a shard's edges into the arrays to keep and a small summary to return.
    """
    work = engine.work
    n_ends, id_bytes = 2 * sum(block.n_edges for block in blocks), sum(map(_id_bytes, blocks))
    # An end is routed as 8 bytes, with as many for each value, and in a shard takes half or more.
    engine.require_room(id_bytes, n_ends * (12 + 8 * max(len(block.extremes) for block in blocks)))
    cuts = _id_cuts(blocks, engine.n_shards(n_ends // 2))
    numbered = engine.map(partial(_number, work, blocks), list(pairwise([None, *cuts, None])))
    engine.release([block.file for block in blocks])
    id_files = [file for file, _ in numbered]
    bounds = offsets(np.array([n_ids for _, n_ids in numbered])).tolist()
    if bounds[-1] > MOST_NODES:
        raise InputError(f"The input has {bounds[-1]:,} ids, and the limit is {MOST_NODES:,}.")
    ranges = [range(start, stop) for start, stop in pairwise(bounds)]
    with_edges = [(index, block) for index, block in enumerate(blocks) if block.n_edges]
    routed = engine.map(partial(_route, work, id_files, ranges), with_edges)
    build = partial(_build, work, routed, list(with_edges[0][1].extremes), reduce)
    files, summaries = zip(*engine.map(build, list(enumerate(ranges))), strict=True)
    engine.discard(routed)
    engine.require_room(work.size(files))
    return ShardedGraph(work, ranges, id_files, list(files)), list(summaries)


def _id_bytes(block: Block) -> int:
    return int(block.n_ids * (8 + np.mean([len(name) for name in block.quantile_ids])))


def _id_cuts(blocks: Sequence[Block], n_shards: int) -> list[str]:
    """Choose the ids at which shards begin, so that they get equal shares of the edge ends."""
    samples = sorted(
        (name, max(block.n_edges, block.n_ids // 2))
        for block in blocks
        for name in block.quantile_ids
    )
    weight = np.cumsum([n_edges for _, n_edges in samples])
    places = np.searchsorted(weight, weight[-1] * np.arange(1, n_shards) / n_shards)
    return sorted({samples[place][0] for place in places} - {samples[0][0]})


def _number(
    work: Workspace, blocks: Sequence[Block], limits: tuple[str | None, str | None]
) -> tuple[str, int]:
    """Save the distinct ids between two limits, and each block's ids' places among them."""
    all_ids = unpack_ids(work.map([block.file for block in blocks], ID_ARRAYS))
    low, high = limits
    chunks = []
    for start, stop in pairwise(offsets(np.array([block.n_ids for block in blocks]))):
        find = partial(bisect_left, all_ids, lo=start, hi=stop, key=pa.LargeStringScalar.as_py)
        chunks.append(
            all_ids[start if low is None else find(low) : stop if high is None else find(high)]
        )
    ids, places = rank_ids(chunks)
    bounds = pairwise(offsets(np.array([len(chunk) for chunk in chunks])))
    by_block = {f"{index}/places": places[start:stop] for index, (start, stop) in enumerate(bounds)}
    return work.save({**pack_ids(ids), **by_block}), len(ids)


def _route(
    work: Workspace, id_files: list[str], ranges: list[range], task: tuple[int, Block]
) -> str:
    """Save a block's edges, numbered and seen from both ends, in one piece for each shard."""
    index, block = task
    places = [work.load(file, [f"{index}/places"])[f"{index}/places"] for file in id_files]
    numbers = np.concatenate(
        [part + nodes.start for part, nodes in zip(places, ranges, strict=True)]
    )
    shard_of = np.repeat(np.arange(len(ranges), dtype=np.uint16), [len(part) for part in places])
    edges = work.load(block.file, ["src", "dst", *block.extremes])
    pieces = {}
    for near, far in (("src", "dst"), ("dst", "src")):
        shards = shard_of[edges[near]]
        order = np.argsort(shards, kind="stable")
        bounds = offsets(np.bincount(shards, minlength=len(ranges)))
        for shard, (start, stop) in enumerate(pairwise(bounds)):
            rows = order[start:stop]
            node, neighbor = numbers[edges[near][rows]], numbers[edges[far][rows]]
            pieces[f"{shard}/{near}/pair"] = node.astype(np.int64) << 32 | neighbor
            pieces.update({f"{shard}/{near}/{name}": edges[name][rows] for name in block.extremes})
    return work.save(pieces)


def _build[Summary](
    work: Workspace,
    routed: list[str],
    value_names: list[str],
    reduce: Callable[[HalfEdges], tuple[Arrays, Summary]],
    task: tuple[int, range],
) -> tuple[str, Summary]:
    shard, nodes = task

    def gather(name: str) -> list[np.ndarray]:
        """Return the pieces of one column, outward and inward by turns."""
        keys = [f"{shard}/src/{name}", f"{shard}/dst/{name}"]
        return [piece for file in routed for piece in work.load(file, keys).values()]

    pieces = gather("pair")
    outward = np.repeat(np.arange(len(pieces)) % 2 == 0, [len(piece) for piece in pieces])
    pair = np.concatenate(pieces)
    order = np.argsort(pair)
    pair = pair[order]
    values = {name: np.concatenate(gather(name))[order] for name in value_names}
    ends = (pair >> 32).astype(np.int32), pair.astype(np.int32)
    arrays, summary = reduce(HalfEdges(nodes, *ends, outward[order], values))
    return work.save(arrays), summary
